"""The part of a manifest that a calibration depends on. The input is not in it: a calibration is for new rows."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, Self

import orjson

from venire.calibration.cascade import Many, Named, Part
from venire.errors import InputError

SAME_WEIGHTS_ANYWHERE = ("local:", "fleet:")


class BoundSeat(Part):
    name: str
    id: str
    url: str | None = None
    lens: str | None = None
    revision: str | None = None
    precision: str | None = None
    escalation_only: bool = False

    @property
    def traits(self) -> dict[str, Any]:
        """A known revision is the same model in this process and on a fleet, under any name."""
        portable = self.revision and self.id.startswith(SAME_WEIGHTS_ANYWHERE)
        return self.model_dump(exclude={"name", "id", "url"} if portable else {"name"})


class Binding(Part):
    kind: str
    options: Many[str]
    prompts: Named[str]  # by question, a digest
    seats: Many[BoundSeat]

    @classmethod
    def of(cls, manifest: Mapping[str, Any]) -> Self:
        prompts = {
            question: hashlib.sha256(orjson.dumps([prompt, bool(manifest.get("reason"))])).hexdigest()
            for question, prompt in zip(manifest["questions"], manifest["prompts"], strict=True)
        }
        seats = [{key: seat[key] for key in BoundSeat.model_fields if key in seat} for seat in manifest["seats"]]
        form = manifest["form"]
        return cls.model_validate(
            {"kind": form["kind"], "options": sorted(form["options"]), "prompts": prompts, "seats": seats}
        )

    def check_charge(self, other: "Binding") -> None:
        """What can be told before any seat is opened."""
        _refuse(self._charge_difference(other))

    def match(self, other: "Binding") -> dict[str, str]:
        """The other's name for each of these seats."""
        _refuse(self.difference(other))
        return {seat.name: nearest.name for seat, nearest in self._paired(other)}

    def difference(self, other: "Binding") -> str | None:
        changed = (_difference(seat, now) for seat, now in self._paired(other) if seat.traits != now.traits)
        return self._charge_difference(other) or next(changed, None)

    def _charge_difference(self, other: "Binding") -> str | None:
        """The other may ask fewer questions."""
        if unknown := [question for question in other.prompts if question not in self.prompts]:
            return f"the question was {next(iter(self.prompts))[:200]!r}, and is now {unknown[0][:200]!r}"
        if (self.kind, self.options) != (other.kind, other.options):
            return f"the answers were {', '.join(self.options)}, and are now {', '.join(other.options)}"
        if any(self.prompts[question] != digest for question, digest in other.prompts.items()):
            return "the prompt has changed, as it does with other instructions, evidence columns or --reason"
        if len(self.seats) != len(other.seats):
            return f"there were {len(self.seats)} seats, such as {self.seats[0].name}, and now are {len(other.seats)}"
        return None

    def _paired(self, other: "Binding") -> Iterator[tuple[BoundSeat, BoundSeat]]:
        free = list(other.seats)
        for seat in self.seats:
            free.sort(key=lambda one: (one.traits != seat.traits, one.name != seat.name, one.id != seat.id))
            yield seat, free.pop(0)


def _difference(seat: BoundSeat, nearest: BoundSeat) -> str:
    if seat.name != nearest.name and seat.id != nearest.id:
        return f"the seat {seat.name} no longer sits"
    trait = next(key for key in (*seat.traits, "id") if getattr(seat, key) != getattr(nearest, key))
    hint = " (--precision sets it)" * (trait == "precision")
    return f"the {trait} of {seat.name} was {getattr(seat, trait)!r}, and is now {getattr(nearest, trait)!r}{hint}"


def _refuse(difference: str | None) -> None:
    if difference:
        raise InputError(f"The calibration is bound to another manifest: {difference}; calibrate again.")
