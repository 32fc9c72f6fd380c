"""The thresholds that a cascade could have, and what each set of them does to the labelled rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from venire.calibration.cascade import Flags, stopping
from venire.jury.pool import Floats, Indexes

CAUTIONS = np.linspace(0, 6, 61)
LOSS = 0.002  # the accuracy that stopping early may be expected to cost
COVERAGES = np.linspace(0.1, 0.9, 9)
THRIFTS = (0.75, 0.5, 0.25, 0.0)  # shares of the caution that loses no accuracy


class Outcome(NamedTuple):
    """For each row."""

    step: Indexes  # where it stopped, or the last
    decided: Flags
    answer: Indexes
    confidence: Floats


@dataclass(frozen=True)
class Trial:
    """Each step's view of each labelled row. Thresholds are [steps, options], and come from the fitted rows alone."""

    shares: Floats  # [steps, rows, options], by weights that were fitted without the row
    own_shares: Floats  # by the steps' own weights; they differ on the fitted rows alone
    heard: Flags  # [steps, rows]: some seat has voted, and any certificate covers the absences
    fitted: Flags
    caps: Floats  # [steps]: the highest threshold of each. It keeps the rows that are sure from escalation.
    seats: int

    def run(self, thresholds: Floats) -> Outcome:
        stops = np.array(list(map(stopping, self.shares, self.heard, thresholds)))
        step = np.where(stops.any(0), stops.argmax(0), len(stops) - 1)
        shares = self.shares[step, np.arange(len(step))]
        return Outcome(step, stops.sum(0) > 0, shares.argmax(-1), shares.max(-1))

    def thresholds(self, caution: float, floor: Floats | float = 0) -> Floats:
        """A row stops once its log-odds are past the floor by `caution` times what the later seats usually add."""
        even = np.full(self.shares.shape[-1], 1 / self.shares.shape[-1])
        thresholds = expit(logit(np.maximum(floor, even)) + caution * self._swings[:, None])
        return np.minimum(np.where(thresholds > even + 1e-12, thresholds, 0), self.caps[:, None])

    @cached_property
    def caution(self) -> float:
        """The least with which the answers are, by the last step's own odds, within `LOSS` of its answers.

        The first seats were picked for doing well on these very rows, so the more there were, the higher it starts.
        """
        final = self.shares[-1, self.fitted]
        for caution in (np.sqrt(np.log(self.seats)) + CAUTIONS).tolist():
            answers = self.run(self.thresholds(caution)).answer[self.fitted]
            if (final.max(-1) - final[np.arange(len(final)), answers]).mean() <= LOSS:
                break
        return float(caution)

    def widening(self, bounded: Flags) -> list[Floats]:
        """Thresholds that decide more and more rows as the `bounded` options, and in the end all."""
        sure, levels = (
            final.max(-1)[self.fitted & self.heard[-1] & bounded[final.argmax(-1)]]
            for final in (self.shares[-1], self.own_shares[-1])
        )
        floors = np.zeros(1)
        if len(sure) and len(levels := np.unique(levels.round(9))):
            # Hard votes give few levels of confidence, so each floor goes midway below the level that is nearest to it.
            nearest = np.abs(np.quantile(sure, 1 - COVERAGES)[:, None] - levels).argmin(-1)
            floors = np.unique([0, *np.where(nearest, (levels[nearest] + levels[nearest - 1]) / 2, 0)])
        return [self.thresholds(self.caution, floor * bounded) for floor in floors[::-1]]

    def as_used(self) -> "Trial":
        return replace(self, shares=self.own_shares)

    def cheapening(self) -> list[Floats]:
        """Thresholds that decide all rows with fewer and fewer votes."""
        return [self.thresholds(self.caution * thrift) for thrift in THRIFTS]

    @cached_property
    def _swings(self) -> Floats:
        shares = self.shares[:, self.fitted].clip(1e-9, 1 - 1e-9)
        final = shares[-1, np.arange(shares.shape[1]), shares.argmax(-1)]
        changes = logit(final) - logit(shares.max(-1))  # none on a row that is kept from escalation
        swings: Floats = np.sqrt((changes**2).sum(-1) / np.maximum(np.count_nonzero(changes, axis=-1), 1))
        return swings
