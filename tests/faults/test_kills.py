import hashlib
import json
import random
import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.faults.commands import ASK, VOTE, Command, lines, summary
from venire import InputError, replay

BLOWS = pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
OUT, MANIFEST = Path("out.jsonl"), Path("out.jsonl.manifest.json")


def moments(arguments, blow, last):
    """Some steps of a whole run at random, and every other of its last ones, which put the output in place."""
    with Command(*arguments, fuse=0) as whole:
        done = json.loads(whole.end().out)
    steps = range(1, whole.steps.value + 1)
    return done, [*random.Random(blow).sample(steps, 3), *steps[-last + blow % 2 :: 2]]


def strike(arguments, fuse, blow):
    with Command(*arguments, fuse=fuse, blow=blow) as command:
        status, _, err = command.end()
    assert status == (130 if blow == signal.SIGINT else -blow)
    assert blow != signal.SIGINT or "same command" in err.splitlines()[-1]
    return err


@BLOWS
def test_a_vote_that_is_stopped_at_any_step_ends_as_one_that_was_not(home, blow):
    summary(*VOTE, "-q", "Old?")
    old = {path: path.read_bytes() for path in (OUT, MANIFEST)}
    (whole, fuses), new = moments([*VOTE, "--all-seats"], blow, 8), OUT.read_bytes()
    for fuse in fuses:
        shutil.rmtree(home)
        for path, content in old.items():
            path.write_bytes(content)
        told = re.findall(r"Voting: (\d+) of", strike([*VOTE, "--all-seats"], fuse, blow))
        assert OUT.read_bytes() in (old[OUT], new)
        with suppress(FileNotFoundError):
            assert json.loads(MANIFEST.read_text())["output"]["sha256"] == hashlib.sha256(OUT.read_bytes()).hexdigest()
        again = summary(*VOTE, "--all-seats")
        assert (OUT.read_bytes(), again["reads"] + again["resumed"]) == (new, whole["reads"])
        assert again["resumed"] >= 3 * max(map(int, told), default=0)
        assert not [*Path().glob(".*"), *home.rglob("*.lock")]


@BLOWS
def test_a_deliberation_that_is_stopped_at_any_step_replays_and_is_finished_once(home, blow):
    whole, fuses = moments(ASK, blow, 4)
    answers = [(row["question"], row["answer"]) for row in whole["deliberations"]]
    for fuse in fuses:
        shutil.rmtree(home)
        strike(ASK, fuse, blow)
        finished, over = set(map(finished_id, home.glob("ledgers/*"))) - {None}, not any(home.glob("jobs/*"))
        again = summary(*ASK)
        assert [(row["question"], row["answer"]) for row in lines(OUT)] == answers
        assert again["calls"] == whole["calls"]
        assert over or (again["resumed"] == len(finished) and finished <= {row["id"] for row in lines(OUT)})


def finished_id(ledger):
    if b"task_posed" not in ledger.read_bytes():
        with pytest.raises(InputError, match="cut short"):
            replay(ledger)
        return None
    run = replay(ledger)
    return run.id if run.complete and run.answer else None
