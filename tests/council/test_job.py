import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

from tests.council.seats import RANDOM, fake
from tests.server import prompt_of
from venire import Jury, SetupError
from venire.jury.ballots import Ballots


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "rows.csv").write_text("text\n" + "".join(f"good {number}\n" for number in range(50)))
    return path


def run(source, question="Q", seats=RANDOM, fresh=False, **settings):
    return Jury(question, seats=seats, **settings).vote_file(source, source.with_name("out.jsonl"), fresh=fresh)


def test_the_same_job_reuses_its_votes_unless_fresh(source):
    first, before = run(source), source.with_name("out.jsonl").read_text()
    again = run(source)
    assert (again.reads, again.resumed, source.with_name("out.jsonl").read_text()) == (0, first.reads, before)
    assert run(source, all_seats=True).reads == 150 - first.reads
    assert run(source, fresh=True).reads == first.reads


@pytest.mark.parametrize(
    "change",
    [
        {"question": "Other"},
        {"options": ["no", "yes"]},
        {"instructions": "Be strict."},
        {"lenses": ["Be kind."]},
        {"seats": [fake("a", "no"), *RANDOM[1:]]},
    ],
)
def test_another_job_reuses_nothing(source, change):
    run(source)
    assert run(source, **change).resumed == 0


def test_other_rows_reuse_nothing(source):
    run(source)
    source.write_text(source.read_text().replace("good 49", "good 50"))
    assert run(source).resumed == 0


def test_a_second_run_asks_only_for_what_failed(source, server):
    usual = server.reply
    server.reply = lambda body: (400, {}) if "good 7" in prompt_of(body) else usual(body)
    assert run(source, seats=[server.seat]).failed == 1
    server.reply = usual
    mended = run(source, seats=[server.seat])
    assert (mended.reads, mended.decided) == (1, 50)
    assert run(source, seats=[server.seat]).resumed == 0  # the server may have another model by now


def test_the_manifest_says_what_the_votes_came_from(source):
    summary = run(source)
    manifest = json.loads(source.with_name("out.jsonl.manifest.json").read_text())
    assert (manifest["version"], manifest["questions"], summary.fake) == (1, ["Q"], True)
    assert manifest["input"]["sha256"] == hashlib.sha256(source.read_bytes()).hexdigest()
    assert [seat["name"] for seat in manifest["seats"]] == RANDOM
    assert '"{text}"' in manifest["prompts"][0][0]["content"]


def test_state_is_private_and_holds_no_evidence(source, home):
    run(source)
    assert {path.stat().st_mode & 0o077 for path in (home, *home.rglob("*"))} == {0}
    assert all(b"good" not in path.read_bytes() for path in home.rglob("*.sqlite*"))


def test_stored_votes_that_cannot_be_used_are_named(source, home):
    run(source)
    (path,) = home.rglob("*.sqlite")
    with closing(Ballots(path)), pytest.raises(SetupError, match="another process"):
        run(source)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(SetupError, match="newer Venire"):
        run(source)
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(SetupError, match="delete that file"):
        run(source)
