"""The tree engine's public face: it takes reads and writes from any event loop, and steps until they are done."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from venire_serving.chat import Chat
from venire_serving.contract import Absence, Outcome, Precision, Read, Stream, Write, Written
from venire_serving.hub import first_line
from venire_serving.tree import compute, loading, reads, writes
from venire_serving.tree.drafts import Habits
from venire_serving.tree.reads import PendingRead
from venire_serving.tree.runner import Past, Runner
from venire_serving.tree.scheduler import Probe, Scheduler
from venire_serving.tree.writes import PendingWrite
from venire_serving.vocabulary import Vocabulary

TOKEN_BUDGET = 1024
CACHE_BYTES = 512 << 20
GROWTH = 4  # the most that the cache grows by, for as long as the replies under way need it
MOST_SLOTS = 1 << 16
MOST_WRITES = 64  # under way at once
HEADROOM = 256  # tokens that a reply is expected to grow by
FREE_TOKENS = 40  # fed in one step, these take as long as the step's wait for the weights
LONGEST_TOKEN = 128  # characters; a prompt that could not fit even so is not tokenised


@dataclass
class _Call:
    requests: Sequence[Read | Write]
    stream: Stream | None = None
    outcomes: Future[list[Any]] = field(default_factory=Future)
    plans: list[PendingRead | PendingWrite | Absence] = field(default_factory=list)
    unfinished: list[PendingRead | PendingWrite] = field(default_factory=list)


class TreeEngine:
    def __init__(self, runner: Runner, chat: Chat, budget: int = TOKEN_BUDGET, cache_bytes: int = CACHE_BYTES) -> None:
        self.runner, self.chat = runner, chat
        self.computed_tokens = self.steps = 0
        self._least_slots = min(max(cache_bytes // runner.bytes_per_token, 2 * budget), MOST_SLOTS)
        self._most_slots = min(GROWTH * self._least_slots, MOST_SLOTS)
        self._scheduler = Scheduler(budget, self._least_slots)
        self._arrivals: list[_Call] = []
        self._calls: list[_Call] = []
        self._alone: list[Probe] = []
        self._writes: list[PendingWrite] = []
        self._habits = Habits()
        self._lock = threading.Lock()
        self._stepping = False

    @classmethod
    async def load(cls, folder: Path, precision: Precision = "auto") -> "TreeEngine":
        return cls(*await asyncio.wrap_future(compute.THREAD.submit(loading.load, folder, precision)))

    async def read(self, reads: Sequence[Read]) -> list[Outcome]:
        return await self._submit(_Call(reads))

    async def write(self, writes: Sequence[Write], stream: Stream | None = None) -> list[Written]:
        return await self._submit(_Call(writes, stream and partial(_relay, asyncio.get_running_loop(), stream)))

    async def forget(self) -> None:
        """Empties the prefix cache, and what drafts are made from."""
        self._habits = Habits()
        await asyncio.wrap_future(compute.THREAD.submit(self._scheduler.forget))

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        stops = {*self.runner.stop_tokens, self.chat.tokenizer.eos_token_id} - {None}
        return Vocabulary(self.chat, self.runner.vocabulary_size, sorted(stops))

    async def _submit(self, call: _Call) -> list[Any]:
        with self._lock:
            self._arrivals.append(call)
        asyncio.get_running_loop().call_soon(self._wake)  # calls made together are then sorted together
        return await asyncio.wrap_future(call.outcomes)

    def _wake(self) -> None:
        with self._lock:
            if not self._stepping and (self._calls or self._arrivals):
                self._stepping = True
                compute.THREAD.submit(self._advance)

    def _advance(self) -> None:
        """One step, and then back in line, so that the engines of a process take turns."""
        try:
            self._admit()
            self._step()
            self._calls = [call for call in self._calls if not _settle(call)]
            if not self._calls and self._scheduler.cache.capacity > 2 * self._least_slots:
                self._scheduler.forget()
                self.runner.release()
        except Exception as error:  # a fault of ours must reach the callers, who would otherwise wait for ever
            for call in self._calls:
                with suppress(InvalidStateError):
                    call.outcomes.set_exception(error)
            self._calls, self._alone, self._writes = [], [], []
            self._scheduler.waiting.clear()
            self._scheduler.forget()
        self._stepping = False
        self._wake()

    def _admit(self) -> None:
        with self._lock:
            arrivals, self._arrivals = self._arrivals, []
        self._calls += arrivals
        for call in arrivals:
            call.plans = [
                self._plan(request, call.stream and partial(call.stream, at))
                for at, request in enumerate(call.requests)
            ]
            call.unfinished = [plan for plan in call.plans if not isinstance(plan, Absence)]
        pending = [plan for call in arrivals for plan in call.unfinished]
        probes = [probe for plan in pending if isinstance(plan, PendingRead) for probe in plan.probes]
        self._scheduler.add(probe for probe in probes if len(probe.tokens) <= self.runner.longest_shared)
        self._alone += [probe for probe in probes if len(probe.tokens) > self.runner.longest_shared]
        self._writes += [plan for plan in pending if isinstance(plan, PendingWrite)]

    def _plan(self, request: Read | Write, grew: Callable[[str], None] | None) -> PendingRead | PendingWrite | Absence:
        context, characters = self.runner.context, sum(len(message["content"]) for message in request.messages)
        if characters > context * LONGEST_TOKEN:
            return Absence("too_long", f"the prompt has {characters} characters and the context holds {context} tokens")
        try:
            if isinstance(request, Read):
                return reads.plan(request, self.chat, context)
            reply = writes.begin(request, self.chat, self._vocabulary, context)
        except (TemplateError, ValueError, TypeError) as error:
            return Absence("refused", f"the chat template refused the prompt: {first_line(error)}")
        return reply if isinstance(reply, Absence) else PendingWrite(reply, self._vocabulary, self._habits, grew)

    def _step(self) -> None:
        started, before, running = time.perf_counter(), self.computed_tokens, self._running()
        computed = [sum(probe.computed for probe in write.probes.values()) for write in running]
        self._ask([write for write in running if not write.probes])
        self._alone = [probe for probe in self._alone if not probe.found.done()]
        if self._alone:
            self._run_alone(self._alone[0])
        if step := self._scheduler.next_step():
            for probe, found in zip(step.probes, self.runner.run(step, self._scheduler.cache.capacity), strict=True):
                probe.found.set_result(found)
            self.computed_tokens += len(step.tokens)
        shares = [sum(p.computed for p in w.probes.values()) - old for w, old in zip(running, computed, strict=True)]
        for write in running:
            write.advance()
        self.steps += 1
        seconds_a_token = (time.perf_counter() - started) / max(self.computed_tokens - before, 1)
        for write, share in zip(running, shares, strict=True):
            write.seconds += share * seconds_a_token

    def _running(self) -> list[PendingWrite]:
        """The oldest writes that the cache can hold at once; any more would evict each other in every step."""
        self._writes = [write for write in self._writes if not write.done()]
        running, slots = list[PendingWrite](), self._scheduler.budget
        for write in self._writes[: MOST_WRITES if self.runner.longest_shared else 1]:
            needed = len(write.reply.tokens) + (0 if write.started else HEADROOM)
            slots += needed
            if not running or slots <= self._most_slots or write.probes:  # logits must be taken in their own step
                running.append(write)
        slots = min(slots, self._most_slots)
        if running and slots > self._scheduler.cache.capacity:
            self._scheduler.cache.grow(min(slots * 3 // 2, self._most_slots))
        return running

    def _ask(self, writes: list[PendingWrite]) -> None:
        """A draft pays if its chance, times the time that a reply's token takes, is more than its own time."""
        least_chance = len(writes) / (FREE_TOKENS + 2 * len(writes))
        going, new = [], []
        for write in writes:
            if len(write.reply.tokens) + HEADROOM > self.runner.longest_shared:
                self._run_alone(write.ask(least_chance=1)[0], write.past)
            elif write.started:
                going += write.ask(least_chance)
            else:
                new += write.ask(least_chance=1)
        self._scheduler.add_first(going)
        self._scheduler.add(new)

    def _run_alone(self, probe: Probe, past: Past | None = None) -> None:
        try:
            probe.found.set_result(self.runner.run_alone(probe, past))
        except (RuntimeError, MemoryError) as error:  # no token budget bounds this pass
            probe.found.set_exception(error)
        self.computed_tokens += probe.computed


def _relay(loop: asyncio.AbstractEventLoop, stream: Stream, index: int, text: str) -> None:
    with suppress(RuntimeError):  # the caller's loop has closed
        loop.call_soon_threadsafe(stream, index, text)


def _settle(call: _Call) -> bool:
    """Ends a call if it was cancelled or has all its answers, and says whether it did."""
    call.unfinished = [plan for plan in call.unfinished if not plan.done()]
    if call.outcomes.cancelled():
        for plan in call.unfinished:
            plan.cancel()
    elif not call.unfinished:
        with suppress(InvalidStateError):
            call.outcomes.set_result([plan if isinstance(plan, Absence) else plan.outcome() for plan in call.plans])
    return call.outcomes.done()
