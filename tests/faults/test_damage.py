"""A store that is damaged gives the right result, or an error that names it."""

import json
from contextlib import suppress
from pathlib import Path

import orjson
import pytest

import venire
from tests.council.seats import RANDOM
from tests.faults.damage import altered, chances, flipped, scratched
from venire import Calibration, Council, InputError, Jury, Labelling, SetupError, VenireError, reports
from venire.ledger.events import link


def vote():
    Jury("Good?", seats=RANDOM, all_seats=True).vote_file("rows.csv", "out.jsonl")
    return Path("out.jsonl").read_bytes()


def ask(protocol="quorum"):
    return Council(RANDOM, "fake:d").ask("Чай или 茶?", protocol=protocol, seed=1)


def damage_json(chance, path, whole):
    scratch = chance.random() < 0.25
    path.write_bytes(scratched(chance, whole) if scratch else orjson.dumps(altered(chance, json.loads(whole))))


def forget(home):
    for path in home.glob("jobs/*"):
        path.unlink()


def test_damaged_votes_never_reach_the_output(home):
    right, (path,) = vote(), home.glob("jobs/*")
    whole, refused = path.read_bytes(), 0
    for chance in chances(25):
        forget(home)
        at = chance.randrange(0, len(whole), 4096)
        path.write_bytes(chance.choice([flipped(chance, whole), whole[:at] + bytes(99) + whole[at + 99 :], whole[:at]]))
        try:
            assert vote() == right
        except SetupError as error:
            assert str(path) in str(error)
            refused += "delete that file" in str(error)
    assert refused
    forget(home)
    path.write_bytes(whole.replace(b"WITHOUT ROWID", b"WITHOUT \xffOWID"))
    with pytest.raises(SetupError, match="delete that file"):
        vote()


def test_a_damaged_leaderboard_can_be_deleted(home):
    ask("deliberate")
    right, (path,) = venire.leaderboard(), home.glob("leaderboard/*")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(SetupError, match="delete"):
        venire.leaderboard()
    path.unlink()
    assert venire.leaderboard() == right


def test_a_damaged_note_of_progress_gives_no_row_anothers_answer(home):
    def stop(event):
        if event.event_type == "session_closed" and next(closed):
            raise KeyboardInterrupt

    council, closed = Council(RANDOM, "fake:d"), iter([False, True, False])
    with pytest.raises(KeyboardInterrupt):
        council.ask_file("questions.txt", watch=stop)
    (path,) = home.glob("jobs/*")
    path.write_bytes(path.read_bytes().replace(b"\n0 ", b"\n2 ") + b"\n\xff x .\n99 y .")
    again = council.ask_file("questions.txt")
    assert ([row["question"] for row in again.deliberations], again.resumed) == (["Thé?", "Чай?", "茶?"], 1)


def test_a_ledger_may_be_cut_inside_a_character_or_end_in_zeros():
    whole = (path := Path(ask().ledger)).read_bytes()
    for content in (whole[: whole.rindex("茶".encode()) + 1], whole[: whole.rindex(b"\n", 0, -1) + 1] + bytes(4096)):
        path.write_bytes(content)
        assert not venire.replay(path).complete


@pytest.mark.parametrize("protocol", ["quorum", "decide", "roundtable"])
def test_a_damaged_ledger_is_refused_or_cut_and_an_edited_one_crashes_nothing(protocol):
    right = ask(protocol)
    whole = (path := Path(right.ledger)).read_bytes()
    for chance in chances(40):
        path.write_bytes(scratched(chance, whole))
        with suppress(InputError):
            run = venire.replay(path)
            assert run == right or not run.complete
        events = list(map(json.loads, whole.splitlines()))
        events[at] = altered(chance, events[at := chance.randrange(len(events))])
        for before, event in zip([{"hash": ""}, *events], events, strict=False):
            event["hash"] = link(before["hash"], event)
        path.write_bytes(b"\n".join(map(orjson.dumps, events)))
        with suppress(InputError):
            run = venire.replay(path)
            assert reports.summary(run)
            assert reports.render(run, ".html")


def test_a_damaged_manifest_or_file_of_labels():
    Path("rows.csv").write_text("text\na\nb\nc\n")
    vote()
    Labelling("out.jsonl").give("yes")
    files = {path: path.read_bytes() for path in Path().glob("out.jsonl.*.json")}
    assert len(files) == 2
    for chance in chances(120):
        for path, whole in files.items():
            path.write_bytes(whole)
        damage_json(chance, path := chance.choice(sorted(files)), files[path])
        with suppress(VenireError):
            assert venire.recount("out.jsonl", "again.csv").items == 3
        with suppress(VenireError):
            assert Labelling("out.jsonl").done <= 3


def test_a_manifest_whose_options_are_not_of_their_kind_is_refused():
    vote()
    (path := Path("out.jsonl.manifest.json")).write_text(path.read_text().replace('"yes"', '"yea"'))
    with pytest.raises(InputError, match="not a manifest"):
        venire.recount("out.jsonl", "again.csv")


def test_a_damaged_calibration():
    vote()
    venire.calibrate("out.jsonl", risk=0.45).save(path := Path("calibration.json"))
    whole, used = path.read_bytes(), 0
    for chance in chances(100):
        damage_json(chance, path, whole)
        with suppress(InputError):
            for verdict in Jury("Good?", seats=RANDOM, calibration=Calibration.load(path)).vote([{"text": "a"}]):
                assert sum((verdict.probabilities or {"": 1}).values()) == pytest.approx(1, abs=0.01)
            used += 1
    assert used
