"""The rule of a jury with no calibration: pool the votes, and stop once no further vote could change the verdict."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from venire.jury.pool import Pool, shares_of
from venire.jury.questions import Form
from venire.jury.verdict import DIGITS, WITHHELD, Verdict


class Majority:
    """An escalation-only seat is asked only where all before it reach no verdict, and its vote makes a quorum.

    A row that an ordinary seat missed through an outage is not escalated, or one broken seat would send all rows out.
    """

    def __init__(self, form: Form, weights: Mapping[str, float], escalation: Sequence[str] = ()) -> None:
        self._form, self._weights, self._escalation = form, weights, escalation
        self._ordinary = [seat for seat in weights if seat not in escalation]
        self.waves: Sequence[Sequence[str]] = [self._ordinary, *([seat] for seat in escalation)]

    def stop_early(self, models: Mapping[str, str]) -> None:
        """Until over half the weight has voted no row can stop, so those seats make up one wave."""
        weights = [self._weights[seat] for seat in self._ordinary]
        first = next(count for count in range(1, len(weights) + 1) if sum(weights[:count]) > sum(weights[count:]))
        later = groupby(self._ordinary[first:], key=models.__getitem__)  # lenses share a prefix tree
        self.waves = [self._ordinary[:first], *(list(wave) for _, wave in later), *self.waves[1:]]

    def settle(self, wave: int, verdicts: Sequence[Verdict]) -> list[int]:
        """A row that goes on to be escalated has its reason already, which stands if no more seats are asked."""
        withheld = np.array([self._withheld(v) if v.absences else 0 for v in verdicts], np.intp)
        pool, unasked = Pool(self._form, len(self._ordinary) - withheld), np.zeros(len(verdicts))
        for seat in self._ordinary:
            pool.add(*shares_of(verdicts, seat, self._form.options), self._weights[seat])
            unasked += self._weights[seat] * np.fromiter([seat not in v.votes for v in verdicts], bool)
        over = pool.settled(unasked)
        self._conclude(pool, verdicts, np.flatnonzero(over).tolist())
        for seat in self._escalation:
            rows = [at for at, v in enumerate(verdicts) if over[at] and v.status != "decided" and v.votes.get(seat)]
            _, shares = shares_of([verdicts[at] for at in rows], seat, self._form.options)
            pool.add(np.array(rows, np.intp), shares, self._weights[seat])
            pool.quorum[rows] = 1
            self._conclude(pool, verdicts, rows)
        return [
            at for at, v in enumerate(verdicts) if v.status != "decided" and not (over[at] and v.awaits(self._ordinary))
        ]

    def _withheld(self, verdict: Verdict) -> int:
        return sum(kind == WITHHELD and seat in self._ordinary for seat, kind in verdict.absent())

    def _conclude(self, pool: Pool, verdicts: Sequence[Verdict], rows: list[int]) -> None:
        votes, quorate = pool.votes.tolist(), (pool.votes >= pool.quorum).tolist()
        probabilities, answers = pool.probabilities().round(DIGITS).tolist(), pool.answers()
        for at in rows:
            verdict, answer = verdicts[at], answers[at]
            if not quorate[at]:
                verdict.leave(f"no quorum: {votes[at]} of {len(self._ordinary)} seats voted", unread=not votes[at])
                continue
            verdict.probabilities = dict(zip(self._form.options, probabilities[at]))  # noqa: B905, for speed
            verdict.leave("tie") if answer is None else verdict.decide(answer)
