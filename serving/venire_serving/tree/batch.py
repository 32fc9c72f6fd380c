"""The reads and writes that a model has under way, and one step of them."""

import time

import torch

from venire_kernels import processor
from venire_serving.tree import writes
from venire_serving.tree.drafts import MOST_DRAFTED
from venire_serving.tree.flight import Flight
from venire_serving.tree.limits import Limits
from venire_serving.tree.reads import PendingRead
from venire_serving.tree.runner import Past, Runner
from venire_serving.tree.scheduler import Probe, Scheduler, Step
from venire_serving.tree.writes import PendingWrite

HEADROOM = 256  # tokens that a reply is expected to grow by
UNPLANNED_MEMORY = 1 << 30  # stands for a card's under Triton's interpreter


class Batch:
    def __init__(self, runner: Runner, budget: int | None = None, cache_bytes: int | None = None) -> None:
        self.computed_tokens = self.steps = self.splits = 0
        self._runner, self.limits = runner, _limits(runner, budget, cache_bytes)
        self.clear()
        if runner.on_gpu and runner.longest_shared:
            runner.reserve(self.limits.slots)
            runner.context = min(runner.context, self.limits.slots - MOST_DRAFTED)  # so that the pool never grows

    def add(self, pending: list[PendingRead | PendingWrite]) -> None:
        probes = [probe for one in pending if isinstance(one, PendingRead) for probe in one.probes]
        self.scheduler.add(probe for probe in probes if len(probe.tokens) <= self._runner.longest_shared)
        self._alone += [probe for probe in probes if len(probe.tokens) > self._runner.longest_shared]
        self.writes += [one for one in pending if isinstance(one, PendingWrite)]

    def clear(self) -> None:
        self.writes: list[PendingWrite] = []
        self._alone: list[Probe] = []
        self._flights: list[Flight] = []
        self.scheduler = Scheduler(self.limits.budget, self.limits.slots)

    def rest(self) -> None:
        """With nothing under way, gives back a cache that has more than doubled."""
        self.writes, self._flights, self.scheduler.budget = [], [], self.limits.budget
        if self.scheduler.cache.capacity > 2 * self.limits.slots:
            self.clear()
            self._runner.release()

    def step(self, bulk: bool) -> None:
        """A step serves one kind of lane, so that a caller who waits is not kept for a job's sake."""
        started, before, running = time.perf_counter(), self.computed_tokens, self._running(bulk)
        computed = [write.computed() for write in running]
        self._ask([write for write in running if not write.probes])
        self._alone = [probe for probe in self._alone if not probe.found.done()]
        if alone := next((probe for probe in self._alone if probe.lane.bulk == bulk), None):
            self._run_alone(alone)
        self._run(step := self.scheduler.next_step(bulk))
        shares = [write.computed() - earlier for write, earlier in zip(running, computed, strict=True)]
        writes.advance(running, self._runner.on_gpu)
        self.steps += 1
        seconds_a_token = (time.perf_counter() - started) / max(self.computed_tokens - before, 1)
        for write, share in zip(running, shares, strict=True):
            write.seconds += share * seconds_a_token
        for probe in [*(step.probes if step else ()), *([alone] if alone else ())]:
            probe.seconds = probe.computed * seconds_a_token

    def _run(self, step: Step | None) -> None:
        """A GPU's reads land a step late, so that the next step is tokenised, packed and launched while it works."""
        earlier, self._flights = self._flights, self._launch(step) if step else []
        if not self._runner.on_gpu:
            earlier, self._flights = self._flights, []
        for flight in earlier:
            flight.land()
        self.computed_tokens += len(step.tokens) if step else 0

    def _launch(self, step: Step, whole: bool = True) -> list[Flight]:
        """A step that runs out of memory is done in halves, and steps stay that small until the engine rests."""
        try:
            return [self._runner.run(step, self.scheduler.cache.capacity, taped=whole)]
        except torch.OutOfMemoryError:
            if len(step.tokens) == 1 and not whole:
                raise
        # Out here the traceback has let go of the failed pass's tensors.
        self._runner.tapes.clear()
        self.splits, self.scheduler.budget = self.splits + 1, min(self.scheduler.budget, -(-len(step.tokens) // 2))
        parts = step.halves() if len(step.tokens) > 1 else [step]  # perhaps only its graph lacked room
        return [flight for part in parts for flight in self._launch(part, whole=False)]

    def _running(self, bulk: bool) -> list[PendingWrite]:
        """The oldest writes that the cache can hold at once; any more would evict each other in every step."""
        self.writes = [write for write in self.writes if not write.done()]
        most, limit = self.limits.writes if self._runner.longest_shared else 1, self.scheduler.cache.capacity
        if self.writes and limit < self.limits.most_slots:
            limit = min(self.limits.most_slots, limit + processor.spare_bytes() // 4 // self._runner.bytes_per_token)
        running, slots = list[PendingWrite](), self.scheduler.budget
        for write in [write for write in self.writes if write.lane.bulk == bulk][:most]:
            slots += len(write.reply.tokens) + (0 if write.started else HEADROOM)
            if not running or slots <= limit or write.probes:  # logits must be taken in their own step
                running.append(write)
        if running and min(slots, limit) > self.scheduler.cache.capacity:
            self.scheduler.cache.grow(min(slots * 3 // 2, limit))
        return running

    def _ask(self, asking: list[PendingWrite]) -> None:
        """A draft pays if its chance, times the time that a reply's token takes, is more than its own time."""
        least_chance = len(asking) / (self.limits.free_tokens + 2 * len(asking))
        going, new = [], []
        for write in asking:
            if len(write.reply.tokens) + HEADROOM > self._runner.longest_shared:
                self._run_alone(write.ask(least_chance=1)[0], write.past)
            elif write.started:
                going += write.ask(least_chance)
            else:
                new += write.ask(least_chance=1)
        self.scheduler.add_first(going)
        self.scheduler.add(new)

    def _run_alone(self, probe: Probe, past: Past | None = None) -> None:
        try:
            self._runner.run_alone(probe, past).land()
        except (RuntimeError, MemoryError) as error:  # no token budget bounds this pass
            probe.found.set_exception(error)
        self.computed_tokens += probe.computed


def _limits(runner: Runner, budget: int | None, cache_bytes: int | None) -> Limits:
    if not runner.on_gpu:
        return Limits.of_cpu(runner.bytes_per_token, budget, cache_bytes)
    on_cuda = runner.device.type == "cuda"
    memory = torch.cuda.mem_get_info(runner.device) if on_cuda else (UNPLANNED_MEMORY, UNPLANNED_MEMORY)
    return Limits.of_gpu(runner.bytes_per_token, budget, cache_bytes, memory)
