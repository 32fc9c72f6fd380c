"""A deliberation as its record has it. A live run returns the same thing, built from the same events."""

from typing import Any, Literal

from pydantic import BaseModel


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


class Sitter(BaseModel):
    """A seat, as it sat."""

    model_id: str
    provider: str = ""
    lab: str | None = None
    billions: float | None = None  # of parameters
    url: str | None = None
    outside: bool | None = None  # None where the record does not say
    fake: bool = False


class Student(Sitter):
    seat: int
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


class Dissent(BaseModel):
    source: str
    source_seat: int | None = None
    source_model: str | None = None
    kind: str
    substance: str


class Absent(BaseModel):
    round: int
    actor: str
    model_id: str
    reason: str
    detail: str = ""


class Flag(BaseModel):
    round: int
    actor: str
    kind: str = ""
    excerpt: str = ""
    rewritten: bool = False


class Capped(BaseModel):
    """A field that ran into its limit, and so may stop short of what the seat meant to say."""

    round: int
    actor: str
    field: str
    text: str | None = None  # None for a list that is full


class Comparison(BaseModel):
    """A seat's reading of two positions: two students' opening ones, their final ones, or one's `own` two."""

    stage: Literal["opening", "final", "own"]
    seats: tuple[int, int]
    disagreement: float | None  # None if the read failed


class Usage(BaseModel):
    calls: int = 0
    invalid_calls: int = 0
    provider_errors: int = 0  # calls that brought no text; they say nothing of compliance
    reads: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    seconds: float = 0
    cost: float = 0

    @property
    def compliance(self) -> float | None:
        answered = self.calls - self.provider_errors
        return 1 - self.invalid_calls / answered if answered else None


class Baseline(BaseModel):
    """One model answering once."""

    model: str
    tokens_in: int = 0
    tokens_out: int = 0
    seconds: float = 0
    cost_est: float = 0


class Deliberation(BaseModel):
    id: str
    question: str
    documents: list[str] = []  # their names
    students: list[Student]
    arbiter: Sitter
    single_lab: bool = False
    arbiter_shares_lab: bool = False
    skeptic_seat: int | None = None
    objections: list[Objection] = []
    answer: str | None = None
    confidence_note: str | None = None
    dissent: list[Dissent] = []
    absences: list[Absent] = []
    flags: list[Flag] = []
    capped: list[Capped] = []
    fields: int = 0  # the strings that seats wrote, of which `capped` are some
    long_claims: int = 0  # of more than one sentence
    reader: str | None = None
    comparisons: list[Comparison] = []
    usage: dict[str, Usage] = {}  # by model
    baseline: Baseline | None = None
    unpriced_seats: list[str] = []
    seconds: float = 0
    failed_reason: str | None = None
    complete: bool = False  # the record reaches its closing event
    chained: bool = False  # every line's hash was checked
    ledger: str = ""

    @property
    def bill(self) -> Usage:
        return Usage(**{name: sum(getattr(one, name) for one in self.usage.values()) for name in Usage.model_fields})

    @property
    def fake(self) -> bool:
        return any(seat.fake for seat in (*self.students, self.arbiter))

    @property
    def present(self) -> list[Student]:
        return [student for student in self.students if student.opening]

    @property
    def reduced(self) -> bool:
        return len(self.present) < len(self.students)

    def disagreement(self, stage: str, seat: int | None = None) -> float | None:
        """The mean over the pairs that were read, from 0 for one conclusion to 1."""
        read = [c.disagreement for c in self.comparisons if c.stage == stage and seat in (None, *c.seats)]
        values = [value for value in read if value is not None]
        return sum(values) / len(values) if values else None

    def multiples(self) -> dict[str, float | None]:
        """The whole deliberation against the baseline, wherever the baseline is more than nothing."""
        bill, one = self.bill, self.baseline or Baseline(model="")
        pairs = {
            "cost": (bill.cost, one.cost_est),
            "tokens": (bill.tokens_in + bill.tokens_out, one.tokens_in + one.tokens_out),
            "seconds": (bill.seconds, one.seconds),
        }
        return {name: whole / single if single else None for name, (whole, single) in pairs.items()}

    def health(self) -> dict[str, Any]:
        bill, revised = self.bill, [student.diff for student in self.students if student.diff]
        moved = sum(diff.position_changed for diff in revised)
        return {
            "positions_changed": moved,
            "position_change_rate": moved / len(self.present) if self.present else None,
            "declarations_at_odds": sum(not diff.declaration_matches_diff for diff in revised),
            "dissent_preserved": bool(self.dissent),
            "compliance_rate": bill.compliance,
            "provider_errors": bill.provider_errors,
            "reduced_council": self.reduced,
            "single_lab": self.single_lab,
            "arbiter_shares_lab": self.arbiter_shares_lab,
            "objections_that_only_agree": sum(objection.only_agrees for objection in self.objections),
            "claims_of_several_sentences": self.long_claims,
            "fields": self.fields,
            "fields_capped": sum(capped.text is not None for capped in self.capped),
            "disagreement": {stage: self.disagreement(stage) for stage in ("opening", "final")},
            "multiples": self.multiples(),
            "models": {name: {**dict(one), "compliance_rate": one.compliance} for name, one in self.usage.items()},
        }
