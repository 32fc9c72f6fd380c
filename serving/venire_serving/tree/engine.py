"""The tree engine's public face: it takes reads from any event loop, and steps until they are done."""

import asyncio
import threading
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jinja2 import TemplateError

from venire_serving.chat import Chat
from venire_serving.contract import Absence, Outcome, Precision, Read, Reading
from venire_serving.hub import first_line
from venire_serving.options import OptionTree
from venire_serving.tree import compute, loading
from venire_serving.tree.runner import Runner
from venire_serving.tree.scheduler import Probe, Scheduler

TOKEN_BUDGET = 1024
CACHE_BYTES = 512 << 20
MOST_SLOTS = 1 << 16
LONGEST_TOKEN = 128  # characters; a prompt that could not fit even so is not tokenised


@dataclass
class _Call:
    reads: Sequence[Read]
    outcomes: Future[list[Outcome]] = field(default_factory=Future)
    plans: list[tuple[OptionTree, list[Probe]] | Absence] = field(default_factory=list)
    unanswered: list[Probe] = field(default_factory=list)


class TreeEngine:
    def __init__(self, runner: Runner, chat: Chat, budget: int = TOKEN_BUDGET, cache_bytes: int = CACHE_BYTES) -> None:
        self.runner, self.chat = runner, chat
        self.computed_tokens = 0
        self._scheduler = Scheduler(budget, min(max(cache_bytes // runner.bytes_per_token, 2 * budget), MOST_SLOTS))
        self._arrivals: list[_Call] = []
        self._calls: list[_Call] = []
        self._alone: list[Probe] = []
        self._lock = threading.Lock()
        self._stepping = False

    @classmethod
    async def load(cls, folder: Path, precision: Precision = "auto") -> "TreeEngine":
        return cls(*await asyncio.wrap_future(compute.THREAD.submit(loading.load, folder, precision)))

    async def read(self, reads: Sequence[Read]) -> list[Outcome]:
        call = _Call(reads)
        with self._lock:
            self._arrivals.append(call)
        asyncio.get_running_loop().call_soon(self._wake)  # calls made together are then sorted together
        return await asyncio.wrap_future(call.outcomes)

    async def forget(self) -> None:
        """Empties the prefix cache."""
        await asyncio.wrap_future(compute.THREAD.submit(self._scheduler.forget))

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
        except Exception as error:  # a fault of ours must reach the callers, who would otherwise wait for ever
            for call in self._calls:
                with suppress(InvalidStateError):
                    call.outcomes.set_exception(error)
            self._calls, self._alone = [], []
            self._scheduler.waiting.clear()
            self._scheduler.forget()
        self._stepping = False
        self._wake()

    def _admit(self) -> None:
        with self._lock:
            arrivals, self._arrivals = self._arrivals, []
        self._calls += arrivals
        for call in arrivals:
            call.plans = [self._plan(read) for read in call.reads]
            call.unanswered = [probe for plan in call.plans if not isinstance(plan, Absence) for probe in plan[1]]
        probes = [probe for call in arrivals for probe in call.unanswered]
        self._scheduler.add(probe for probe in probes if len(probe.tokens) <= self.runner.longest_shared)
        self._alone += [probe for probe in probes if len(probe.tokens) > self.runner.longest_shared]

    def _plan(self, read: Read) -> tuple[OptionTree, list[Probe]] | Absence:
        context, characters = self.runner.context, sum(len(message["content"]) for message in read.messages)
        if characters > context * LONGEST_TOKEN:
            return Absence("too_long", f"the prompt has {characters} characters and the context holds {context} tokens")
        try:
            prompt, options = self.chat.tokens(read.messages), self.chat.options(read)
        except (TemplateError, ValueError, TypeError) as error:
            return Absence("refused", f"the chat template refused the prompt: {first_line(error)}")
        if not options.distinct:
            return Absence("invalid", "the model's tokenizer cannot tell the options apart")
        if (length := len(prompt) + max(map(len, options.forks))) > context:
            return Absence("too_long", f"the prompt has {length} tokens and the context holds {context}")
        return options, [Probe(np.array([*prompt, *path], np.int32), wanted) for path, wanted in options.forks.items()]

    def _step(self) -> None:
        self._alone = [probe for probe in self._alone if not probe.found.done()]
        if self._alone:
            self._run_alone(self._alone[0])
        if step := self._scheduler.next_step():
            for probe, found in zip(step.probes, self.runner.run(step, self._scheduler.cache.capacity), strict=True):
                probe.found.set_result(found)
            self.computed_tokens += len(step.tokens)

    def _run_alone(self, probe: Probe) -> None:
        try:
            probe.found.set_result(self.runner.run_alone(probe))
        except (RuntimeError, MemoryError) as error:  # no token budget bounds this pass
            probe.found.set_exception(error)
        self.computed_tokens += len(probe.tokens)


def _settle(call: _Call) -> bool:
    """Ends a call if it was cancelled or has all its answers, and says whether it did."""
    call.unanswered = [probe for probe in call.unanswered if not probe.found.done()]
    if call.outcomes.cancelled():
        for probe in call.unanswered:
            probe.found.cancel()
    elif not call.unanswered:
        with suppress(InvalidStateError):
            call.outcomes.set_result([plan if isinstance(plan, Absence) else _outcome(*plan) for plan in call.plans])
    return call.outcomes.done()


def _outcome(options: OptionTree, probes: list[Probe]) -> Outcome:
    for probe in probes:
        if error := probe.found.exception():
            return Absence("error", f"a prompt of {len(probe.tokens)} tokens failed: {first_line(error)}")
    found = {path: probe.found.result() for path, probe in zip(options.forks, probes, strict=True)}
    return Reading.of(options.masses(found))
