"""The reads and writes that a model has under way, and one step of them."""

import time

import psutil

from venire_serving.tree.reads import PendingRead
from venire_serving.tree.runner import Past, Runner
from venire_serving.tree.scheduler import Probe, Scheduler
from venire_serving.tree.writes import PendingWrite

GROWTH = 4  # the most that the cache grows by, for as long as the replies under way need it
MOST_SLOTS = 1 << 16
MOST_WRITES = 64  # under way at once
HEADROOM = 256  # tokens that a reply is expected to grow by
FREE_TOKENS = 40  # fed in one step, these take as long as the step's wait for the weights


class Batch:
    def __init__(self, runner: Runner, budget: int, cache_bytes: int) -> None:
        self.computed_tokens = self.steps = 0
        self._least_slots = min(max(cache_bytes // runner.bytes_per_token, 2 * budget), MOST_SLOTS)
        self._most_slots = min(GROWTH * self._least_slots, MOST_SLOTS)
        self.scheduler, self._runner = Scheduler(budget, self._least_slots), runner
        self.writes: list[PendingWrite] = []
        self._alone: list[Probe] = []

    def add(self, pending: list[PendingRead | PendingWrite]) -> None:
        probes = [probe for one in pending if isinstance(one, PendingRead) for probe in one.probes]
        self.scheduler.add(probe for probe in probes if len(probe.tokens) <= self._runner.longest_shared)
        self._alone += [probe for probe in probes if len(probe.tokens) > self._runner.longest_shared]
        self.writes += [one for one in pending if isinstance(one, PendingWrite)]

    def clear(self) -> None:
        self.writes, self._alone, self.scheduler = [], [], Scheduler(self.scheduler.budget, self._least_slots)

    def rest(self) -> None:
        """With nothing under way, gives back a cache that has more than doubled."""
        self.writes = []
        if self.scheduler.cache.capacity > 2 * self._least_slots:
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
        if step := self.scheduler.next_step(bulk):
            for probe, found in zip(step.probes, self._runner.run(step, self.scheduler.cache.capacity), strict=True):
                probe.found.set_result(found)
            self.computed_tokens += len(step.tokens)
        shares = [write.computed() - earlier for write, earlier in zip(running, computed, strict=True)]
        for write in running:
            write.advance()
        self.steps += 1
        seconds_a_token = (time.perf_counter() - started) / max(self.computed_tokens - before, 1)
        for write, share in zip(running, shares, strict=True):
            write.seconds += share * seconds_a_token

    def _running(self, bulk: bool) -> list[PendingWrite]:
        """The oldest writes that the cache can hold at once; any more would evict each other in every step."""
        self.writes = [write for write in self.writes if not write.done()]
        most = MOST_WRITES if self._runner.longest_shared else 1
        spare = psutil.virtual_memory().available // 4 // self._runner.bytes_per_token if self.writes else 0
        limit = min(self._most_slots, self.scheduler.cache.capacity + spare)
        running, slots = list[PendingWrite](), self.scheduler.budget
        for write in [write for write in self.writes if write.lane.bulk == bulk][:most]:
            slots += len(write.reply.tokens) + (0 if write.started else HEADROOM)
            if not running or slots <= limit or write.probes:  # logits must be taken in their own step
                running.append(write)
        if running and min(slots, limit) > self.scheduler.cache.capacity:
            self.scheduler.cache.grow(min(slots * 3 // 2, limit))
        return running

    def _ask(self, writes: list[PendingWrite]) -> None:
        """A draft pays if its chance, times the time that a reply's token takes, is more than its own time."""
        least_chance = len(writes) / (FREE_TOKENS + 2 * len(writes))
        going, new = [], []
        for write in writes:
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
            probe.found.set_result(self._runner.run_alone(probe, past))
        except (RuntimeError, MemoryError) as error:  # no token budget bounds this pass
            probe.found.set_exception(error)
        self.computed_tokens += probe.computed
