"""Asks the seats, cheapest first, in waves across a batch of rows, until each row's verdict is fixed."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from venire.jury.ballots import Ballots
from venire.jury.columns import Item
from venire.jury.pool import Pool
from venire.jury.questions import Form
from venire.jury.verdict import Verdict, Vote
from venire.jury.voter import Case, Voter
from venire.prompts.votes import VotePrompt
from venire_serving.contract import Absence

FIRST_BATCH, LARGEST_BATCH = 8, 256  # reads a seat; the first are small so that verdicts come soon
BATCH_CHARACTERS = 32_000  # of distinct evidence, which bounds the work that a kill can lose
BATCHES_IN_FLIGHT = 3
DIGITS = 6

Judged = list[tuple[int, Verdict]]  # with each item's place in the input


class Waves:
    def __init__(
        self, voters: Sequence[Voter], form: Form, questions: Sequence[str], prompt: VotePrompt, all_seats: bool
    ) -> None:
        self.voters = sorted(voters, key=lambda voter: voter.juror.cost)
        self.ballots: Ballots | None = None
        self._form, self._questions, self._prompt = form, questions, prompt
        self._weights = [voter.juror.config.weight for voter in self.voters]
        self._fake = any(voter.juror.fake for voter in voters)
        self._waves = [self.voters] if all_seats or form.kind == "score" else self._split()

    async def judge(self, items: Iterable[Item]) -> AsyncGenerator[Judged]:
        """Several batches are in flight, so that no seat idles while another finishes its wave."""
        running: deque[asyncio.Task[Judged]] = deque()
        try:
            for batch in self._batches(items):
                running.append(asyncio.create_task(self._judge(batch)))
                if len(running) == BATCHES_IN_FLIGHT * max(voter.juror.facts.replicas for voter in self.voters):
                    yield await running.popleft()
            while running:
                yield await running.popleft()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    def _split(self) -> list[list[Voter]]:
        """Until over half the weight has voted no row can stop, so those seats make up one wave."""
        weights = self._weights
        first = next(count for count in range(1, len(weights) + 1) if sum(weights[:count]) > sum(weights[count:]))
        later = groupby(self.voters[first:], key=lambda voter: voter.juror.config.id)  # lenses share a prefix tree
        return [self.voters[:first], *(list(wave) for _, wave in later)]

    def _batches(self, items: Iterable[Item]) -> Iterator[list[tuple[int, Item]]]:
        reads_an_item = len(self._questions) * (len(self._form.pairs) if self._form.compares else 1)
        batch: list[tuple[int, Item]] = []
        seen: set[str] = set()
        most, characters = FIRST_BATCH, 0
        for place, item in enumerate(items):
            batch.append((place, item))
            characters += sum([len(text) for text in item.evidence if text not in seen])
            seen.update(item.evidence)
            if len(batch) * reads_an_item >= most or characters >= BATCH_CHARACTERS:
                yield batch
                batch, seen, most, characters = [], set(), min(2 * most, LARGEST_BATCH), 0
        if batch:
            yield batch

    async def _judge(self, batch: list[tuple[int, Item]]) -> Judged:
        judged: Judged = []
        cases, verdicts = [], []
        for place, item in batch:
            bodies = [] if item.problem else self._prompt.bodies(item.evidence)
            gold = self._form.gold(item.gold) if item.gold else None
            for number, question in enumerate(self._questions, place * len(self._questions)):
                verdict = Verdict(item.id, question, reason=item.problem, gold=item.gold if gold is None else gold)
                verdict.fake = self._fake
                judged.append((item.number, verdict))
                if bodies:
                    cases.append(Case(number, bodies, question, item.evidence))
                    verdicts.append(verdict)
        if cases:
            self._conclude(await self._poll(cases, verdicts), verdicts)
        return judged

    async def _poll(self, cases: list[Case], verdicts: list[Verdict]) -> Pool:
        pool, asked = Pool(self._form, len(cases), self._weights), 0
        unsettled = list(range(len(cases)))
        for wave in self._waves:
            answers = await asyncio.gather(*(self._ask(voter, [cases[at] for at in unsettled]) for voter in wave))
            for voter, outcomes in zip(wave, answers, strict=True):
                self._count(voter, dict(zip(unsettled, outcomes, strict=True)), pool, verdicts)
            asked += len(wave)
            if asked == len(self.voters):
                break
            if not (unsettled := np.flatnonzero(~pool.settled(sum(self._weights[asked:]))).tolist()):
                break
        return pool

    async def _ask(self, voter: Voter, cases: list[Case]) -> list[Vote | Absence]:
        name = voter.juror.name
        known: dict[int, Vote | Absence] = {}
        if self.ballots:
            known.update(self.ballots.load(name, cases[0].number, cases[-1].number))
        new = [case for case in cases if case.number not in known]
        voter.counts["resumed"] += len(cases) - len(new)
        if new:
            votes = dict(zip([case.number for case in new], await voter.vote(new), strict=True))
            if self.ballots:
                self.ballots.save(name, [(case, vote) for case, vote in votes.items() if isinstance(vote, Vote)])
            known.update(votes)
        return [known[case.number] for case in cases]

    def _count(self, voter: Voter, outcomes: dict[int, Vote | Absence], pool: Pool, verdicts: list[Verdict]) -> None:
        name, options = voter.juror.name, self._form.options
        voted, shares = [], []
        for at, outcome in outcomes.items():
            if isinstance(outcome, Vote):
                voted.append(at)
                shares.append(outcome.probabilities)
                if outcome.reasons:
                    verdicts[at].reasons[name] = list(outcome.reasons)
                if outcome.hard:
                    verdicts[at].hard.append(name)
            else:
                verdicts[at].votes[name], verdicts[at].absences[name] = None, outcome._asdict()
        if voted:
            probabilities = np.array(shares, float)
            pool.add(np.array(voted), probabilities, voter.juror.config.weight)
            for at, rounded in zip(voted, probabilities.round(DIGITS).tolist(), strict=True):
                verdicts[at].votes[name] = dict(zip(options, rounded, strict=True))

    def _conclude(self, pool: Pool, verdicts: list[Verdict]) -> None:
        pooled = zip(
            verdicts, pool.votes.tolist(), pool.probabilities().round(DIGITS).tolist(), pool.answers(), strict=True
        )
        for verdict, votes, probabilities, answer in pooled:
            if votes < pool.quorum:
                flagged = any(absence["kind"] == "red_flag" for absence in verdict.absences.values())
                verdict.status = "abstained" if votes or flagged else "failed"
                verdict.reason = f"no quorum: {votes} of {len(self.voters)} seats voted{_absent(verdict)}"
                continue
            verdict.probabilities = dict(zip(self._form.options, probabilities, strict=True))
            if answer is None:
                verdict.status, verdict.reason = "abstained", f"tie{_absent(verdict)}"
            else:
                verdict.status, verdict.verdict = "decided", answer


def _absent(verdict: Verdict) -> str:
    details = "; ".join(f"{seat}: {absence['detail']}" for seat, absence in verdict.absences.items())
    return f" ({details})" if details else ""
