import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

from tests.council.seats import RANDOM, fake
from tests.server import prompt_of
from venire import Jury, SetupError
from venire.jury.ballots import Ballots
from venire.seats.fake import FakeSeat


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


@pytest.fixture
def calls(monkeypatch):
    """The prompts of each call that reaches a fake seat."""
    made, read = [], FakeSeat.read

    async def noting(self, reads):
        made.append([one.messages[0]["content"] for one in reads])
        return await read(self, reads)

    monkeypatch.setattr(FakeSeat, "read", noting)
    return made


def test_the_rows_of_one_document_reach_a_seat_in_one_call(calls):
    rows = [{"claim": f"claim {claim}", "document": f"<{at}>" * 2000} for claim in range(17) for at in range(30)]
    Jury("Q", seats=["fake:a"]).vote(rows)
    assert len(calls) > 3
    assert [sum(f"<{at}>" in "".join(call) for call in calls) for at in range(30)] == [1] * 30


def test_pairs_are_grouped_by_what_their_prompts_open_with(calls):
    rows = [{"task": f"<{task}>", "a": "short", "b": f"{at} long" * 99} for at in range(9) for task in range(9)]
    Jury("Q", seats=["fake:a"], pairwise=["a", "b"]).vote(rows)
    assert [sum(f"<{task}>" in "".join(call) for call in calls) for task in range(9)] == [1] * 9


@pytest.mark.parametrize(("instructions", "document"), [("x" * 10**6, "short"), (None, "x" * 10**6)], ids=["a", "b"])
def test_a_batch_holds_few_copies_of_a_very_long_text(calls, instructions, document):
    Jury("Q", seats=["fake:a"], instructions=instructions).vote({"text": document, "n": f"n{n}"} for n in range(30))
    assert max(map(len, calls)) < 10
