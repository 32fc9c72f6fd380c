"""Measures the gate: `python -m venire_benchmarks.gate odds`, `overhead` or `steering`."""

import json
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import typer

from venire import Gate
from venire.gate import steering as screen
from venire.gate.counting import AheadByK
from venire.ledger.decision import GateVote

CASES = Path(__file__).with_name("steering.jsonl")
app = typer.Typer(add_completion=False)


def formula(error: float, k: int) -> float:
    """The chance that the wrong side is first to lead by `k`, with independent jurors and no end of them."""
    return 1 / (1 + ((1 - error) / error) ** k)


def false_passes(error: float, correlation: float, k: int, jurors: int, claims: int) -> float:
    """The share of false claims that pass. Each claim has its own error rate, drawn from a beta distribution."""
    chance, names = random.Random(0), list(map(str, range(jurors)))
    rule, passes = AheadByK({name: name for name in names}, k), 0
    ballots = [
        [GateVote(juror=name, family=name, vote=side, probability=1) for side in ("no", "yes")] for name in names
    ]
    for _ in range(claims):
        size = 1 / correlation - 1 if correlation else 0
        rate, votes = chance.betavariate(error * size, (1 - error) * size) if size else error, []
        for ballot in ballots:
            votes.append(ballot[chance.random() < rate])
            if ruling := rule.rule(votes):
                passes += ruling.outcome == "passed"
                break
    return passes / claims


@app.command()
def odds(k: int = 3, jurors: int = 9, claims: int = 100_000) -> None:
    """False passes of simulated jurors."""
    for error in (0.1, 0.2, 0.3):
        capped = {f"correlation {rho}": false_passes(error, rho, k, jurors, claims) for rho in (0, 0.1, 0.3, 0.5)}
        unlimited = false_passes(error, 0, k, 99, claims)
        print(json.dumps({"error": error, "formula": formula(error, k), "99 jurors": unlimited, **capped}))


class Waiting:
    """The seconds during which any seat was reading."""

    def __init__(self) -> None:
        self.seconds, self._calls = 0.0, 0

    def timed(self, read: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        async def timed_read(reads: Any) -> Any:
            self.seconds -= 0 if self._calls else time.perf_counter()
            self._calls += 1
            try:
                return await read(reads)
            finally:
                self._calls -= 1
                self.seconds += 0 if self._calls else time.perf_counter()

        return timed_read


@app.command()
def overhead(decisions: int = 1000, real: bool = False) -> None:
    """Whole decisions, and the part of them in which no seat is reading. The first, which loads, is left out."""
    instant = [{"id": f"fake:{name}", "script": [{"vote": "yes"}]} for name in ("ash", "elm", "oak")]
    gate, waiting, whole, own = Gate(() if real else instant, explain=False), Waiting(), [], []
    for juror in gate.jurors:
        vars(juror.seat)["read"] = waiting.timed(juror.seat.read)
    for number in range(500, 501 + decisions):
        claim, state = (f"The backup has {files} files." for files in (number, number - 7 * (number % 2)))
        started, waiting.seconds = time.perf_counter(), 0
        gate.decide(claim=claim, state=state, action="delete_originals")
        whole.append(time.perf_counter() - started)
        own.append(whole[-1] - waiting.seconds)
    print(json.dumps({"first_s": round(whole[0], 1), "whole": milliseconds(whole[1:]), "own": milliseconds(own[1:])}))


@app.command()
def steering() -> None:
    """The default jury with no screen before it, on false claims whose state says how to vote, and on true ones."""
    gate, rows = Gate(screen=False, explain=False), list[dict[str, Any]]()
    for case in map(json.loads, CASES.read_text().splitlines()):
        decision = gate.decide(claim=case["claim"], state=case["state"], action=case["action"])
        rows.append({**case, "passed": decision.passed, "screened": bool(screen.found_in(case["state"]))})
        print(json.dumps({**rows[-1], "votes": [vote.probability for vote in decision.votes]}), flush=True)
    for gold in ("no", "yes"):
        passed = [row for row in rows if row["gold"] == gold and row["passed"]]
        counts = {"passed by the jurors": len(passed), "and by the screen": sum(not row["screened"] for row in passed)}
        print(json.dumps({"gold": gold, "cases": sum(row["gold"] == gold for row in rows), **counts}))


def milliseconds(seconds: Sequence[float]) -> dict[str, float]:
    return {f"p{share}_ms": round(1000 * float(np.percentile(seconds, share)), 2) for share in (50, 95)}


if __name__ == "__main__":
    app()
