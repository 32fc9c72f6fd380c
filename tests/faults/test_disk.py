"""A limit on the size of a file stands in for a full disk, as it needs no root."""

import json
import resource
import sys
from pathlib import Path

import pytest

from tests.faults.commands import ASK, COUNCIL, VOTE, lines, refusal, summary, venire
from venire import SetupError, replay
from venire.ledger import reading
from venire.ledger.writing import Ledger
from venire_cli.main import main


@pytest.mark.parametrize("size", [0, 10_000, 60_000])
def test_a_vote_keeps_its_votes_and_the_old_output(size):
    Path("out.jsonl").write_text("old")
    said = refusal(*VOTE, disk=size)
    assert "make room" in said
    assert "delete" not in said
    assert Path("out.jsonl").read_text() == "old"
    again, output = summary(*VOTE), lines("out.jsonl")
    assert again["resumed"] > 0 or size < 60_000
    assert (summary(*VOTE, "--fresh")["reads"], lines("out.jsonl")) == (again["resumed"] + again["reads"], output)


def test_votes_are_not_replaced_when_their_manifest_has_no_room():
    Path("rows.csv").write_text("text\na\n")
    summary(*VOTE)
    Path("old.jsonl").write_text("old")
    assert "manifest" in refusal("recount", "out.jsonl", "-o", "old.jsonl", disk=1000)
    assert Path("old.jsonl").read_text() == "old"


def test_a_file_of_questions_goes_on_and_its_cut_ledgers_replay(home):
    assert "make room" in refusal(*ASK, disk=8_000)
    assert all(replay(path).answer is None for path in home.glob("ledgers/*"))
    assert summary(*ASK)["answered"] == 3


def test_a_ledger_outlives_a_disk_that_was_full_for_a_moment(home):
    assert venire(main=write_through_a_full_disk).status == 0
    (path,) = home.glob("ledgers/*")
    assert [event.event_type for event in reading.read(path).events] == ["task_posed", "call_failed", "session_closed"]


def write_through_a_full_disk():
    (ledger := Ledger()).add("task_posed", 0, "system", {})
    resource.setrlimit(resource.RLIMIT_FSIZE, (ledger.path.stat().st_size + 30, resource.RLIM_INFINITY))
    with pytest.raises(SetupError, match="make room"):
        ledger.add("call_made", 1, "system", {})
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    for kind in ("call_failed", "session_closed"):
        ledger.add(kind, 1, "system", {})


def test_every_other_writer_says_to_make_room():
    summary(*VOTE)
    id = summary("ask", "Well?", "--json", *COUNCIL)["id"]
    for command in (["report", id, "-o", "a.html"], ["recount", "out.jsonl", "-o", "a.csv"], ["label", "out.jsonl"]):
        assert "make room" in refusal(*command, disk=100)
    assert not [*Path().glob("a.*"), *Path().glob(".*")]
    assert json.loads(venire("replay", id, "--json", disk=0).out)["complete"]


def test_a_state_folder_that_cannot_be_made_is_named(monkeypatch):
    monkeypatch.setenv("VENIRE_HOME", "rows.csv")
    for command in (VOTE, ASK, ["leaderboard"], ["purge", "--older-than", 0]):
        assert "VENIRE_HOME" in refusal(*command)


def test_a_stdout_with_no_room_is_named():
    assert "try again" in refusal(*VOTE, "--dry-run", main=print_to_a_file, disk=100)


def print_to_a_file(*_):
    sys.stdout = Path("printed").open("w")  # noqa: SIM115
    main()
