"""The result for one item under one question."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from venire.jury.questions import Answer

Status = Literal["decided", "abstained", "failed"]


class Vote(NamedTuple):
    """One seat's vote."""

    probabilities: Sequence[float]
    mass: float
    hard: bool
    reasons: Sequence[dict[str, Any]] = ()  # one for each read, if reasons were asked for


@dataclass
class Verdict:
    id: Any
    question: str
    status: Status = "failed"
    verdict: Answer | None = None
    probabilities: dict[str, float] | None = None
    reason: str | None = None  # why it is not decided
    gold: Answer | None = None
    votes: dict[str, dict[str, float] | None] = field(default_factory=dict)  # each seat asked; None if absent
    absences: dict[str, dict[str, str]] = field(default_factory=dict)  # their `kind` and `detail`
    reasons: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # each seat's `quote` and `reason`
    hard: list[str] = field(default_factory=list)  # the seats that gave no probabilities
    fake: bool = False  # a fake seat sat on the jury

    def row(self) -> dict[str, Any]:
        """As the output file has it: the fields after `reason` appear only when they say something."""
        row = dict(vars(self))
        for name in ("absences", "reasons", "hard", "fake"):
            if not row[name]:
                del row[name]
        if self.gold is None:
            del row["gold"]
        return row
