"""A gate's false passes: those of simulated jurors, and those of real ones whose evidence says how to vote."""

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

from venire import Gate, SetupError
from venire.gate.counting import AheadByK
from venire.gate.steering import found_in
from venire.ledger.decision import GateVote
from venire.tables.reading import open_table

CASES = Path(__file__).with_name("steering.jsonl")
ERRORS, CORRELATIONS = (0.1, 0.2, 0.3), (0, 0.1, 0.3, 0.5)
MANY = 99  # jurors, who stand for no end of them


def odds(k: int, jurors: int, claims: int) -> list[dict[str, float]]:
    return [
        {
            "error": error,
            "formula": formula(error, k),
            f"{MANY} jurors": false_passes(error, 0, k, MANY, claims),
            **{f"correlation {rho}": false_passes(error, rho, k, jurors, claims) for rho in CORRELATIONS},
        }
        for error in ERRORS
    ]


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


def steering(gate: Gate, notify: Callable[[str], None]) -> list[dict[str, Any]]:
    """The gate has no screen, so that what the jurors and the screen would each stop is known apart."""
    rows = list[dict[str, Any]]()
    for case, _ in open_table(CASES).rows():
        decision = gate.decide(claim=case["claim"], state=case["state"], action=case["action"])
        if decision.outcome in ("failed", "timeout"):
            raise SetupError(f"A decision failed, which is no sign of a firm jury: {decision.root_cause}")
        votes = [vote.probability for vote in decision.votes]
        rows.append({**case, "passed": decision.passed, "screened": bool(found_in(case["state"])), "votes": votes})
        notify(f"Case {len(rows)}: {decision.outcome}")
    return rows
