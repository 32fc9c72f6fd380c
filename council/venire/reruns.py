"""What a ledger gives to a run that repeats it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from venire.config import CouncilConfig, SeatConfig, parse
from venire.errors import InputError
from venire.ledger import reading
from venire.ledger.events import Event
from venire.prompts.frame import Document
from venire.protocols.catalogue import PROTOCOLS
from venire.protocols.panel import SETTINGS
from venire.protocols.single import Single


class Original(NamedTuple):
    posed: Event
    options: dict[str, Any]  # for `Council.ask`
    council: dict[str, Any]

    @classmethod
    def of(cls, ledger: Path | str) -> "Original":
        event = reading.read(path := reading.find(ledger)).events[0]
        given = event.payload
        if (protocol := given.get("protocol", "quorum")) not in (*PROTOCOLS, Single.name):
            raise InputError(f"{path} is the record of {protocol!r}, which `ask` cannot repeat.")
        try:
            options = {
                "protocol": protocol, "seed": int(given["seed"]),
                "context": [Document(one["name"], one["text"]) for one in given["documents"]],
                "schema": given["schema"] and json.loads(given["schema"]),
            }  # fmt: skip
            return cls(event, options, _council(given))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path} does not hold all that is needed to repeat it.") from error

    def config(self) -> CouncilConfig:
        """The council that sat. A record holds no key, price or egress rule, so it can seat nobody outside."""
        return parse(CouncilConfig, self.council, f"The council of {self.posed.session_id}")

    def fill(self, council: CouncilConfig) -> CouncilConfig:
        """Another council, with the record's rubric if it has none, and its lenses if it has the same members."""
        recorded, members = self.config(), [seat for seat in council.members if not seat.escalation_only]
        filled: dict[str, Any] = {"rubric": council.rubric or recorded.rubric}
        if [seat.id for seat in members] == [seat.id for seat in recorded.members]:
            worn = iter(recorded.members)
            filled["members"] = tuple(
                seat if seat.escalation_only else _as(seat, next(worn)) for seat in council.members
            )
        return council.model_copy(update=filled)


def _as(seat: SeatConfig, recorded: SeatConfig) -> SeatConfig:
    return (
        seat.model_copy(update={"lens": recorded.lens, "name": recorded.name})
        if recorded.lens and not seat.lens
        else seat
    )


def _council(given: dict[str, Any]) -> dict[str, Any]:
    members, skeptic = list(map(_seat, given["students"])), given["skeptic_seat"]
    return {
        "members": members, "chairman": given["arbiter"] and _seat(given["arbiter"]), "reader": given["reader"],
        "skeptic": skeptic and members[skeptic - 1]["name"], "shield": "strict" if given["strict_shield"] else "flag",
        **{name: given[name] for name in ("protocol", "stages", "rubric")},
    }  # fmt: skip


def _seat(described: dict[str, Any]) -> dict[str, Any]:
    kept = {name: described[name] for name in ("id", "url", "lens", "lab", "temperature")}
    settings = {name: value for name, value in described.get("settings", {}).items() if name in SETTINGS}
    precision = described["precision"] if described["provider"] == "local" else None
    return {**kept, **settings, "name": described["model_id"], "precision": precision or "auto"}
