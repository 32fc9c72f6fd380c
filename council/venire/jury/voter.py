"""Gets one seat's votes: it makes the reads, and takes the seat's lean out of them."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from venire.account import Account
from venire.blocking import together
from venire.dispatch import LEAST_MASS, Attempt, Juror
from venire.jury.pool import Floats, borda, logs, softmax
from venire.jury.questions import Form
from venire.jury.verdict import Vote
from venire.papers.fields import CUT
from venire.papers.reasons import Reason, is_quote, reason
from venire.prompts.votes import VotePrompt
from venire_serving.contract import Absence, Message, Outcome, Read, Reading

Leans = dict[tuple[str, str], Floats]  # by seat and neutral prompt
Result = TypeVar("Result")


class Case(NamedTuple):
    """One item under one question."""

    number: int
    bodies: list[str]
    question: str
    evidence: Sequence[str] = ()
    local_only: bool = False


class Voter:
    def __init__(
        self, juror: Juror, form: Form, prompt: VotePrompt, leans: Leans, reasoned: bool, account: Account | None = None
    ) -> None:
        self.juror, self._account = juror, account or Account()
        self.counts: Counter[str] = Counter()
        self._form, self._prompt, self._leans, self._reasoned = form, prompt, leans, reasoned
        self._neutral = [] if form.compares else prompt.neutral_evidence()
        self._measuring = asyncio.Lock()

    def first_messages(self, case: Case) -> list[list[Message]]:
        """What the seat is sent first: each read's prompt, or where it gives reasons, each reason's."""
        if self._reasoned:
            return [self._prompt.for_reason(body, case.question, self.juror.config.lens) for body in case.bodies]
        return [read.messages for read in self.reads([case])]

    def reads(self, cases: Sequence[Case]) -> list[Read]:
        lens, read = self.juror.config.lens, self._prompt.read
        return [read(body, case.question, lens) for case in cases for body in case.bodies]

    def least_to_vote(self, case: Case) -> float:
        """The money that must be free for one vote."""
        papers = map(reason, self._prompt.quotable(case.evidence) if self._reasoned else ())
        reasons = sum(map(self.juror.least_to_fill, papers, self.first_messages(case)))
        return reasons + self.juror.least_to_read(self.reads([case]))

    async def vote(self, cases: Sequence[Case], account: Account | None = None) -> list[Vote | Absence]:
        """An `account` takes the calls that hold these cases, and not those that measure the lean."""
        started = time.perf_counter()
        outcomes, reasons = await self._ask(cases, LEAST_MASS, account or self._account)
        # Engines in one process take turns, so their own count is truer than the clock.
        own = 0 if reasons else sum([outcome.seconds for outcome in outcomes if isinstance(outcome, Reading)])
        seconds = (own or time.perf_counter() - started) / max(len(cases), 1)
        absent = [(one, given) for one, given in zip_longest(outcomes, reasons) if isinstance(one, Absence)]
        self.counts["reads"] += len(outcomes) - sum(one.kind == "no_money" or one is given for one, given in absent)
        if self._form.compares:
            outcomes = self._compare(outcomes)
        elif self.juror.facts.leans and not self.juror.fake:  # a script means what it says
            await self._correct(cases, outcomes)
        noted = list(map(self._noted, self._by_case(reasons))) or [[]] * len(outcomes)
        return [
            Vote(one.probabilities, one.mass, one.hard, notes, seconds) if isinstance(one, Reading) else one
            for one, notes in zip(outcomes, noted, strict=True)
        ]

    def _by_case(self, results: list[Result]) -> list[list[Result]]:
        size = len(self._form.pairs) if self._form.compares else 1
        return [results[at : at + size] for at in range(0, len(results), size)]

    async def _reasons(self, cases: Sequence[Case], account: Account) -> list[Reason | Absence]:
        """One for each read. They are written greedily, so that a vote is the same each time."""

        async def write(case: Case, body: str, shown: tuple[str, ...]) -> Reason | Absence:
            messages, attempts = self._prompt.for_reason(body, case.question, self.juror.config.lens), list[Attempt]()
            written = await self.juror.fill(paper_for(shown), messages, None, attempts.append, account=account)
            self.counts["writes"] += sum(bool(attempt.calls) for attempt in attempts)
            if isinstance(written, Absence):
                return written
            if not is_quote(written.quote, shown):
                return Absence("red_flag", f"its quote is not in the evidence: {written.quote[:300]!r}")
            capped = attempts[-1].writing and attempts[-1].writing.capped
            return written.model_copy(update={"reason": f"{written.reason} {CUT}"}) if capped else written

        paper_for = cache(reason)
        reasons = await together(
            write(case, body, shown)
            for case in cases
            for body, shown in zip(case.bodies, self._prompt.quotable(case.evidence), strict=True)
        )
        self.juror.give_up_if_gone(reasons)
        return reasons

    async def _ask(
        self, cases: Sequence[Case], least_mass: float, account: Account
    ) -> tuple[list[Outcome], list[Reason | Absence]]:
        if not self._reasoned:
            return await self._read(self.reads(cases), least_mass, account), []
        reasons = await self._reasons(cases, account)
        given = [(read, one) for read, one in zip(self.reads(cases), reasons, strict=True) if isinstance(one, Reason)]
        following = [self._prompt.after_reason(read, one.quote, one.reason) for read, one in given]
        outcomes = iter(await self._read(following, least_mass, account) if following else ())
        return [one if isinstance(one, Absence) else next(outcomes) for one in reasons], reasons

    def _noted(self, reasons: list[Reason | Absence]) -> list[dict[str, Any]]:
        noted = [one.model_dump() for one in reasons if isinstance(one, Reason)]
        for note, pair in zip(noted, self._form.pairs if self._form.compares else (), strict=False):
            note["options"] = [self._form.options[at] for at in pair]  # as A and B
        return noted

    async def _read(self, reads: list[Read], least_mass: float, account: Account) -> list[Outcome]:
        """Adds up the replies that stand for the same option."""
        outcomes, owners = await self.juror.read(reads, least_mass, account=account), self._prompt.owners
        if len(set(owners)) == len(owners):
            return outcomes
        return [
            o._replace(probabilities=np.bincount(owners, o.probabilities).tolist()) if isinstance(o, Reading) else o
            for o in outcomes
        ]

    def _compare(self, outcomes: list[Outcome]) -> list[Outcome]:
        """One for each case, which its first absence spoils."""
        cases = self._by_case(outcomes)
        absences = [next((one for one in case if isinstance(one, Absence)), None) for case in cases]
        whole = [cast(list[Reading], case) for case, absence in zip(cases, absences, strict=True) if not absence]
        given = np.array([[one.probabilities for one in case] for case in whole]).reshape(-1, len(self._form.pairs), 2)
        readings = (
            Reading(shares, min(one.mass for one in case), any(one.hard for one in case))
            for shares, case in zip(borda(self._form, given).tolist(), whole, strict=True)
        )
        return [absence or next(readings) for absence in absences]

    async def _correct(self, cases: Sequence[Case], outcomes: list[Outcome]) -> None:
        by_question: dict[str, dict[int, Reading]] = {}
        for at, (case, outcome) in enumerate(zip(cases, outcomes, strict=True)):
            if isinstance(outcome, Reading) and not outcome.hard:
                by_question.setdefault(case.question, {})[at] = outcome
        for question, readings in by_question.items():
            lean = await self._lean(question)
            for at, outcome in zip(readings, _without(lean, list(readings.values())), strict=True):
                outcomes[at] = outcome

    async def _lean(self, question: str) -> Floats | Absence:
        """The seat's mean log-probabilities on evidence that favours no answer. No row has a part in it."""
        key = self.juror.name, repr(self.reads([Case(0, self._prompt.bodies(self._neutral[0][0]), question)]))
        async with self._measuring:
            if key not in self._leans:
                groups = [[Case(0, self._prompt.bodies(row), question, row) for row in rows] for rows in self._neutral]
                asked = await together(self._ask(group, 0, self._account) for group in groups)
                answers = [outcomes for outcomes, _ in asked]
                self.counts["lean_reads"] += sum(map(len, answers))
                for outcome in (outcome for group in answers for outcome in group):
                    if isinstance(outcome, Absence) and outcome.kind != "red_flag":
                        return Absence(outcome.kind, f"while its lean was measured: {outcome.detail}")
                self._leans[key] = _mean_of_groups(answers, len(self._form.options))
        return self._leans[key]


def _without(lean: Floats | Absence, readings: list[Reading]) -> list[Outcome]:
    if isinstance(lean, Absence):
        return [lean] * len(readings)
    corrected = softmax(logs(np.array([reading.probabilities for reading in readings])) - lean).tolist()
    return [Reading(shares, reading.mass) for shares, reading in zip(corrected, readings, strict=True)]


def _mean_of_groups(groups: Sequence[Sequence[Outcome]], options: int) -> Floats:
    """A read that put nothing on any option leans toward none."""
    even = [1 / options] * options
    shares = [[o.probabilities if isinstance(o, Reading) and not o.hard else even for o in group] for group in groups]
    lean: Floats = np.mean([logs(np.array(group)).mean(0) for group in shares], axis=0)
    return lean
