"""The result for one item under one question."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from venire.jury.questions import Answer
from venire_serving.contract import PASSING

Status = Literal["decided", "abstained", "failed"]

DIGITS = 6  # of a probability. Verdicts come from the rounded votes, so that a recount gives the same.
WITHHELD = "local_only"  # the kind of an outside seat's absence from a row that is marked so


class Vote(NamedTuple):
    """One seat's vote."""

    probabilities: Sequence[float]
    mass: float
    hard: bool
    reasons: Sequence[dict[str, Any]] = ()  # one for each read, if reasons were asked for
    seconds: float = 0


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
    local_only: bool = False
    sent_to: list[str] = field(default_factory=list)  # the endpoints beyond this process that were sent the row

    def absent(self) -> Iterator[tuple[str, str]]:
        """Each seat that gave no vote, and the kind of its absence."""
        for seat, vote in self.votes.items():
            if vote is None:
                yield seat, self.absences[seat]["kind"] if seat in self.absences else "unknown"

    def awaits(self, seats: Container[str]) -> bool:
        """Whether one of these seats was absent for a cause that may pass, such as an outage."""
        return any(seat in seats and kind in PASSING for seat, kind in self.absent())

    def decide(self, answer: Answer) -> None:
        self.status, self.verdict, self.reason = "decided", answer, None

    def leave(self, why: str, unread: bool = False) -> None:
        """Leaves the row undecided. One that is `unread` has failed, unless a seat read it and raised a red flag."""
        details = "; ".join(f"{seat}: {absence['detail']}" for seat, absence in self.absences.items())
        flagged = any(absence["kind"] == "red_flag" for absence in self.absences.values())
        self.status = "failed" if unread and not flagged else "abstained"
        self.reason = f"{why} ({details})" if details else why

    def row(self) -> dict[str, Any]:
        """As the output file has it: the fields after `reason` appear only when they say something."""
        row = vars(self).copy()
        for name in ("absences", "reasons", "hard", "fake", "local_only", "sent_to"):
            if not row[name]:
                del row[name]
        if self.gold is None:
            del row["gold"]
        return row
