"""A gate's decision as its record has it."""

from typing import Any, Literal, Self

from pydantic import BaseModel

from venire.ledger.deliberation import Deliberation, by_seat
from venire.ledger.events import Event
from venire.ledger.parts import Absent, Student

Outcome = Literal["passed", "rejected", "no_consensus", "steered", "timeout", "failed"]


class GateVote(BaseModel):
    """What came of asking one juror."""

    juror: str
    family: str
    vote: Literal["yes", "no"] | None = None
    probability: float | None = None  # of yes, without the juror's lean
    hard: bool = False
    probes: list[str] = []  # that it chose
    reasons: list[dict[str, str]] = []  # its `quote` and `reason`, if it was asked for them
    absence: str | None = None  # why there is no vote; "surplus" if the decision came first
    detail: str = ""


class Decision(Deliberation):
    """It is true only if it is a pass. The `question` is the claim."""

    action: str = ""
    state: str = ""
    k: int = 0
    outcome: Outcome = "failed"
    reason: str = "the record ends before a decision"
    votes: list[GateVote] = []  # in the order in which they were counted
    probed: dict[str, str] = {}  # what each probe that was chosen returned
    certificate: str | None = None
    explanation: str | None = None  # a juror's, after a block
    rollback: Literal["done", "failed", "none"] | None = None  # None if the action had not run, or passed
    rollback_error: str | None = None

    @classmethod
    def posed(cls, event: Event) -> Self:
        decision, given = super().posed(event), event.payload
        decision.action, decision.state, decision.k = given["action"], given["state"], given["k"]
        return decision

    def __bool__(self) -> bool:
        return self.passed

    @property
    def passed(self) -> bool:
        return self.outcome == "passed" and self.complete

    @property
    def claim(self) -> str:
        return self.question

    @property
    def evidence(self) -> dict[str, str]:
        """The state, and what the probes returned."""
        return ({"state": self.state} if self.state else {}) | self.probed

    @property
    def root_cause(self) -> str | None:
        return None if self.passed else " ".join(filter(None, [f"{self.reason}.", self.explanation]))

    @property
    def present(self) -> list[Student]:
        """A juror that was not needed is not missing."""
        absent = {one.model_id for one in self.absences}
        return [student for student in self.students if student.model_id not in absent]

    def counts(self) -> dict[str, Any]:
        named = {"outcome", "reason", "action", "votes", "certificate", "rollback", "rollback_error"}
        derived = {"passed": self.passed, "claim": self.claim, "root_cause": self.root_cause, "evidence": self.evidence}
        return derived | self.model_dump(include=named)

    def summary(self) -> dict[str, Any]:
        """As plain data, for a client."""
        return {"id": self.id, **self.counts(), "fake": self.fake, "seconds": self.seconds, "cost": self.bill.cost}

    def absorb(self, event: Event) -> None:
        super().absorb(event)
        given = event.payload
        match event.event_type:
            case "reads_made":
                self._voted(event, GateVote(**given["vote"]))
            case "probe_run":
                self.probed[given["probe"]] = given["result"]
            case "gate_decided":
                self.outcome, self.reason, self.certificate = given["outcome"], given["reason"], given["certificate"]
                self.answer = "pass" if self.outcome == "passed" else "block"
            case "cause_written":
                self.explanation = given["text"]
            case "rolled_back":
                self.rollback, self.rollback_error = given.get("rollback", "done"), given["error"]

    def _voted(self, event: Event, vote: GateVote) -> None:
        self.votes.append(vote)
        by_seat(self.students, event.actor).first_text = vote.vote
        if vote.absence and vote.absence != "surplus":
            where: dict[str, Any] = {"round": event.round, "actor": event.actor, "model_id": vote.juror}
            self.absences.append(Absent(**where, reason=vote.absence, detail=vote.detail))
