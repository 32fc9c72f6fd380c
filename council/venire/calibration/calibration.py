"""A calibration as it is stored: a cascade for each question, bound to the votes that it was learned from."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from venire.calibration.binding import Binding
from venire.calibration.cascade import Cascade, Many, Part, Share
from venire.errors import InputError
from venire.jury.tally import Line
from venire.jury.verdict import Verdict
from venire.tables.reading import read_json
from venire.tables.writing import replacing

FORMAT = 1


class Terms(Part):
    """What it takes to ask a seat. Costs are for one vote, and None where they are not known."""

    name: str
    outside: bool = False
    escalation_only: bool = False
    cost: float | None = None  # as configured
    seconds: float | None = None
    usd: float | None = None


class Bill(Part):
    """For one verdict."""

    votes: float
    seconds: float | None
    usd: float | None


class SeatFindings(Part):
    name: str
    accuracy: Share | None  # of its votes
    votes: int
    asked: Share  # of the rows, by the cascade
    pull: float  # the log-odds that its vote adds on average, when every seat is asked
    earns_place: bool  # it adds something to the seats that are asked before it


class Findings(Part):
    labels: int
    coverage: Share
    accuracy: Share | None  # of the decided
    jury_accuracy: Share  # with no bound, so that every row is decided
    majority_accuracy: Share
    best_seat: str
    best_seat_accuracy: Share  # an absence counts as a miss, as it does for the jury
    effective_votes: float
    cost: Bill
    all_seats_cost: Bill
    curve: Many[tuple[Share, Share]] = Field(max_length=1000)  # coverage and error
    seats: Many[SeatFindings] = Field(min_length=1, max_length=1000)


class Lesson(Part):
    question: str
    labels: int
    cascade: Cascade
    findings: Findings | None  # None with too few labels


class Calibration(Part):
    """Whom to ask, whom to trust and when to stop. `venire.calibrate` makes one."""

    format: Literal["venire.calibration"] = "venire.calibration"
    version: Literal[1] = 1
    binding: Binding | None  # None if the votes had no manifest
    lessons: Many[Lesson] = Field(min_length=1)
    notes: Many[str] = []
    fake: bool = False
    egress: Many[Line] = []  # what was sent to whom for the votes
    collected: Many[Line] = []  # and for those that labelled rows lacked
    reads: int = 0  # made to collect them
    cost: float | None = 0  # None if an outside seat has no price

    @model_validator(mode="after")
    def _fits_its_binding(self) -> Self:
        if binding := self.binding:
            later = {seat.name: seat.escalation_only for seat in binding.seats}
            for cascade in (lesson.cascade for lesson in self.lessons):
                order = [seat for wave in cascade.waves for seat in wave]
                if sorted(cascade.options) != binding.options or set(order) - set(later):
                    raise ValueError("a cascade has other options or seats than the binding")
                marks = [step.escalation for step in cascade.steps for _ in step.seats]
                if not marks == sorted(marks) == [later[seat] for seat in order] or any(marks[:1]):
                    raise ValueError("a cascade asks a seat that is for escalation only before the others")
            if sorted(lesson.question for lesson in self.lessons) != sorted(binding.prompts):
                raise ValueError("its questions are not those of the binding")
        return self

    @classmethod
    def load(cls, given: "CalibrationLike") -> "Calibration":
        if isinstance(given, Calibration):
            return given
        source, data = ("The calibration", given) if isinstance(given, Mapping) else (given, read_json(Path(given)))
        if not isinstance(data, Mapping) or data.get("format") != "venire.calibration":
            raise InputError(f"{source} is not a calibration; `venire calibrate` makes one.")
        if data.get("version") != FORMAT:
            raise InputError(f"{source} is not of format version {FORMAT}; upgrade Venire, or calibrate again.")
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place, cause = ".".join(map(str, first["loc"])) or "its top", first["msg"].removeprefix("Value error, ")
            raise InputError(f"{source} is damaged at {place}: {cause}; calibrate again.") from None

    def save(self, path: Path | str) -> None:
        with replacing(Path(path)) as file:
            file.write(f"{self.model_dump_json(indent=1)}\n".encode())

    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def certified(self) -> bool | None:
        """Whether every question has its certificate, or None if no risk was asked for."""
        certificates = [lesson.cascade.certificate for lesson in self.lessons if lesson.cascade.certificate]
        return all(certificate.holds for certificate in certificates) if certificates else None

    def bound(self) -> Binding:
        if self.binding is None:
            raise InputError(
                "This calibration was learned from votes with no manifest, so nothing says which prompts and models "
                "it is for; it serves only recount."
            )
        return self.binding

    def cascades(self, manifest: Mapping[str, Any]) -> dict[str, Cascade]:
        """By question, for the jury that this manifest describes, and in its names for the seats."""
        names = self.bound().match(Binding.of(manifest))
        return {lesson.question: _renamed(lesson.cascade, names) for lesson in self.lessons}


CalibrationLike = Calibration | Mapping[str, Any] | Path | str


def judge(cascade: Cascade, verdicts: Sequence[Verdict]) -> str | None:
    """Concludes verdicts from their votes. One that lacks a needed vote abstains. Returns that seat."""
    missed = None
    for at, wave in enumerate(cascade.waves):
        ready = []
        for verdict in verdicts:
            if lacking := [seat for seat in wave if seat not in verdict.votes]:
                verdict.leave(f"the calibration needs a vote of {lacking[0]}, which was not asked")
                missed = lacking[0]
            else:
                ready.append(verdict)
        verdicts = [ready[place] for place in cascade.settle(at, ready)]
    return missed


def _renamed(cascade: Cascade, names: Mapping[str, str]) -> Cascade:
    def keyed(values: Mapping[str, Any]) -> dict[str, Any]:
        return {names.get(seat, seat): value for seat, value in values.items()}

    steps = [
        step.model_copy(update={"seats": [names[seat] for seat in step.seats], "weights": keyed(step.weights)})
        for step in cascade.steps
    ]
    return cascade.model_copy(update={"steps": steps, "absences": keyed(cascade.absences)})
