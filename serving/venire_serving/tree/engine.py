"""The tree engine's public face: it takes reads and writes from any event loop, and steps until they are done."""

import asyncio
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from venire_serving.chat import Chat
from venire_serving.contract import ALONE, Absence, Lane, ModelError, Outcome, Precision, Read, Stream, Write, Written
from venire_serving.plans import plan_read, plan_write
from venire_serving.tree import compute, loading
from venire_serving.tree.batch import Batch
from venire_serving.tree.drafts import Habits
from venire_serving.tree.reads import PendingRead
from venire_serving.tree.runner import Runner
from venire_serving.tree.writes import PendingWrite

if TYPE_CHECKING:
    from venire_serving.turns import Turns
    from venire_serving.vocabulary import Vocabulary

PATIENCE_SECONDS = 20  # bulk work that has given way for this long gets one step
PAUSE_SECONDS = 0.02


@dataclass
class _Call:
    requests: Sequence[Read | Write]
    lane: Lane
    stream: Stream | None = None
    outcomes: Future[list[Any]] = field(default_factory=Future)
    plans: list[PendingRead | PendingWrite | Absence] = field(default_factory=list)
    unfinished: list[PendingRead | PendingWrite] = field(default_factory=list)


class TreeEngine:
    def __init__(self, runner: Runner, chat: Chat, budget: int | None = None, cache_bytes: int | None = None) -> None:
        self.runner, self.chat, self.batch = runner, chat, Batch(runner, budget, cache_bytes)
        self.turns: Turns | None = None  # set where other processes' engines share the cores
        self._arrivals: list[_Call] = []
        self._calls: list[_Call] = []
        self._habits = lru_cache(16)(lambda tenant: Habits())
        self._lock = threading.Lock()
        self._stepping, self._bulk_served = False, 0.0

    @classmethod
    async def load(cls, folder: Path, precision: Precision = "auto", cache_bytes: int | None = None) -> "TreeEngine":
        runner, chat = await asyncio.wrap_future(compute.THREAD.submit(loading.load, folder, precision))
        try:
            return await asyncio.wrap_future(compute.THREAD.submit(cls, runner, chat, cache_bytes=cache_bytes))
        except torch.OutOfMemoryError as error:
            raise ModelError(f"The GPU has no room left for the KV pool of the model in {folder}.") from error

    async def read(self, reads: Sequence[Read], lane: Lane = ALONE) -> list[Outcome]:
        return await self._submit(_Call(reads, lane))

    async def write(self, writes: Sequence[Write], stream: Stream | None = None, lane: Lane = ALONE) -> list[Written]:
        return await self._submit(_Call(writes, lane, stream and partial(_relay, asyncio.get_running_loop(), stream)))

    async def forget(self) -> None:
        """Empties the prefix cache, and what drafts are made from."""
        self._habits.cache_clear()
        await asyncio.wrap_future(compute.THREAD.submit(lambda: self.batch.scheduler.forget()))

    @cached_property
    def vocabulary(self) -> "Vocabulary":
        from venire_serving.vocabulary import Vocabulary  # reads need no grammar library

        return Vocabulary(self.chat, self.runner.vocabulary_size, self.runner.stop_tokens)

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
            with self.turns.take() if self.turns else nullcontext():
                stepped = self._step()
            self._calls = [call for call in self._calls if not _settle(call)]
            if not (self._calls or self._arrivals):
                self._bulk_served = 0.0
                self.batch.rest()
            elif not stepped:
                time.sleep(PAUSE_SECONDS)
        except Exception as error:  # a fault of ours must reach the callers, who would otherwise wait for ever
            with self._lock:
                calls, self._calls, self._arrivals = [*self._calls, *self._arrivals], [], []
            for call in calls:
                with suppress(InvalidStateError):
                    call.outcomes.set_exception(error)
            self.batch.clear()
        self._stepping = False
        self._wake()

    def _step(self) -> bool:
        """False if all that it has is bulk work, which gives way to another engine's caller."""
        now = time.monotonic()
        if not self._bulk_served or not any(call.lane.bulk for call in (*self._calls, *self._arrivals)):
            self._bulk_served = now
        urgent = any(not call.lane.bulk for call in (*self._calls, *self._arrivals))
        bulk = now - self._bulk_served > PATIENCE_SECONDS or not (urgent or (self.turns and self.turns.hurried()))
        if not (bulk or urgent):
            return False
        self._admit(bulk)
        self.batch.step(bulk)
        self._bulk_served = time.monotonic() if bulk else self._bulk_served
        return True

    def _admit(self, bulk: bool) -> None:
        with self._lock:
            arrivals = [call for call in self._arrivals if call.lane.bulk == bulk]
            self._arrivals = [call for call in self._arrivals if call.lane.bulk != bulk]
        self._calls += arrivals
        for call in arrivals:
            call.plans = [self._plan(call, at) for at in range(len(call.requests))]
            call.unfinished = [plan for plan in call.plans if not isinstance(plan, Absence)]
        self.batch.add([plan for call in arrivals for plan in call.unfinished])

    def _plan(self, call: _Call, at: int) -> PendingRead | PendingWrite | Absence:
        if isinstance(request := call.requests[at], Read):
            read = plan_read(request, self.chat, self.runner.context)
            return read if isinstance(read, Absence) else PendingRead(read, call.lane)
        if isinstance(write := plan_write(request, self.chat, self.vocabulary, self.runner.context), Absence):
            return write
        grew = call.stream and partial(call.stream, at)
        return PendingWrite(write, call.lane, self.vocabulary, self._habits(call.lane.tenant), grew)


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
