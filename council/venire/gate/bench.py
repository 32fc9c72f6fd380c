"""A gate's jurors and settings. Seats open when they are first needed, and stay open on that event loop."""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field, StrictInt

from venire.calibration.calibration import Calibration
from venire.config import CouncilConfig, SeatConfig, Strict
from venire.dispatch import MOST_SEATS, Juror, seat_all
from venire.errors import SetupError
from venire.gate.counting import AheadByK, Certified, Rule, bound_on_passes
from venire.jury.charge import entry
from venire.jury.voter import Leans
from venire.prompts import gate as prompts
from venire.protocols.panel import Panel, lab, model_of


class Settings(Strict):
    k: StrictInt = Field(3, ge=1)
    max_jurors: StrictInt = Field(9, ge=1, le=MOST_SEATS // 2)
    lenses: tuple[str, ...] = Field(prompts.LENSES, min_length=1)
    timeout: float = Field(180, gt=0, allow_inf_nan=False)
    budget: float | None = Field(None, ge=0, allow_inf_nan=False)
    reason: bool = False
    explain: bool = True
    screen: bool = True


@dataclass(frozen=True)
class Sitter:
    number: int
    juror: Juror
    family: str

    @property
    def local(self) -> bool:
        return self.juror.config.provider == "local"


class Bench:
    def __init__(
        self, council: CouncilConfig, seats: Sequence[SeatConfig], settings: Settings, calibration: Calibration | None
    ) -> None:
        self.settings, self.calibration = settings, calibration
        self.budget = council.budget.max_usd if settings.budget is None else settings.budget
        self.sitters = _sitters(council, seats, settings)
        self.leans: Leans = {}
        self._openings: dict[Juror, asyncio.Future[Any]] = {}
        self._loading = asyncio.Lock()
        if calibration:
            calibration.bound().check_charge(calibration.bound().of(self.manifest()))
        self.certificate = bound_on_passes(calibration.lessons[0].cascade) if calibration else None
        self.calibration_digest = calibration.digest() if calibration else None

    @property
    def jurors(self) -> list[Juror]:
        return [sitter.juror for sitter in self.sitters.values()]

    @cached_property
    def roll(self) -> dict[str, Any]:
        return Panel(dict(enumerate(self.jurors, 1)), None).roll()

    def manifest(self) -> dict[str, Any]:
        """What a calibration is bound to."""
        return {
            "questions": [prompts.QUESTION], "prompts": [prompts.PROMPT.fingerprint()], "reason": self.settings.reason,
            "form": {"kind": prompts.FORM.kind, "options": list(prompts.FORM.options)},
            "seats": list(map(entry, self.jurors)),
        }  # fmt: skip

    async def rule(self) -> Rule:
        families = {name: sitter.family for name, sitter in self.sitters.items()}
        if not self.calibration:
            return AheadByK(families, self.settings.k)
        for juror in self.jurors:
            await self.open(juror)
        return Certified(families, self.calibration.cascades(self.manifest())[prompts.QUESTION])

    async def load(self) -> None:
        """Opens the local seats one by one, so that a model's lenses find its weights loaded."""
        async with self._loading:
            for sitter in self.sitters.values():
                if sitter.local:
                    with suppress(SetupError):  # it is raised again when the juror is asked
                        await self.open(sitter.juror)

    async def open(self, juror: Juror) -> None:
        """An opening outlasts a decision that runs out of time, and one that failed is tried again."""
        if juror not in self._openings:
            self._openings[juror] = asyncio.ensure_future(juror.__aenter__())
            self._openings[juror].add_done_callback(lambda opening: self._opened(juror, opening))
        await asyncio.shield(self._openings[juror])

    async def close(self) -> None:
        openings, self._openings = self._openings, {}
        for opening in openings.values():
            opening.cancel()
        for opened in await asyncio.gather(*openings.values(), return_exceptions=True):
            if isinstance(opened, Juror):
                await opened.__aexit__()

    def _opened(self, juror: Juror, opening: asyncio.Future[Any]) -> None:
        vars(self).pop("roll", None)
        if (opening.cancelled() or opening.exception()) and self._openings.get(juror) is opening:
            del self._openings[juror]


def _sitters(council: CouncilConfig, seats: Sequence[SeatConfig], settings: Settings) -> dict[str, Sitter]:
    """Lens by lens, with the families taking turns. A model reads under a lens once, wherever it is served."""
    lenses = settings.lenses[: math.ceil(settings.max_jurors / len(set(map(model_of, seats))))]
    jurors = seat_all([_under(seat, lens, at) for at, lens in enumerate(lenses, 1) for seat in seats], council.egress)
    turns, places = Counter[tuple[int, str]](), dict[tuple[str, str], tuple[tuple[int, ...], Juror, str]]()
    for at, juror in enumerate(jurors):
        turns[turn := (at // len(seats), family := lab(juror, jurors[: len(seats)]))] += 1
        voice = model_of(juror.config), " ".join(prompts.asking(prompts.QUESTION, juror.config.lens).split())
        places.setdefault(voice, ((juror.config.escalation_only, turn[0], turns[turn], at), juror, family))
    ordered = sorted(places.values(), key=lambda place: place[0])
    chosen = ordered[: settings.max_jurors]
    others = [place for place in ordered if place[2] != ordered[0][2]]
    if others and len(chosen) > 1 and others[0] not in chosen:  # or a pass would rest on one family
        chosen[-1] = others[0]
    if len(chosen) < (least := max(settings.k, 1 + bool(others))):
        raise SetupError(
            f"A pass takes {least} jurors, and this gate has {len(chosen)}; add seats or lenses, or raise max_jurors. "
            "A model counts once under each lens."
        )
    return {juror.name: Sitter(number, juror, family) for number, (_, juror, family) in enumerate(chosen, 1)}


def _under(seat: SeatConfig, lens: str, number: int) -> SeatConfig:
    both = " ".join(filter(None, [seat.lens, lens]))
    return seat.model_copy(update={"lens": both, "name": seat.name and f"{seat.name}#{number}"})
