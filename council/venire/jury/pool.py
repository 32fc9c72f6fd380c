"""Pools the seats' probabilities into verdicts. Arrays are [cases, options]."""

import math
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from venire.jury.questions import Answer, Form
from venire.jury.verdict import Verdict

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]

BOUND = 1.5  # the most log-odds that a seat of weight 1 can put between two options
TIE = 1e-6


def logs(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, 1e-30))


def softmax(scores: Floats) -> Floats:
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    normalised: Floats = shares / shares.sum(-1, keepdims=True)
    return normalised


def shares_of(verdicts: Sequence[Verdict], seat: str, options: Sequence[str]) -> tuple[Indexes, Floats]:
    """The rows on which the seat voted, and its probabilities on those."""
    votes = [verdict.votes.get(seat) for verdict in verdicts]
    shares = np.fromiter(chain.from_iterable(map(itemgetter(*options), filter(None, votes))), float)
    return np.fromiter(votes, bool).nonzero()[0], shares.reshape(-1, len(options))


def quorum(seats: Indexes | int) -> Indexes:
    needed: Indexes = np.maximum((seats + 1) // 2, 1)
    return needed


def borda(form: Form, readings: Floats) -> Floats:
    """Each option's share of the expected wins, from readings [cases, ordered pairs, 2].

    Averaging the log-odds of both orders cancels a lean toward either position.
    """
    count, (first, second) = len(form.options), np.array(form.pairs).T
    odds = np.zeros((len(readings), count, count))
    odds[:, first, second] = logs(readings[..., 0]) - logs(readings[..., 1])
    wins = 1 / (1 + np.exp((odds.transpose(0, 2, 1) - odds) / 2))
    shares: Floats = (wins.sum(-1) - 0.5) / math.comb(count, 2)
    return shares


class Pool:
    """Options are pooled as bounded log-odds; scores and rankings as a weighted mean."""

    def __init__(self, form: Form, seats: Indexes) -> None:
        """`seats` is how many may vote on each case."""
        cases = len(seats)
        self._form = form
        self._by_mean = form.kind in ("score", "rank")
        self._scores = np.zeros((cases, len(form.options)))
        self.votes = np.zeros(cases, np.intp)
        self.quorum = quorum(seats)

    def add(self, cases: Indexes, probabilities: Floats, weight: float) -> None:
        evidence = logs(probabilities)
        bounded = np.maximum(evidence - evidence.max(-1, keepdims=True), -BOUND)
        self._scores[cases] += weight * (probabilities if self._by_mean else bounded)
        self.votes[cases] += 1

    def settled(self, remaining_weight: Floats) -> NDArray[np.bool_]:
        """Where no votes of the remaining seats, and no absence of theirs, could change the verdict."""
        swing = 2 / len(self._form.options) if self._form.kind == "rank" else BOUND
        fixed = (self.votes >= self.quorum) & (self._margins() > swing * remaining_weight + 2 * TIE)
        over: NDArray[np.bool_] = (remaining_weight == 0) | (fixed & (self._form.kind != "score"))
        return over

    def probabilities(self) -> Floats:
        if self._by_mean:
            mean: Floats = self._scores / np.maximum(self._scores.sum(-1, keepdims=True), 1e-30)
            return mean
        return softmax(self._scores)

    def answers(self) -> list[Answer | None]:
        """None for a tie."""
        options = self._form.options
        if self._form.kind == "score":
            return list((self.probabilities() @ np.array(options, float)).round(4).tolist())
        tied = (self._margins() <= TIE).tolist()
        if self._form.kind == "rank":
            answers: list[Answer] = [[options[at] for at in order] for order in np.argsort(-self._scores).tolist()]
        else:
            answers = [options[at] for at in self._scores.argmax(-1).tolist()]
        return [None if tie else answer for tie, answer in zip(tied, answers, strict=True)]

    def _margins(self) -> Floats:
        gaps = np.diff(np.sort(self._scores))
        margins: Floats = gaps.min(-1) if self._form.kind == "rank" else gaps[:, -1]
        return margins
