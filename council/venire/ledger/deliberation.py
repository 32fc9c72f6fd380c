"""A deliberation as its record has it. A live run returns the same thing, built from the same events."""

from collections.abc import Sequence
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from venire.ledger.events import CALLS, READS, Event, digest
from venire.ledger.parts import Absent, Baseline, Capped, Convening, Dissent, Endpoint, Flag, Sitter, Student, Usage
from venire_serving.contract import PASSING

POSED = (
    "rounds", "arbiter", "single_lab", "chairs_own", "held_back", "rerun_of", "rerun_differs", "convening", "budget",
    "unpriced_seats", "local_only",
)  # fmt: skip
Seated = TypeVar("Seated", bound=Student)


def by_seat(students: Sequence[Seated], seat: object) -> Seated:
    return {student.seat: student for student in students}[int(str(seat).removeprefix("student:"))]


class Deliberation(BaseModel):
    """What every protocol records. One that records more has a subclass, which absorbs its own events."""

    id: str
    protocol: str
    rounds: list[str] = []  # their titles
    question: str
    documents: list[str] = []  # their names
    subject: str = ""  # a digest of the question and the documents' texts
    students: Sequence[Student]  # the members
    arbiter: Sitter | None = None  # the chair
    single_lab: bool = False
    chairs_own: list[int] = []  # the members that are the chair's model
    held_back: list[str] = []  # the members that are for escalation only, and did not sit
    local_only: bool = False
    rerun_of: str | None = None
    rerun_differs: list[str] = []  # what is not as it was in that run
    convening: Convening | None = None
    answer: str | None = None
    confidence_note: str | None = None
    dissent: list[Dissent] = []
    absences: list[Absent] = []
    flags: list[Flag] = []
    capped: list[Capped] = []
    fields: int = 0  # the strings that seats wrote, of which `capped` are some
    usage: dict[str, Usage] = {}  # by model
    endpoints: list[Endpoint] = []  # the seats that received anything, with the outside ones first
    budget: float | None = None
    baseline: Baseline | None = None
    unpriced_seats: list[str] = []
    seconds: float = 0
    failed_reason: str | None = None
    complete: bool = False  # the record reaches its closing event
    chained: bool = False  # every line's hash was checked
    ledger: str = ""

    @classmethod
    def posed(cls, event: Event) -> Self:
        given = event.payload
        texts = [one.get("text") or one.get("sha256") for one in given.get("documents", ())]
        return cls(
            id=event.session_id, protocol=given.get("protocol", "quorum"), question=given["task"],
            students=given["students"], documents=[document["name"] for document in given.get("documents", ())],
            subject=digest(repr((given["task"], texts))), **{name: given[name] for name in POSED if name in given},
        )  # fmt: skip

    @property
    def bill(self) -> Usage:
        return Usage(**{name: sum(getattr(one, name) for one in self.usage.values()) for name in Usage.model_fields})

    @property
    def sitters(self) -> list[Sitter]:
        return [*self.students, *filter(None, [self.arbiter])]

    @property
    def fake(self) -> bool:
        return any(seat.fake for seat in self.sitters)

    @property
    def present(self) -> list[Student]:
        return [student for student in self.students if student.first_text is not None]

    @property
    def reduced(self) -> bool:
        return len(self.present) < len(self.students)

    @property
    def mendable(self) -> bool:
        """Whether asking again could give more."""
        return not self.complete or self.answer is None or any(one.reason in PASSING for one in self.absences)

    @property
    def arbiter_shares_lab(self) -> bool:
        labs = {student.lab or student.provider for student in self.students}
        return self.arbiter is not None and (self.arbiter.lab or self.arbiter.provider) in labs

    def multiples(self) -> dict[str, float | None]:
        """The whole deliberation against the baseline, wherever both are known and it is more than nothing."""
        bill, one = self.bill, self.baseline or Baseline(model="")
        pairs = {
            "cost": (bill.cost, 0 if self.usage.keys() & set(self.unpriced_seats) else one.cost_est),
            "tokens": (bill.tokens_in + bill.tokens_out, one.tokens_in + one.tokens_out),
            "seconds": (bill.seconds, one.seconds),
        }
        return {name: whole / single if single else None for name, (whole, single) in pairs.items()}

    def counts(self) -> dict[str, Any]:
        """What the protocol adds to a summary."""
        return {}

    def health(self) -> dict[str, Any]:
        bill = self.bill
        return {
            "dissent_preserved": bool(self.dissent),
            "compliance_rate": bill.compliance,
            "provider_errors": bill.provider_errors,
            "reduced_council": self.reduced,
            "single_lab": self.single_lab,
            "arbiter_shares_lab": self.arbiter_shares_lab,
            "fields": self.fields,
            "fields_capped": sum(capped.text is not None for capped in self.capped),
            "multiples": self.multiples(),
            "models": {
                name: {**dict(one), "compliance_rate": one.compliance, **({"cost": None} if unpriced else {})}
                for name, one in self.usage.items()
                for unpriced in [name in self.unpriced_seats]
            },
        }

    def model_of(self, event: Event) -> str:
        if event.actor.startswith("student:"):
            return by_seat(self.students, event.actor).model_id
        if event.actor == "arbiter" and self.arbiter:
            return self.arbiter.model_id
        return str(event.payload.get("model_id", event.actor))

    def absorb(self, event: Event) -> None:
        """Is given every event, in order. It raises `LookupError` or `ValueError` for one that makes no sense."""
        given = event.payload
        where: dict[str, Any] = {"round": event.round, "actor": event.actor}
        self._charge(event)
        self.fields += int(given.get("fields", 0))
        self.capped += [Capped(**where, **one) for one in given.get("capped", ())]
        match event.event_type:
            case "verdict_delivered":
                verdict = given["verdict"]
                self.answer, self.confidence_note = verdict["final_answer"], verdict.get("confidence_note")
                if event.round == 1 and event.actor.startswith("student:"):
                    by_seat(self.students, event.actor).first_text = self.answer
            case "minority_recorded":
                self.dissent.append(Dissent(**given))
            case "injection_flagged":
                self.flags.append(Flag(**{**given, **where}))
            case "student_absent" | "arbiter_absent":
                why = {name: given.get(name, "") for name in ("reason", "detail")}
                self.absences.append(Absent(**where, model_id=self.model_of(event), **why))
            case "session_closed":
                self._closed(given)

    def _charge(self, event: Event) -> None:
        """Venire bills a call on an event of its own, and Quorum on the first event that the call led to."""
        kind, given = event.event_type, event.payload
        if not (kind in CALLS + READS or event.tokens_in or event.cost_est):
            return
        usage = self.usage.setdefault(model := self.model_of(event), Usage())
        usage.calls += kind not in (*READS, "probe_result")
        usage.invalid_calls += kind in ("attempt_discarded", "student_absent", "arbiter_absent")
        usage.provider_errors += kind == "call_failed"
        usage.reads += int(given.get("reads", 0))
        usage.tokens_in += event.tokens_in
        usage.tokens_out += event.tokens_out
        usage.seconds += float(given.get("seconds", 0))
        usage.cost += event.cost_est
        self._note_sent(model, int(given.get("sent", given.get("reads", kind not in READS))))

    def _note_sent(self, seat: str, calls: int) -> None:
        """It stands where the closing event has no count of its own."""
        if not calls:
            return
        if (known := next((one for one in self.endpoints if one.seat == seat), None)) is None:
            sitter = next((one for one in self.sitters if one.model_id == seat), Sitter(model_id=seat))
            known = Endpoint(seat=seat, endpoint=sitter.endpoint or sitter.url, outside=sitter.outside, calls=0)
            self.endpoints = sorted([*self.endpoints, known], key=lambda one: (not one.outside, one.seat))
        known.calls += calls

    def _closed(self, given: dict[str, Any]) -> None:
        self.complete, self.failed_reason = True, given.get("failed_reason")
        self.unpriced_seats = given.get("unpriced_seats", self.unpriced_seats)
        self.endpoints = [Endpoint(**one) for one in given.get("endpoints", ())] or self.endpoints
        baseline = {key.removeprefix("baseline_"): value for key, value in given.items() if key.startswith("baseline_")}
        self.baseline = Baseline(**baseline) if baseline.get("model") else None
