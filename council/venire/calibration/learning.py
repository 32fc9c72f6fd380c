"""Learns one question's cascade from its labelled rows."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, groupby

import numpy as np

from venire.calibration.calibration import Findings, Terms
from venire.calibration.cascade import REACH, Cascade, Certificate, Flags, Step, evidence_of, percent, stopping
from venire.calibration.certifying import Bound, Ladder
from venire.calibration.findings import findings_of
from venire.calibration.sample import CERTIFYING, Sample
from venire.calibration.thresholds import Trial
from venire.calibration.weights import Fit
from venire.errors import InputError
from venire.jury.pool import Floats
from venire.jury.questions import Form
from venire.jury.verdict import WITHHELD
from venire_serving.contract import PASSING

FEWEST_LABELS, FEWEST_ESCALATED = 20, 10
UNSURE = 0.1  # with no risk given, a row is escalated if its chance of being wrong is more than this
COMMON, SLIGHT = 0.1, 1.0  # an absence's share of the rows, and the most log-odds that the missing vote could add
LEAST_SECONDS = 1e-3  # below it, times differ by noise alone


@dataclass(frozen=True)
class Aim:
    risk: float | None
    option: str | None
    doubt: float


class Study:
    """The ordinary seats' steps are fitted first, as they say which rows the escalation-only seats may see."""

    def __init__(self, sample: Sample, form: Form, seats: Sequence[Terms], aim: Aim) -> None:
        self._sample, self._form, self._seats, self._aim = sample, form, seats, aim
        self._rows, self._fitted = sample.rows, ~sample.certifying
        self._steps: list[Step] = []
        self._shares: list[Floats] = []
        self._earns: dict[int, bool] = {}
        self._escalated = np.zeros(len(self._rows), bool)
        self._cap = 1 - (aim.risk or UNSURE)
        self._enough = _check_labels(sample, form, aim) and not (aim.risk and sample.flaw)
        if self._enough:
            self._add_steps(escalation=False)
            trial, caps = self._trial(), np.full(len(form.options), self._cap)
            covered = self._cascade().covers(self._rows, list(self._steps[-1].weights))
            self._escalated = covered & ~stopping(trial.shares[-1], trial.heard[-1], caps)

    def escalated(self) -> list[int]:
        """The rows that the ordinary seats leave unsure. `finish` needs the escalation-only seats' votes on these."""
        return np.flatnonzero(self._escalated).tolist()

    def finish(self, seats: Sequence[Terms]) -> tuple[Cascade, Findings | None]:
        """`seats` has the costs as they are known by now."""
        if not self._enough:
            return self._uncertified(None), None
        self._seats = seats
        self._add_steps(escalation=True)
        cascade, trial = self._cascade(), self._trial()
        thresholds: Floats | None = trial.thresholds(trial.caution)
        if cascade.certificate:
            ladder = Ladder(trial, self._sample.gold, self._sample.groups, self._bound())
            if passed := ladder.last_passed():
                counts = {"decided": passed.decided, "wrong": passed.wrong}
                cascade = cascade.model_copy(update={"certificate": cascade.certificate.model_copy(update=counts)})
            else:
                cascade = self._uncertified(ladder)
            thresholds = passed.thresholds if passed else None
        found = findings_of(self._sample, self._form, seats, self._earns, self._steps, trial, thresholds)
        rows = [] if thresholds is None else thresholds.tolist()
        steps = [step.model_copy(update={"thresholds": row}) for step, row in zip(self._steps, rows, strict=False)]
        return cascade.model_copy(update={"steps": steps}), found

    def _add_steps(self, escalation: bool) -> None:
        seats = self._seats
        if not (new := [at for at, seat in enumerate(seats) if seat.escalation_only == escalation]):
            return
        evidence, _ = self._evidence()
        reaching = self._escalated | (not escalation)
        # On the hard rows the ordinary seats deserve less trust than they earned on all.
        enough = (self._fitted & reaching & (self._sample.gold >= 0)).sum() >= FEWEST_ESCALATED
        fit = Fit(evidence, self._sample.gold, self._sample.groups, self._fitted & (reaching | ~enough))
        tiers = [list(tier) for _, tier in groupby(sorted(new, key=self._tier), self._tier)]
        asked, strength = list(self._earns), fit.strength([*self._earns, *new])
        costs = np.ones(len(seats))
        for tier in tiers:
            costs[tier] = _costs([seats[at] for at in tier])
        self._earns = fit.order([[at] for at in asked] + tiers, costs) | self._earns
        for _, ordered in groupby(list(self._earns)[len(asked) :], self._tier):
            waiting = list(ordered)
            while waiting:  # a large jury is asked in growing waves
                wave, waiting = waiting[: (size := max(len(asked) // 2, 1))], waiting[size:]
                asked += wave
                step, shares = fit.step({at: seats[at].name for at in asked}, [seats[at].name for at in wave], strength)
                self._steps.append(step.model_copy(update={"escalation": escalation}))
                self._shares.append(np.where(reaching[:, None], shares, self._shares[-1] if escalation else 0))

    def _tier(self, at: int) -> tuple[bool, bool]:
        return self._seats[at].outside, bool(self._seats[at].usd)

    def _evidence(self) -> tuple[Floats, Flags]:
        evidence, voted = evidence_of(self._rows, [seat.name for seat in self._seats], self._form.options)
        shown = self._escalated[:, None] | [not seat.escalation_only for seat in self._seats]
        return evidence * shown[..., None], voted & shown

    def _trial(self) -> Trial:
        cascade, voted, order = self._cascade(), self._evidence()[1], list(self._earns)
        heard = [
            voted[:, order[: len(step.weights)]].any(-1) & cascade.covers(self._rows, list(step.weights))
            for step in self._steps
        ]
        later = [step.escalation for step in self._steps]
        caps = np.where(np.diff([*later, later[-1]]), self._cap, 1.0)
        unseen, own = np.stack(self._shares, 1)
        return Trial(unseen, own, np.array(heard), self._fitted, caps, len(order))

    def _cascade(self) -> Cascade:
        """All but its steps."""
        aim, certificate = self._aim, None
        if aim.risk:
            rows = int(self._sample.certifying.sum())
            certificate = Certificate(
                risk=aim.risk, confidence=1 - aim.doubt, option=aim.option, draw=self._sample.draw, rows=rows
            )
        return Cascade(
            options=list(self._form.options), scored=self._form.kind == "score", certificate=certificate,
            absences=self._known_absences(),
        )  # fmt: skip

    def _known_absences(self) -> dict[str, list[str]]:
        """Those that are common, or that occur and hardly matter. A rare one that matters was never put to the test."""
        counts = Counter(pair for row in compress(self._rows, self._fitted) for pair in row.absent())
        known: dict[str, list[str]] = {}
        for (seat, kind), count in sorted(counts.items()):
            weights = [abs(step.weights[seat]) for step in self._steps if seat in step.weights and not step.escalation]
            slight = REACH * max(weights, default=math.inf) < SLIGHT
            if kind not in (*PASSING, WITHHELD) and (slight or count >= COMMON * self._fitted.sum()):
                known.setdefault(seat, []).append(kind)
        return known

    def _bound(self) -> Bound:
        bounded = np.array([self._aim.option in (None, option) for option in self._form.options])
        return Bound(self._aim.risk or 0, self._aim.doubt, bounded)

    def _uncertified(self, ladder: Ladder | None) -> Cascade:
        cascade, fewest, rows = self._cascade(), self._bound().fewest_rows, int(self._sample.certifying.sum())
        assert cascade.certificate
        have, estimate = len(self._rows), ladder.rows_needed() if ladder else None
        needed: int | None = None
        if self._sample.flaw:
            obstacle = self._sample.flaw
        elif estimate:
            needed = math.ceil(have + max(estimate - rows, rows / 4) / CERTIFYING)
            obstacle = f"it takes about {needed:,} labels, and there are {have:,}"
        elif rows < fewest or not ladder:
            needed = max(
                math.ceil(have + (fewest - rows) / CERTIFYING),
                FEWEST_LABELS + int((self._sample.gold < 0).sum()),
                have + 1,
            )
            obstacle = f"it takes at least {needed:,} labels even if no verdict is wrong, and there are {have:,}"
        else:
            obstacle = (
                f"even the surest verdicts seem to be wrong {percent(cascade.certificate.risk)} of the time or more, "
                "so allow more risk or seat better models"
            )
        if needed and ladder:
            obstacle += " (label them all before you try again, as each try is another chance of a false certificate)"
        certificate = cascade.certificate.model_copy(update={"obstacle": obstacle, "labels_needed": needed})
        return cascade.model_copy(update={"certificate": certificate})


def _check_labels(sample: Sample, form: Form, aim: Aim) -> bool:
    """Whether there are enough to learn from. With a risk, too few are an answer and no error."""
    known = sample.gold[sample.gold >= 0]
    about = f" for {sample.question[:80]!r}" if sample.question else ""
    if len(known) < FEWEST_LABELS and not aim.risk:
        raise InputError(f"Weights take at least {FEWEST_LABELS} labels, and there are {len(known)}{about}.")
    if len(known) >= FEWEST_LABELS and len(set(known)) == 1:
        raise InputError(f"Every label{about} is {form.options[known[0]]!r}, so nothing can be learned; label more.")
    return len(known) >= FEWEST_LABELS and bool((sample.gold[~sample.certifying] >= 0).any())


def _costs(seats: Sequence[Terms]) -> list[float]:
    """In the first unit that all these seats have: as configured, dollars, seconds, or else one for a vote."""
    for costs in ([s.cost for s in seats], [s.usd or None for s in seats]):
        if None not in costs:
            return [max(cost or 0, 1e-9) for cost in costs]
    slowest = max(seat.seconds or 0 for seat in seats)
    return [max(slowest if seat.seconds is None else seat.seconds, LEAST_SECONDS) for seat in seats]
