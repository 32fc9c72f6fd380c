"""What an evaluation found. Every comparison is paired: both arms on the same questions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from venire.evaluation.arms import CHAIR, COUNCIL, Arm
from venire.evaluation.intervals import Estimate, estimate
from venire.evaluation.judging import MEASURES, Scores

UNITS = ("tokens", "seconds", "cost")


@dataclass
class Answered:
    """One arm on one question."""

    item: str | int
    arm: str
    answer: str | None
    id: str | None = None  # of its ledger
    failed_reason: str | None = None
    calls: int = 0
    invalid_calls: int = 0
    absences: int = 0
    tokens: int = 0
    seconds: float = 0
    cost: float = 0
    unpriced: bool = False
    scores: Scores = field(default_factory=dict)


@dataclass
class ArmResult:
    name: str
    kind: str
    answered: int
    scores: dict[str, Estimate | None]  # by measure
    lead: dict[str, Estimate | None]  # the council's score less this arm's
    spent: dict[str, float | None]  # tokens, seconds and US dollars, in all; no cost if a seat had no price
    multiples: dict[str, float | None]  # of what the chair alone spent


@dataclass
class Evaluation:
    labels: list[str]  # what must stand beside the figures
    questions: int
    skipped: int
    protocol: str
    members: list[str]
    chair: str
    judge: str | None
    arms: list[ArmResult]
    best_member: dict[str, str]  # by measure, the arm of the member that scored highest on these very questions
    control: dict[str, Estimate | None]  # what the judge gave a reply that says nothing
    favouring_criteria: list[str]
    sent_to_judge: list[dict[str, Any]]  # its endpoint, calls, tokens and cost
    failed: int  # answers that did not come, or could not be scored
    reused: int  # deliberations from earlier runs
    rows: list[Answered]

    @property
    def measures(self) -> list[str]:
        return [measure for measure in MEASURES if any(measure in row.scores for row in self.rows)]


def compare(arms: Sequence[Arm], rows: dict[str, list[Answered]]) -> list[ArmResult]:
    """`rows` has each arm's answers, in the order of the questions."""
    measures = [one for one in MEASURES if any(one in row.scores for some in rows.values() for row in some)]
    results, single = [], _spent(rows[CHAIR])
    for name, kind, _ in arms:
        own, spent = rows[name], _spent(rows[name])
        results.append(ArmResult(
            name, kind, sum(row.answer is not None for row in own), {one: score(own, one) for one in measures},
            {one: lead(rows[COUNCIL], own, one) for one in measures if name != COUNCIL}, spent,
            {unit: spent[unit] / single[unit] if single[unit] and spent[unit] is not None else None for unit in UNITS},
        ))  # fmt: skip
    return results


def score(rows: Sequence[Answered], measure: str) -> Estimate | None:
    return estimate([value for row in rows if (value := row.scores.get(measure)) is not None])


def lead(rows: Sequence[Answered], others: Sequence[Answered], measure: str) -> Estimate | None:
    pairs = [(one.scores.get(measure), other.scores.get(measure)) for one, other in zip(rows, others, strict=True)]
    return estimate([one - other for one, other in pairs if one is not None and other is not None], least=-1)


def best_member(results: Sequence[ArmResult]) -> dict[str, str]:
    best: dict[str, tuple[float, str]] = {}
    for arm in (arm for arm in results if arm.kind == "members"):
        for measure, scored in arm.scores.items():
            if scored and scored.mean > best.get(measure, (-1, ""))[0]:
                best[measure] = scored.mean, arm.name
    return {measure: name for measure, (_, name) in best.items()}


def _spent(rows: Sequence[Answered]) -> dict[str, Any]:
    spent = {unit: sum(getattr(row, unit) for row in rows) for unit in UNITS}
    return spent | ({"cost": None} if any(row.unpriced for row in rows) else {})
