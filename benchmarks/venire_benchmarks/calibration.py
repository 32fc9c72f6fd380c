"""How calibrations do on rows that they have not seen: on halves of recorded votes, and on simulated juries."""

import random
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from venire import Verdict, calibrate
from venire.calibration.calibration import judge
from venire.jury.stored import StoredVotes, Votes

FORMAT = 1
POPULATION, SEATS, LABELS = 2000, 5, (100, 300, 1000)


class Score(NamedTuple):
    coverage: float
    error: float | None  # among the verdicts that a bound would be on
    votes: float  # for a verdict


def halves(votes: Votes, splits: int, risk: float | None, option: str | None, labels: int | None) -> dict[str, Any]:
    """Each split learns from half of the labelled rows, or from `labels` of them, and is scored on the others."""
    rows = [row for _, row in StoredVotes.open(votes).judged() if row.gold is not None]
    cut = labels or len(rows) // 2
    shuffles = (random.Random(seed).sample(rows, len(rows)) for seed in range(splits))
    return _result([_score(shuffled[:cut], shuffled[cut:], risk, option) for shuffled in shuffles], risk)


def simulations(count: int, risk: float, option: str | None) -> dict[str, Any]:
    """Labels are drawn with replacement from a finite population, so the risk on that population is the true one."""
    scores = []
    for seed in range(count):
        chance = np.random.default_rng(seed)
        rows = _population(chance)
        drawn = chance.integers(len(rows), size=LABELS[seed % len(LABELS)])
        labelled = [Verdict(id, "", gold=rows[at].gold, votes=rows[at].votes) for id, at in enumerate(drawn)]
        scores.append(_score(labelled, rows, risk, option))
    return _result(scores, risk)


def _population(chance: np.random.Generator) -> list[Verdict]:
    """Seats share a part of their noise and are all fooled by a few rows. Some lean, boast, vote hard or miss."""
    truth = np.where(chance.random(POPULATION) < chance.uniform(0.3, 0.7), 1, -1)[:, None]
    seen = np.where(chance.random((POPULATION, 1)) < chance.uniform(0, 0.05), -truth, truth)
    shared = chance.uniform(0.3, 0.8)
    noise = shared**0.5 * chance.normal(size=(POPULATION, 1)) + (1 - shared) ** 0.5 * chance.normal(
        size=(POPULATION, SEATS)
    )
    signal = seen * chance.uniform(0.4, 1.3, SEATS) + noise + chance.normal(0, 0.3, SEATS)
    yes = np.where(chance.random(SEATS) < 0.3, signal > 0, expit(signal * chance.uniform(0.5, 4, SEATS)))
    yes[chance.random(yes.shape) < 0.02] = np.nan
    return [
        Verdict(
            id, "", gold="yes" if truth[id] > 0 else "no",
            votes={f"seat {at}": {"yes": p, "no": 1 - p} if p == p else None for at, p in enumerate(shares)},
        )
        for id, shares in enumerate(yes.tolist())
    ]  # fmt: skip


def _score(labelled: Sequence[Verdict], others: Iterable[Verdict], risk: float | None, option: str | None) -> Score:
    lessons = calibrate(labelled, risk=risk, option=option, labels=len(labelled)).lessons
    verdicts = [Verdict(row.id, row.question, gold=row.gold, votes=row.votes, absences=row.absences) for row in others]
    for lesson in lessons:
        judge(lesson.cascade, [verdict for verdict in verdicts if verdict.question == lesson.question])
    decided = [verdict for verdict in verdicts if verdict.status == "decided"]
    wrong = [verdict.verdict != verdict.gold for verdict in decided if option in (None, verdict.verdict)]
    votes = fmean(lesson.findings.cost.votes if lesson.findings else 0 for lesson in lessons)
    return Score(len(decided) / max(len(verdicts), 1), fmean(wrong) if wrong else None, votes)


def _result(scores: Sequence[Score], risk: float | None) -> dict[str, Any]:
    errors = [score.error for score in scores if score.error is not None]
    return {
        "format": "venire.bench.calibration",
        "version": FORMAT,
        "trials": len(scores),
        "risk": risk,
        "certified": len(errors) / len(scores) if risk else None,
        "coverage": fmean(score.coverage for score in scores),
        "accuracy": 1 - fmean(errors) if errors else None,
        "past_risk": sum(error > risk for error in errors) / len(scores) if risk else None,
        "votes": fmean(score.votes for score in scores),
    }
