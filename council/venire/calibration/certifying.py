"""Certifies thresholds by fixed-sequence testing.

The weights, the order, the sets of thresholds and the sequence in which to test them all come from the fitted rows.
Each set is then tested on the other rows, as a whole cascade, with an exact binomial test, until one fails. A set whose
risk is too high is passed only if the first such set in the sequence is, and that has a chance of `doubt` at most.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrik, betainc, ndtri

from venire.calibration.cascade import Flags
from venire.calibration.thresholds import Outcome, Trial
from venire.jury.pool import Floats, Indexes

POWER = 0.8  # the chance of a certificate with which the labels needed are counted
ROOM = 1.8  # times the rows that would do with no error; one error takes 1.6 times
SPREAD = np.linspace(0.8, 1.2, 9)
MOST_WORTH_LABELLING = 100_000


class Passed(NamedTuple):
    thresholds: Floats
    decided: int
    wrong: int


@dataclass(frozen=True)
class Bound:
    risk: float
    doubt: float  # one less the confidence
    bounded: Flags  # the options whose verdicts count

    @property
    def fewest_rows(self) -> int:
        """That must be decided, if none of them is wrong."""
        return math.ceil(math.log(self.doubt) / math.log1p(-self.risk))


class Ladder:
    def __init__(self, trial: Trial, gold: Indexes, groups: Indexes, bound: Bound) -> None:
        self._trial, self._gold, self._groups, self._bound = trial, gold, groups, bound
        self._widening = trial.widening(bound.bounded)
        self._forecasts = [self._forecast(thresholds) for thresholds in self._widening]

    def last_passed(self) -> Passed | None:
        passed = None
        for thresholds in self._widening[self._start() :] + (
            self._trial.cheapening() if self._bound.bounded.all() else []
        ):
            outcome = self._trial.run(thresholds)
            counted = self._counted(outcome) & ~self._trial.fitted
            wrong = (outcome.answer != self._gold)[counted]
            if p_value(wrong, self._groups[counted], self._bound.risk) > self._bound.doubt:
                break
            passed = Passed(thresholds, len(wrong), int(wrong.sum()))
        return passed

    def rows_needed(self) -> int | None:
        """An estimate of how many certifying rows it would take. None if even the surest verdicts err too often."""
        risk, doubt, counts = self._bound.risk, self._bound.doubt, []
        for coverage, error in self._forecasts:
            if coverage and error < risk:
                spread = ndtri(1 - doubt) * math.sqrt(risk * (1 - risk)) + ndtri(POWER) * math.sqrt(error * (1 - error))
                counts.append(math.ceil(max((spread / (risk - error)) ** 2, self._bound.fewest_rows) / coverage))
        return min((count for count in counts if count <= MOST_WORTH_LABELLING), default=None)

    def _start(self) -> int:
        """The strictest thresholds that could survive an error, and are about as likely to pass as any."""
        rows = np.array([coverage for coverage, _ in self._forecasts]) * (~self._trial.fitted).sum()
        powers = np.array([self._power(count, error) for count, (_, error) in zip(rows, self._forecasts, strict=True)])
        powers[rows < min(ROOM * self._bound.fewest_rows, rows.max())] = -1
        return int((powers >= 0.8 * powers.max()).argmax())

    def _counted(self, outcome: Outcome) -> Flags:
        counted: Flags = outcome.decided & self._bound.bounded[outcome.answer]
        return counted

    def _forecast(self, thresholds: Floats) -> tuple[float, float]:
        """Coverage and error on the fitted rows. Their few errors are smoothed by the cascade's own odds."""
        outcome, used = self._trial.run(thresholds), self._trial.as_used().run(thresholds)
        counted = self._counted(outcome) & self._trial.fitted
        decided = min(counted.sum(), (self._counted(used) & self._trial.fitted).sum())
        odds = self._trial.shares[-1, np.arange(len(counted)), outcome.answer]
        errors = ((outcome.answer != self._gold) + 1 - odds)[counted] / 2
        return decided / self._trial.fitted.sum(), errors.mean() if len(errors) else 1

    def _power(self, count: float, error: float) -> float:
        """The chance of a pass, smoothed over the numbers of rows that may turn out to be decided."""
        rows = (count * SPREAD).round().astype(int)
        allowed = np.nan_to_num(np.floor(bdtrik(self._bound.doubt, rows, self._bound.risk)))
        chances = np.where(rows >= self._bound.fewest_rows, bdtr(allowed, rows, error), 0)
        return float(chances.mean())


def p_value(wrong: Flags, groups: Indexes, risk: float) -> float:
    """The chance of so few errors if the true rate were `risk`.

    Rows of one group may err together, so all counts are divided by the design effect. It is estimated as though one
    more group had been wrong throughout. Where each row is its own group it is 1, and the test is exact.
    """
    if wrong.all():
        return 1.0
    rate, sizes = wrong.mean(), np.bincount(groups)
    scatter = ((np.bincount(groups, wrong) - rate * sizes) ** 2).sum()
    effect = max((scatter + (sizes**2).sum() / len(wrong)) / (len(wrong) * rate * (1 - rate) + 1), 1)
    return float(betainc((~wrong).sum() / effect, wrong.sum() / effect + 1, 1 - risk))
