"""Asks the seats in waves across a batch of rows, until its rule lets each row stop."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from venire.blocking import together
from venire.jury.columns import Item
from venire.jury.poll import Poll
from venire.jury.questions import Form
from venire.jury.verdict import Verdict
from venire.jury.voter import Case
from venire.prompts.votes import VotePrompt

FIRST_BATCH, LARGEST_BATCH = 8, 256  # reads a seat; the first are small so that verdicts come soon
BATCH_CHARACTERS = 32_000  # of distinct evidence, which bounds the work that a kill can lose
BATCHES_IN_FLIGHT = 3

Judged = list[tuple[int, Verdict]]  # with each item's place in the input


class Rule(Protocol):
    """Whom to ask, and how votes become verdicts: a `Majority`, or a calibration's `Cascade`."""

    @property
    def waves(self) -> Sequence[Sequence[str]]:
        """The seats by name, in the order of asking."""
        ...

    def settle(self, wave: int, verdicts: Sequence[Verdict]) -> list[int]:
        """Concludes the rows that stop once this wave has voted, and gives the places of those that go on."""
        ...


class Waves:
    def __init__(
        self, poll: Poll, rules: Mapping[str, Rule], form: Form, prompt: VotePrompt, always: Sequence[str]
    ) -> None:
        """`rules` is by question, and `always` are the seats that are asked whether or not a rule needs them."""
        self.poll, self.voters = poll, list(poll.voters.values())
        self.rules, self._form, self._questions, self._prompt, self._always = rules, form, list(rules), prompt, always
        self._fake = any(voter.juror.fake for voter in self.voters)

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
        by_rule: dict[int, list[tuple[Case, Verdict]]] = {}
        for place, item in batch:
            bodies = [] if item.problem else self._prompt.bodies(item.evidence)
            gold = self._form.label(item.gold)
            for number, question in enumerate(self._questions, place * len(self._questions)):
                verdict = Verdict(item.id, question, reason=item.problem, gold=gold)
                verdict.fake, verdict.local_only = self._fake, item.local_only
                judged.append((item.number, verdict))
                if bodies:
                    case = Case(number, bodies, question, item.evidence, item.local_only)
                    by_rule.setdefault(id(self.rules[question]), []).append((case, verdict))
        await together(self._hear(self.rules[rows[0][0].question], rows) for rows in by_rule.values())
        return judged

    async def _hear(self, rule: Rule, rows: list[tuple[Case, Verdict]]) -> None:
        await self.poll.ask(self._always, going := rows)
        for at, wave in enumerate(rule.waves):
            await self.poll.ask(wave, going)
            if not (going := [going[place] for place in rule.settle(at, [verdict for _, verdict in going])]):
                break
        self.poll.note_endpoints(rows)
