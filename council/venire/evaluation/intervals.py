"""A mean with its 95% interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, stdev


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float
    count: int


def estimate(values: Sequence[float], least: float = 0.0) -> Estimate | None:
    """Student's interval for independent values from `least` to 1, or None if there are none.

    One value is added at each end of that range, or a few rows that happen to agree would give an interval of no width.
    """
    from scipy.special import stdtrit  # scipy.stats is slow to import

    if not values:
        return None
    padded, mean = [*values, least, 1.0], fmean(values)
    centre, half = fmean(padded), float(stdtrit(len(padded) - 1, 0.975)) * stdev(padded) / sqrt(len(padded))
    return Estimate(mean, max(least, centre - half), min(1.0, centre + half), len(values))
