"""The time of a gate's decisions, and the part of it that is the gate's own: that in which no seat is reading."""

import platform
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from venire import Gate, SetupError
from venire_kernels.processor import usable_cores

FORMAT = 1
FIRST_FIGURE = 500


class Timing(NamedTuple):
    whole: float
    own: float
    votes: int
    ledger: str


class Waiting:
    """The seconds during which any seat was reading."""

    def __init__(self) -> None:
        self.seconds, self._calls = 0.0, 0

    def timed(self, read: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        async def timed_read(reads: Any) -> Any:
            self.seconds -= 0 if self._calls else time.perf_counter()
            self._calls += 1
            try:
                return await read(reads)
            finally:
                self._calls -= 1
                self.seconds += 0 if self._calls else time.perf_counter()

        return timed_read


def measure(gate: Gate, decisions: int, notify: Callable[[str], None]) -> dict[str, Any]:
    """The first decision, which loads the models, is timed apart. The ledgers are written, and then deleted."""
    waiting, timings = Waiting(), list[Timing]()
    for juror in gate.jurors:
        vars(juror.seat)["read"] = waiting.timed(juror.seat.read)
    notify(f"Timing {decisions:,} decisions")
    try:
        timings.extend(_timed(gate, waiting, FIRST_FIGURE + number) for number in range(1 + decisions))
    finally:
        for timing in timings:
            Path(timing.ledger).unlink(missing_ok=True)
    return {"format": "venire.bench.gate", "version": FORMAT, **_settings(gate), **_figures(*timings)}


def _timed(gate: Gate, waiting: Waiting, figure: int) -> Timing:
    """Every other claim is false."""
    claim, state = (f"The backup has {files} files." for files in (figure, figure - 7 * (figure % 2)))
    started, waiting.seconds = time.perf_counter(), 0
    decision = gate.decide(claim=claim, state=state, action="delete_originals")
    whole = time.perf_counter() - started
    if decision.outcome in ("failed", "timeout"):
        raise SetupError(f"A decision failed, so nothing can be timed: {decision.root_cause}")
    return Timing(whole, whole - waiting.seconds, len(decision.votes), decision.ledger)


def _settings(gate: Gate) -> dict[str, Any]:
    return {
        "seats": list(dict.fromkeys(juror.config.id for juror in gate.jurors)),
        "precision": sorted({juror.facts.precision for juror in gate.jurors if juror.facts.precision}),
        "machine": {"architecture": platform.machine(), "cores": usable_cores()},
    }


def _figures(first: Timing, *rest: Timing) -> dict[str, Any]:
    whole, own, votes, _ = zip(*rest, strict=True)
    return {
        "decisions": len(rest),
        "first_seconds": first.whole,
        "jurors_asked": sum(votes) / len(rest),
        "milliseconds": {"whole": _percentiles(whole), "own": _percentiles(own)},
    }


def _percentiles(seconds: Sequence[float]) -> dict[str, float]:
    return {f"p{share}": 1000 * float(np.percentile(seconds, share)) for share in (50, 95)}
