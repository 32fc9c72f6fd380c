"""What the labelled rows show of the seats and of the cascade. No row is judged by weights that were fitted on it."""

from collections.abc import Sequence

import numpy as np

from venire.calibration.calibration import Bill, Findings, SeatFindings, Terms
from venire.calibration.cascade import Flags, Step, evidence_of
from venire.calibration.sample import Sample
from venire.calibration.thresholds import Outcome, Trial
from venire.jury.pool import Floats
from venire.jury.questions import Form

POINTS = 40  # of the curve


def findings_of(
    sample: Sample, form: Form, seats: Sequence[Terms], earns: dict[int, bool], steps: Sequence[Step], trial: Trial,
    thresholds: Floats | None,
) -> Findings:  # fmt: skip
    """`earns` has the seats in the order of asking. With no thresholds, the figures are of a cascade with no bound."""
    seats, known = [seats[at] for at in earns], sample.gold >= 0
    evidence, voted = evidence_of(sample.rows, [seat.name for seat in seats], form.options)
    favourites = evidence == 0
    right = voted & favourites[np.arange(len(known)), :, sample.gold] & (favourites.sum(-1) == 1)
    plain = trial.run(trial.thresholds(trial.caution))
    outcome = plain if thresholds is None else trial.run(thresholds)
    asked = np.array([len(step.weights) for step in steps])[outcome.step, None] > np.arange(len(seats))
    ordinary = np.array([not seat.escalation_only for seat in seats])
    heads = (favourites & voted[..., None])[:, ordinary].sum(1)
    leads = -np.sort(evidence)[..., -2].sum(0) / np.maximum(voted.sum(0), 1)
    best = int((right[known].mean(0) * ordinary).argmax())
    return Findings(
        labels=len(known),
        coverage=outcome.decided.mean(),
        accuracy=_share((outcome.answer == sample.gold)[known & outcome.decided]),
        jury_accuracy=(plain.decided & (plain.answer == sample.gold))[known].mean(),
        majority_accuracy=_by_majority(heads[known], sample.gold[known]),
        best_seat=seats[best].name,
        best_seat_accuracy=right[known, best].mean(),
        effective_votes=_effective_votes(right[known][:, ordinary]),
        cost=_bill(seats, asked.mean(0)),
        all_seats_cost=_bill(seats, np.ones(len(seats))),
        curve=_curve(plain, sample.gold == plain.answer, known),
        seats=[
            SeatFindings(
                name=seat.name, accuracy=_share(right[known & voted[:, at], at]), votes=voted[:, at].sum(),
                asked=asked[:, at].mean(), pull=steps[-1].weights[seat.name] * leads[at], earns_place=earned,
            )
            for at, (seat, earned) in enumerate(zip(seats, earns.values(), strict=True))
        ],
    )  # fmt: skip


def _share(flags: Flags) -> float | None:
    return float(flags.mean()) if len(flags) else None


def _by_majority(heads: Floats, gold: np.ndarray) -> float:
    """A tie counts as a toss between those tied."""
    leading = heads == heads.max(-1, keepdims=True)
    return float((leading[np.arange(len(gold)), gold] / leading.sum(-1)).mean())


def _effective_votes(right: Flags) -> float:
    """How many independent seats would vary as little as these do together, by the mean correlation of their errors."""
    seats, varied = right.shape[1], right[:, right.std(0) > 0]
    if varied.shape[1] < 2:
        return 1.0
    correlation = (np.mean(np.corrcoef(varied.T)) * varied.shape[1] - 1) / (varied.shape[1] - 1)
    return float(seats / (1 + (seats - 1) * max(correlation, 0)))


def _bill(seats: Sequence[Terms], asked: Floats) -> Bill:
    def total(costs: list[float | None]) -> float | None:
        used = [(cost, share) for cost, share in zip(costs, asked, strict=True) if share]
        return None if any(cost is None for cost, _ in used) else sum((cost or 0) * share for cost, share in used)

    return Bill(votes=asked.sum(), seconds=total([s.seconds for s in seats]), usd=total([s.usd for s in seats]))


def _curve(outcome: Outcome, right: Flags, known: Flags) -> list[tuple[float, float]]:
    """Coverage and error, as less and less sure rows are decided. Rows that are equally sure come in together."""
    rows = known & outcome.decided
    sure, wrong = outcome.confidence[rows], ~right[rows]
    floors = np.unique(np.sort(sure)[:: len(sure) // POINTS + 1])
    return [((sure >= floor).sum() / known.sum(), wrong[sure >= floor].mean()) for floor in floors[::-1]]
