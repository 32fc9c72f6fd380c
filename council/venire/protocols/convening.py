"""Whether a question is worth a council. It must be a judgement call, and a weighty one; in doubt it is not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mean

from venire.errors import InputError, SetupError
from venire.ledger.parts import Convening
from venire.prompts.convening import JUDGEMENT, WEIGHT, Signal
from venire.protocols import yardstick
from venire.protocols.clerk import Clerk, Turn
from venire.protocols.panel import Panel
from venire_serving.contract import Absence, Reading

JUDGEMENT_TYPES = ("architecture", "planning", "policy", "pricing", "reasoning", "risk", "strategy")
LEAST_COMPLEXITY = 0.6


class _UnreadError(Exception):
    """The message says why a signal has no value."""


@dataclass(frozen=True)
class Triage:
    """What the caller knows of its questions. That stands, and only the rest is read."""

    task_type: str | None = None
    complexity: float | None = None
    _midpoints: yardstick.Midpoints = field(default_factory=yardstick.Midpoints, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.complexity is not None and not 0 <= self.complexity <= 1:
            raise InputError(f"A complexity is from 0 to 1, which {self.complexity} is not.")

    def reader(self, panel: Panel) -> Turn | None:
        """A seat that is inside, so that deciding not to ask an outside seat sends it nothing."""
        if self._refusal() or None not in (self.task_type, self.complexity):
            return None
        inside = (one for one in (panel.reader, panel.arbiter, *panel.students.values()) if one and not one.outside)
        return next((Turn(0, "reader", juror) for juror in inside), None)

    async def decide(self, question: str, clerk: Clerk, reader: Turn | None) -> Convening:
        found = Convening(task_type=self.task_type, complexity=self.complexity, reader=reader and reader.juror.name)
        try:
            refusal = self._refusal() or await self._read(found, question, clerk, reader)
        except _UnreadError as why:
            refusal = str(why)
        reason = refusal or f"it is a judgement call with a complexity of {found.complexity:.2f}"
        return found.model_copy(update={"convene": not refusal, "reason": reason})

    def _refusal(self) -> str | None:
        if self.task_type is not None and self.task_type.strip().casefold() not in JUDGEMENT_TYPES:
            return f"the task type {self.task_type!r} is not a judgement call ({', '.join(JUDGEMENT_TYPES)})"
        return _too_simple(self.complexity)

    async def _read(self, found: Convening, question: str, clerk: Clerk, reader: Turn | None) -> str | None:
        if self.task_type is None:
            found.judgement = await self._measure(JUDGEMENT, question, clerk, reader)
            if found.judgement <= 0.5:
                return "it does not read as a judgement call"
        if self.complexity is None:
            found.complexity = await self._measure(WEIGHT, question, clerk, reader)
        return _too_simple(found.complexity)

    async def _measure(self, signal: Signal, question: str, clerk: Clerk, reader: Turn | None) -> float:
        if reader is None:
            raise _UnreadError("no seat that is inside could read the question, and it was not classified")

        async def controls() -> yardstick.Controls:
            odds = await _odds(signal, [*signal.low, *signal.high], clerk, reader)
            return odds[: len(signal.low)], odds[len(signal.low) :]

        if (midpoint := await self._midpoints.of(signal, controls)) is None:
            raise _UnreadError(f"{reader.juror.name} cannot tell the control questions apart")
        return yardstick.share((await _odds(signal, [question], clerk, reader))[0], midpoint)


def _too_simple(complexity: float | None) -> str | None:
    simple = complexity is not None and complexity < LEAST_COMPLEXITY
    return f"its complexity of {complexity:.2f} is under {LEAST_COMPLEXITY}" if simple else None


async def _odds(signal: Signal, questions: Sequence[str], clerk: Clerk, reader: Turn) -> list[float]:
    try:
        outcomes = await clerk.read(reader, [probe.read(one) for one in questions for probe in signal.probes])
    except SetupError as error:
        raise _UnreadError(f"{reader.juror.name} has stopped answering") from error
    if absence := next((one for one in outcomes if isinstance(one, Absence)), None):
        raise _UnreadError(f"{reader.juror.name} could not read the question ({absence.kind}: {absence.detail})")
    odds, size = [yardstick.log_odds(one) for one in outcomes if isinstance(one, Reading)], len(signal.probes)
    return [mean(odds[at : at + size]) for at in range(0, len(odds), size)]
