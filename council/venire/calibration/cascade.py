"""What was learned for one question: the seats in order, their weights at each step, and when to stop."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from venire.jury.pool import TIE, Floats, logs, shares_of, softmax
from venire.jury.verdict import DIGITS, Verdict

Flags = NDArray[np.bool_]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]
T = TypeVar("T")
Many = Annotated[list[T], Field(fail_fast=True)]  # or a million bad entries make a million errors
Named = Annotated[dict[str, T], Field(fail_fast=True)]
Draw = Literal["drawn", "whole", "given"]

REACH = 10.0  # the most log-odds that a vote can put between two options, which is what a hard vote puts
POPULATIONS = {
    "drawn": "rows like those that the labels were drawn from",
    "whole": "rows like those of the labelled file",
    "given": "rows like the labelled ones, which Venire did not draw at random",
}


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Step(Part):
    seats: Many[str]  # asked at this step
    escalation: bool = False  # they are for escalation only
    weights: Named[Weight]  # of every seat asked so far
    bias: Many[Weight]
    thresholds: Many[Share]  # for each option: a row that favours it by more than this stops here

    def shares(self, evidence: Floats) -> Floats:
        """[rows, options], from the evidence of the seats in `weights`."""
        return softmax(np.array(list(self.weights.values())) @ evidence + self.bias)


class Certificate(Part):
    risk: Share
    confidence: Share
    option: str | None  # if the bound is on the verdicts of this option alone
    draw: Draw
    rows: int  # labelled, and kept from the fit
    decided: int = 0  # of those, that the bound is on
    wrong: int = 0
    labels_needed: int | None = None
    obstacle: str | None = None  # why nothing is certified

    @property
    def holds(self) -> bool:
        return self.obstacle is None

    def sentence(self) -> str:
        if not self.holds:
            return f"Nothing is certified at a risk of {percent(self.risk)}: {self.obstacle}."
        verdicts = "decided rows" if self.option is None else f"verdicts of {self.option!r}"
        return (
            f"Certified at {percent(self.confidence)} confidence: at most {percent(self.risk)} of the {verdicts} are "
            f"wrong, on {POPULATIONS[self.draw]}. On {self.rows:,} rows kept from the fit, {self.wrong:,} of "
            f"{self.decided:,} were."
        )


class Cascade(Part):
    """A rule for `Waves`. One whose certificate does not hold has no steps, and decides nothing."""

    options: Many[str] = Field(min_length=2)
    scored: bool = False  # the options are whole numbers, and so is the verdict
    steps: Many[Step] = []
    absences: Named[Many[str]] = {}  # by seat, the kinds that a certificate covers
    certificate: Certificate | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        asked: list[str] = []
        for step in self.steps:
            asked += step.seats
            if not step.seats or sorted(step.weights) != sorted(asked):
                raise ValueError("a step must weigh the seats that were asked up to it")
            if not len(step.bias) == len(step.thresholds) == len(self.options):
                raise ValueError("a step must have a bias and a threshold for each option")
        if self.scored and not all(map(str.isdecimal, self.options)):
            raise ValueError("the options of a score must be whole numbers")
        return self

    @property
    def waves(self) -> list[list[str]]:
        return [step.seats for step in self.steps] or [[]]

    def settle(self, wave: int, verdicts: Sequence[Verdict]) -> list[int]:
        if not self.steps:
            for verdict in verdicts:
                verdict.status, verdict.reason = "abstained", "the calibration certifies nothing"
            return []
        step, last = self.steps[wave], wave == len(self.steps) - 1
        evidence, voted = evidence_of(verdicts, list(step.weights), self.options)
        shares, covered = step.shares(evidence), self.covers(verdicts, list(step.weights))
        heard = np.asarray(voted.any(-1))
        stops = covered & stopping(shares, heard, np.array(step.thresholds))
        going = covered & ~stops & (not last)
        if not last and self.steps[wave + 1].escalation and not step.escalation:
            going &= np.array([not verdict.awaits(step.weights) for verdict in verdicts], bool)
        over = np.flatnonzero(~going)
        self._conclude([verdicts[at] for at in over.tolist()], shares[over], heard[over], stops[over], covered[over])
        return np.flatnonzero(going).tolist()

    def covers(self, verdicts: Sequence[Verdict], seats: Sequence[str]) -> Flags:
        """A certificate says nothing of a row with an absence that is unlike those of the labelled rows."""
        if self.certificate is None:
            return np.ones(len(verdicts), bool)
        known = {seat: self.absences.get(seat, ()) for seat in seats}
        return np.array(
            [all(kind in known[seat] for seat, kind in v.absent() if seat in known) for v in verdicts], bool
        )

    def _conclude(self, verdicts: list[Verdict], shares: Floats, heard: Flags, stops: Flags, covered: Flags) -> None:
        answers, tied = [float(option) if self.scored else option for option in self.options], _tied(shares)
        rounded, favourites = shares.round(DIGITS).tolist(), shares.argmax(-1).tolist()
        for at, verdict in enumerate(verdicts):
            if not heard[at]:
                verdict.leave("no seat voted", unread=True)
                continue
            verdict.probabilities = dict(zip(self.options, rounded[at], strict=True))
            verdict.decide(answers[favourites[at]]) if stops[at] else verdict.leave(self._doubt(covered[at], tied[at]))

    def _doubt(self, covered: bool, tied: bool) -> str:
        if not covered:
            return "the certificate does not cover this absence"
        if tied:
            return "tie"
        if self.certificate:
            return f"not sure enough for a risk of {percent(self.certificate.risk)}"
        return "unsure, and not escalated while a vote is missing"


def certificates(rules: Iterable[object], mendable: bool) -> list[str]:
    stated = [rule.certificate.sentence() for rule in rules if isinstance(rule, Cascade) and rule.certificate]
    gap = "A bound is on a whole run, and this one lacks votes through an outage or the budget; run it again."
    return [*stated, gap] if stated and mendable else stated


def evidence_of(verdicts: Sequence[Verdict], seats: Sequence[str], options: Sequence[str]) -> tuple[Floats, Flags]:
    """[rows, seats, options] of log-odds against each seat's favourite, and [rows, seats] of who voted.

    An absent seat gives no evidence for any option.
    """
    evidence, voted = np.zeros((len(verdicts), len(seats), len(options))), np.zeros((len(verdicts), len(seats)), bool)
    for at, seat in enumerate(seats):
        rows, shares = shares_of(verdicts, seat, options)
        evidence[rows, at], voted[rows, at] = np.maximum(logs(shares / shares.max(-1, keepdims=True)), -REACH), True
    return evidence, voted


def stopping(shares: Floats, heard: Flags, thresholds: Floats) -> Flags:
    """The one test of whether a row stops at a step, both when certifying and when voting."""
    stops: Flags = heard & ~_tied(shares) & (shares.max(-1) > thresholds[shares.argmax(-1)])
    return stops


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def _tied(shares: Floats) -> Flags:
    best = np.sort(shares)
    tied: Flags = best[..., -1] - best[..., -2] <= TIE
    return tied
