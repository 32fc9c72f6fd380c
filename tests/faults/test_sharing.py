"""Two commands on one state folder."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.faults.commands import ASK, PATIENCE, VOTE, Command, lines, refusal, summary
from venire import InputError, Labelling, home, storage
from venire.tables.writing import replacing
from venire_cli.main import main
from venire_clusters import planner


@contextmanager
def held_up(server, *arguments):
    """A command that waits for its seat's first reply until the block ends."""
    usual, reached, go = server.reply, threading.Event(), threading.Event()
    server.reply = lambda body: (reached.set(), go.wait(PATIENCE), usual(body))[-1]
    with Command(*arguments) as command:
        try:
            assert reached.wait(PATIENCE)
            yield
        finally:
            go.set()
        assert command.end().status == 0


def is_left_alone(arguments, home):
    assert "another process" in refusal(*arguments)
    before = set(home.rglob("*.*"))
    assert summary("purge", "--older-than", 0, "--json")["purged"] == []
    assert "still running" in refusal("purge", next(home.glob("jobs/*")).name.partition(".")[0])
    assert set(home.rglob("*.*")) >= before


def test_a_running_vote_is_neither_doubled_nor_purged(server, home):
    arguments = [*VOTE[:7], "--seat", server.seat]
    with held_up(server, *arguments):
        is_left_alone(arguments, home)
    assert len(lines("out.jsonl")) == 120
    assert len(summary("purge", "--older-than", 0, "--json")["purged"]) == 1


def test_a_running_file_of_questions_is_neither_doubled_nor_purged(debate, home):
    Path("council.yaml").write_text(json.dumps(debate.config))
    arguments = [*ASK[:8], "-c", "council.yaml"]
    with held_up(debate.server, *arguments):
        is_left_alone(arguments, home)
    assert len(debate.requests(4)) == len(lines("out.jsonl")) == 3
    assert len(summary("purge", "--older-than", 0, "--json")["purged"]) == 3


def test_other_work_goes_on_side_by_side_in_a_new_folder():
    works = [VOTE, [*VOTE, "-q", "Bad?"], [*ASK, "-o", "a.jsonl", "--protocol", "decide"], *[["leaderboard"]] * 2]
    with ExitStack() as stack:
        commands = [stack.enter_context(Command(*arguments)) for arguments in works]
        assert [command.end().status for command in commands] == [0] * len(works)
    questions = json.loads(Path("out.jsonl.manifest.json").read_text())["questions"]
    assert [row["question"] for row in lines("out.jsonl")] == questions * 120


def test_threads_that_write_one_file_never_mix(tmp_path):
    def write(byte):
        with replacing(path) as file:
            for _ in range(20):
                file.write(bytes([byte]) * 10_000)
        return set(path.read_bytes())

    path = tmp_path / ("a long name " * 21)
    with ThreadPoolExecutor(4) as pool:
        assert {len(found) for found in pool.map(write, range(24))} == {1}


def test_a_second_labelling_overwrites_none_of_the_first():
    Path("rows.csv").write_text("text\na\nb\nc\n")
    summary(*VOTE)
    first, second = Labelling("out.jsonl"), Labelling("out.jsonl")
    first.give("yes")
    with pytest.raises(InputError, match="label again"):
        second.give("no")
    assert [label.gold for label in Labelling("out.jsonl").labels] == ["yes"]


def test_a_second_gateway_is_refused_before_ray_starts():
    with storage.claim(home.folder("fleet") / "gateway.lock"):
        assert "Another gateway" in refusal("serve", "--port", 0, main=serve_nothing)


def serve_nothing(*_):
    planner.plan = None  # should the lock fail, so does the next step
    main()
