"""Gets one seat's votes: it makes the reads, and takes the seat's lean out of them."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from venire.dispatch import LEAST_MASS, Juror
from venire.jury.pool import Floats, borda, logs, softmax
from venire.jury.questions import Form
from venire.prompts.votes import VotePrompt
from venire_serving.contract import Absence, Outcome, Read, Reading

Leans = dict[tuple[str, str], Floats]  # by seat and neutral prompt


class Case(NamedTuple):
    """One item under one question."""

    number: int
    bodies: list[str]
    question: str


class Voter:
    def __init__(self, juror: Juror, form: Form, prompt: VotePrompt, leans: Leans) -> None:
        self.juror = juror
        self.counts: Counter[str] = Counter()
        self._form, self._prompt, self._leans = form, prompt, leans
        self._neutral = [] if form.compares else prompt.neutral_bodies()
        self._measuring = asyncio.Lock()

    def reads(self, cases: Sequence[Case]) -> list[Read]:
        lens, read = self.juror.config.lens, self._prompt.read
        return [read(body, case.question, lens) for case in cases for body in case.bodies]

    async def vote(self, cases: Sequence[Case]) -> list[Outcome]:
        outcomes = await self._read(self.reads(cases), LEAST_MASS)
        self.counts["reads"] += len(outcomes)
        if self._form.compares:
            size = len(self._form.pairs)
            return [self._compare(outcomes[start : start + size]) for start in range(0, len(outcomes), size)]
        if not self.juror.fake:  # a script means what it says
            await self._correct(cases, outcomes)
        return outcomes

    async def _read(self, reads: list[Read], least_mass: float) -> list[Outcome]:
        """Adds up the replies that stand for the same option."""
        outcomes, owners = await self.juror.read(reads, least_mass), self._prompt.owners
        if len(set(owners)) == len(owners):
            return outcomes
        return [
            o._replace(probabilities=np.bincount(owners, o.probabilities).tolist()) if isinstance(o, Reading) else o
            for o in outcomes
        ]

    def _compare(self, outcomes: list[Outcome]) -> Outcome:
        readings = [outcome for outcome in outcomes if isinstance(outcome, Reading)]
        if len(readings) < len(outcomes):
            return next(outcome for outcome in outcomes if isinstance(outcome, Absence))
        shares = borda(self._form, np.array([[reading.probabilities for reading in readings]]))[0]
        return Reading(shares.tolist(), min(r.mass for r in readings), any(r.hard for r in readings))

    async def _correct(self, cases: Sequence[Case], outcomes: list[Outcome]) -> None:
        leans: dict[str, Floats | Absence] = {}
        for index, (case, outcome) in enumerate(zip(cases, outcomes, strict=True)):
            if isinstance(outcome, Reading) and not outcome.hard:
                if case.question not in leans:
                    leans[case.question] = await self._lean(case.question)
                if isinstance(lean := leans[case.question], Absence):
                    outcomes[index] = lean
                else:
                    corrected = softmax(logs(np.array(outcome.probabilities)) - lean)
                    outcomes[index] = Reading(corrected.tolist(), outcome.mass)

    async def _lean(self, question: str) -> Floats | Absence:
        """The seat's mean log-probabilities on evidence that favours no answer. No row has a part in it."""
        groups = [self.reads([Case(0, bodies, question)]) for bodies in self._neutral]
        key = self.juror.name, repr(groups[0][0])
        async with self._measuring:
            if key not in self._leans:
                answers = await asyncio.gather(*(self._read(group, least_mass=0) for group in groups))
                self.counts["lean_reads"] += sum(map(len, answers))
                for outcome in (outcome for group in answers for outcome in group):
                    if isinstance(outcome, Absence) and outcome.kind != "red_flag":
                        return Absence(outcome.kind, f"while its lean was measured: {outcome.detail}")
                self._leans[key] = _mean_of_groups(answers, len(self._form.options))
        return self._leans[key]


def _mean_of_groups(groups: Sequence[Sequence[Outcome]], options: int) -> Floats:
    """A read that put nothing on any option leans toward none."""
    even = [1 / options] * options
    shares = [[o.probabilities if isinstance(o, Reading) and not o.hard else even for o in group] for group in groups]
    lean: Floats = np.mean([logs(np.array(group)).mean(0) for group in shares], axis=0)
    return lean
