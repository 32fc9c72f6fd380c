"""Asks the seats in waves across a batch of rows, until its rule lets each row stop."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping, Sequence
from functools import cache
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
HELD_CHARACTERS = 1 << 23  # of prompts, each of which has its own copy of what they share
OVERRUN = 64  # reads that a batch takes on, so as not to part the rows of one document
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


class _Batch:
    def __init__(self, most: int, reads: int, head: int) -> None:
        """It aims at `most` reads. An item makes `reads`, whose prompts open with `head` characters."""
        self.most, self.reads, self.head = most, reads, head
        self.items: list[tuple[int, Item]] = []
        self._seen: set[str] = set()
        self._distinct, self._held, self._lead = 0, 0, ""

    def takes(self, texts: Sequence[str]) -> bool:
        """An engine's cache may hold less than a batch, so a text that opens prompts in two is computed twice."""
        most, room = self.most, BATCH_CHARACTERS
        if self._lead and texts[0] == self._lead:
            most, room = most + OVERRUN, 2 * room + len(self._lead)
        return len(self.items) * self.reads < most and self._distinct < room and self._held < HELD_CHARACTERS

    def add(self, place: int, item: Item, texts: Sequence[str]) -> None:
        self.items.append((place, item))
        self._held += self.reads * self.head
        for text in texts:
            self._held += self.reads * len(text)
            self._distinct += 0 if text in self._seen else len(text)
            self._seen.add(text)
        self._lead = texts[0]


class Waves:
    def __init__(
        self, poll: Poll, rules: Mapping[str, Rule], form: Form, prompt: VotePrompt, always: Sequence[str]
    ) -> None:
        """`rules` is by question, and `always` are the seats that are asked whether or not a rule needs them."""
        self.poll, self.rules, self._form, self._prompt, self._always = poll, rules, form, prompt, always
        jurors = [voter.juror for voter in poll.voters.values()]
        self._fake = any(juror.fake for juror in jurors)
        self._in_flight = BATCHES_IN_FLIGHT * max(juror.facts.replicas for juror in jurors)

    async def judge(self, items: Iterable[Item]) -> AsyncGenerator[Judged]:
        """Several batches are in flight, so that no seat idles while another finishes its wave."""
        running: deque[asyncio.Task[Judged]] = deque()
        try:
            for batch in self._batches(items):
                running.append(asyncio.create_task(self._judge(batch.items)))
                if len(running) == self._in_flight:
                    yield await running.popleft()
            while running:
                yield await running.popleft()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    def _batches(self, items: Iterable[Item]) -> Iterator[_Batch]:
        reads = len(self.rules) * (len(self._form.pairs) if self._form.compares else 1)
        batch = _Batch(FIRST_BATCH, reads, len(self._prompt.head))
        for place, item in enumerate(items):
            texts = self._prompt.in_order(item.evidence) or [""]
            if not batch.takes(texts):
                yield batch
                batch = _Batch(min(2 * batch.most, LARGEST_BATCH), reads, batch.head)
            batch.add(place, item, texts)
        if batch.items:
            yield batch

    async def _judge(self, batch: list[tuple[int, Item]]) -> Judged:
        judged: Judged = []
        by_rule: dict[int, list[tuple[Case, Verdict]]] = {id(rule): [] for rule in self.rules.values()}
        rules, label = list(self.rules.items()), cache(self._form.label)
        for place, item in batch:
            bodies, gold = [] if item.problem else self._prompt.bodies(item.evidence), label(item.gold)
            for number, (question, rule) in enumerate(rules, place * len(rules)):
                verdict = Verdict(item.id, question, reason=item.problem, gold=gold)
                verdict.fake, verdict.local_only = self._fake, item.local_only
                judged.append((item.number, verdict))
                if bodies:
                    by_rule[id(rule)].append((Case(number, bodies, question, item.evidence, item.local_only), verdict))
        await together(self._hear(self.rules[rows[0][0].question], rows) for rows in by_rule.values() if rows)
        return judged

    async def _hear(self, rule: Rule, rows: list[tuple[Case, Verdict]]) -> None:
        await self.poll.ask(self._always, going := rows)
        for at, wave in enumerate(rule.waves):
            await self.poll.ask(wave, going)
            if not (going := [going[place] for place in rule.settle(at, [verdict for _, verdict in going])]):
                break
        self.poll.note_endpoints(rows)
