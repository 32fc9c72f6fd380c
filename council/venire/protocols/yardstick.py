"""Many small models give one answer whatever they are asked, so a reader is first tried on cases that are known."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Hashable, Sequence
from statistics import mean

from venire_serving.contract import Reading

LEAST_GAP = 0.5  # in log-odds, between a control that should read high and its partner that should read low
Controls = tuple[Sequence[float], Sequence[float]]  # the log-odds of those that should read low, and of their partners


class Midpoints:
    """A reader's log-odds halfway between its controls. They are read once, for all the questions of a hearing."""

    def __init__(self) -> None:
        self._known: dict[Hashable, float | None] = {}
        self._trying = asyncio.Lock()

    async def of(self, key: Hashable, read: Callable[[], Awaitable[Controls | None]]) -> float | None:
        """None if the reader cannot tell a pair apart, or if they could not be read, which is tried again."""
        async with self._trying:
            if key not in self._known and (controls := await read()):
                low, high = controls
                told_apart = min(b - a for a, b in zip(low, high, strict=True)) >= LEAST_GAP
                self._known[key] = mean([*low, *high]) if told_apart else None
        return self._known.get(key)


def log_odds(reading: Reading) -> float:
    """Of the first option against the rest."""
    first = reading.probabilities[0]
    return math.log(max(first, 1e-4) / max(1 - first, 1e-4))


def share(odds: float, midpoint: float) -> float:
    """From 0 to 1, with a half at the midpoint."""
    return round(1 / (1 + math.exp(midpoint - odds)), 4)
