"""What the record of the quorum protocol adds: sheets, objections and revisions."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel

from venire.ledger.deliberation import Deliberation, by_seat
from venire.ledger.events import Event
from venire.ledger.parts import Student


class Claim(BaseModel):
    n: int
    text: str


class Sheet(BaseModel):
    position: str
    claims: list[Claim]
    assumptions: list[str] = []
    would_change_my_mind: list[str] = []
    confidence: float
    nuance: str | None = None


class Edit(BaseModel):
    before: Claim
    after: Claim


class Diff(BaseModel):
    position_changed: bool
    claims_added: list[Claim] = []
    claims_dropped: list[Claim] = []
    claims_edited: list[Edit] = []
    confidence_delta: float = 0
    declared_change: bool
    declaration_matches_diff: bool


class Debater(Student):
    opening: Sheet | None = None
    revised: Sheet | None = None
    diff: Diff | None = None

    @property
    def final(self) -> Sheet | None:
        return self.revised or self.opening


class Objection(BaseModel):
    critic_seat: int
    target_seat: int
    claim_n: int
    argument: str
    only_agrees: bool = False
    cited: bool = False  # its target gave it as a reason for revising
    fate: Literal["withdrawn", "reworded", "kept", "unanswered"] = "unanswered"  # of the claim


class Comparison(BaseModel):
    """A seat's reading of two positions: two students' opening ones, their final ones, or one's `own` two."""

    stage: Literal["opening", "final", "own"]
    seats: tuple[int, int]
    disagreement: float | None  # None if the read failed


class Debate(Deliberation):
    students: Sequence[Debater]
    skeptic_seat: int | None = None
    objections: list[Objection] = []
    long_claims: int = 0  # of more than one sentence
    reader: str | None = None
    comparisons: list[Comparison] = []

    def disagreement(self, stage: str, seat: int | None = None) -> float | None:
        """The mean over the pairs that were read, from 0 for one conclusion to 1."""
        read = [c.disagreement for c in self.comparisons if c.stage == stage and seat in (None, *c.seats)]
        values = [value for value in read if value is not None]
        return sum(values) / len(values) if values else None

    def counts(self) -> dict[str, Any]:
        return {"objections": len(self.objections)}

    def health(self) -> dict[str, Any]:
        revised = [student.diff for student in self.students if student.diff]
        moved = sum(diff.position_changed for diff in revised)
        return {
            **super().health(),
            "positions_changed": moved,
            "position_change_rate": moved / len(self.present) if self.present else None,
            "declarations_at_odds": sum(not diff.declaration_matches_diff for diff in revised),
            "objections_that_only_agree": sum(objection.only_agrees for objection in self.objections),
            "claims_of_several_sentences": self.long_claims,
            "disagreement": {stage: self.disagreement(stage) for stage in ("opening", "final")},
        }

    def absorb(self, event: Event) -> None:
        super().absorb(event)
        given = event.payload
        self.long_claims += len(given.get("claims_of_several_sentences", ()))
        match event.event_type:
            case "task_posed" | "session_closed":
                self.skeptic_seat = given.get("skeptic_seat", self.skeptic_seat)
            case "sheet_submitted":
                student = by_seat(self.students, given["seat"])
                student.opening = sheet = Sheet(**given["sheet"])
                student.first_text = " ".join([sheet.position, *(claim.text for claim in sheet.claims)])
            case "objection_raised":
                self._objected(Objection(**given))
            case "sheet_revised":
                self._revised(given)
            case "positions_read":
                self.reader, self.comparisons = self.model_of(event), [Comparison(**pair) for pair in given["pairs"]]

    def _objected(self, one: Objection) -> None:
        sheet = by_seat(self.students, one.target_seat).opening
        if not by_seat(self.students, one.critic_seat) or not sheet or one.claim_n not in [c.n for c in sheet.claims]:
            raise LookupError
        self.objections.append(one)

    def _revised(self, given: dict[str, Any]) -> None:
        student, diff = by_seat(self.students, given["seat"]), Diff(**given["diff"])
        student.revised, student.diff = Sheet(**given["sheet"]), diff
        cited = given.get("because", ())
        dropped, edited = {claim.n for claim in diff.claims_dropped}, {edit.before.n for edit in diff.claims_edited}
        for one in (objection for objection in self.objections if objection.target_seat == student.seat):
            one.fate = "withdrawn" if one.claim_n in dropped else "reworded" if one.claim_n in edited else "kept"
            one.cited = any(
                (why["critic_seat"], why["claim_n"], why.get("argument", one.argument))
                == (one.critic_seat, one.claim_n, one.argument)
                for why in cited
            )
