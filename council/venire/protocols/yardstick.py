"""Many small models give one answer whatever they are asked, so a reader is first tried on cases that are known."""

import math
from collections.abc import Sequence
from statistics import mean

from venire_serving.contract import Reading

LEAST_GAP = 0.5  # in log-odds, between a control that should read high and its partner that should read low


def log_odds(reading: Reading) -> float:
    """Of the first option against the rest."""
    first = reading.probabilities[0]
    return math.log(max(first, 1e-4) / max(1 - first, 1e-4))


def midpoint(low: Sequence[float], high: Sequence[float]) -> float | None:
    """The reader's log-odds halfway between the controls, or None if it cannot tell a pair of them apart."""
    return mean([*low, *high]) if min(b - a for a, b in zip(low, high, strict=True)) >= LEAST_GAP else None


def share(odds: float, midpoint: float) -> float:
    """From 0 to 1, with a half at the midpoint."""
    return round(1 / (1 + math.exp(midpoint - odds)), 4)
