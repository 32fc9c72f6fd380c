"""Fits the seats' weights, and finds the order in which to ask them.

An option's score is a weighted sum of the seats' evidence, plus a bias. That has one weight a seat however many
options there are, and is fitted as a logistic regression on the contrast between the right option and its rivals.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from venire.calibration.cascade import Flags, Step
from venire.jury.pool import Floats, Indexes, logs, softmax

FOLDS = 5
STRENGTHS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # of the labels, against the pull of the weights toward zero
MOST_RIVALS = 8  # for each row; beyond it they are drawn at random, which estimates the same weights
BIAS_FREEDOM = 1.5  # a bias is held back less than a weight
EARNS = 4.0  # the squared t-statistic from which a seat adds something; the best of many seats needs more


class Fit:
    """Evidence is [rows, seats, options]. Only the rows in `fitted` have a part in anything learned here."""

    def __init__(self, evidence: Floats, gold: Indexes, groups: Indexes, fitted: Flags) -> None:
        self._evidence, self._gold, self._fitted = evidence, gold, fitted
        self._folds = np.full(len(gold), -1)
        self._folds[fitted] = np.unique(groups[fitted], return_inverse=True)[1] % FOLDS
        options, rows = evidence.shape[-1], np.flatnonzero(fitted & (gold >= 0))
        rivals = np.random.default_rng(0).random((len(rows), options - 1)).argsort(-1)[:, :MOST_RIVALS] + 1
        self._rows = rows.repeat(rivals.shape[1])
        right, rival = gold[self._rows], (gold[self._rows] + rivals.ravel()) % options
        contrasts = evidence[self._rows, :, right] - evidence[self._rows, :, rival]
        # With this scale a timid seat, a bold one and a hard vote are all held back alike.
        spread = np.sqrt((contrasts**2).sum(0) / np.maximum((contrasts != 0).sum(0), 1))
        self._scales = np.maximum(spread, 1e-3)
        self._contrasts, self._biases = contrasts / self._scales, np.eye(options)[right] - np.eye(options)[rival]
        self._rivals = rivals.shape[1]

    def order(self, tiers: Sequence[Sequence[int]], costs: Floats) -> dict[int, bool]:
        """Tier by tier, the seat that adds most for its cost comes next. The value is whether it adds anything."""
        left = np.column_stack([self._contrasts, np.ones(len(self._rows))])
        left -= self._biases @ np.linalg.lstsq(self._biases, left)[0]
        seats, target, order = left[:, :-1], left[:, -1], dict[int, bool]()
        for tier in tiers:
            for _ in tier:
                sizes = (seats**2).sum(0) + 1
                gains = (target @ seats) ** 2 / sizes
                best = max((at for at in tier if at not in order), key=lambda at: (gains[at] + 1e-9) / costs[at])
                noise = ((target**2).sum() - gains[best] + 1) / len(target)
                order[best] = bool(gains[best] / noise / self._rivals >= EARNS + 2 * np.log(len(costs)))
                left -= np.outer(seats[:, best], seats[:, best] @ left / sizes[best])
        return order

    def strength(self, seats: Sequence[int]) -> float:
        rows = self._fitted & (self._gold >= 0)
        return max(STRENGTHS, key=lambda c: logs(self._out_of_fold(seats, c)[rows, self._gold[rows]]).sum())

    def step(self, seats: dict[int, str], new: list[str], strength: float) -> tuple[Step, Floats]:
        """A step with no thresholds yet, and each row's shares: by weights fitted without it, and by the step's."""
        weights, bias = self._solve(list(seats), strength, np.ones(len(self._rows), bool))
        named = dict(zip(seats.values(), weights.tolist(), strict=True))
        step = Step(seats=new, weights=named, bias=bias.tolist(), thresholds=[0] * len(bias))
        own = step.shares(self._evidence[:, list(seats)])
        return step, np.array([np.where(self._fitted[:, None], self._out_of_fold(list(seats), strength), own), own])

    def _out_of_fold(self, seats: Sequence[int], strength: float) -> Floats:
        scores = np.zeros_like(self._evidence[:, 0])
        for fold in range(FOLDS):
            weights, bias = self._solve(seats, strength, self._folds[self._rows] != fold)
            scores[self._folds == fold] = weights @ self._evidence[self._folds == fold][:, seats] + bias
        return softmax(scores)

    def _solve(self, seats: Sequence[int], strength: float, used: Flags) -> tuple[Floats, Floats]:
        """The first column is the seats' sum, so that weights are drawn toward one another as well as toward zero."""
        contrasts, biases = self._contrasts[used][:, seats], self._biases[used]
        columns = np.column_stack([contrasts.sum(-1) / len(seats) ** 0.5, contrasts, BIAS_FREEDOM * biases])
        shared, own, bias = np.split(_regression(columns, strength / self._rivals), [1, 1 + len(seats)])
        return (shared / len(seats) ** 0.5 + own) / self._scales[seats], BIAS_FREEDOM * bias


def _regression(contrasts: Floats, strength: float) -> Floats:
    """The weights of a ridge logistic regression in which every row is a win."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        margins = contrasts @ weights
        slope = weights - strength * expit(-margins) @ contrasts
        return weights @ weights / 2 - strength * log_expit(margins).sum(), slope

    found: Floats = minimize(loss, np.zeros(contrasts.shape[1]), jac=True, method="L-BFGS-B", tol=1e-7).x
    return found
