"""Packs waiting prompts into steps of a bounded size. It touches no model, and returns plain data."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from venire_kernels.device import Array
from venire_kernels.tree_attention import TreeLayout
from venire_serving.contract import ALONE, Lane
from venire_serving.tree.cache import PrefixCache, Trail

LEAST_PROBES, TOKENS_A_PROBE = 128, 32  # bound a step's probes, as each takes a row of logits as wide as the vocabulary


@dataclass(eq=False)
class Probe:
    """A request for the probabilities of some tokens after a prompt, or with none named, for all the logits."""

    tokens: Array  # int32
    wanted: list[int]
    lane: Lane = ALONE
    trail: Trail | None = None
    found: Future[Any] = field(default_factory=Future)
    computed: int = 0  # tokens that were computed for its sake
    seconds: float = 0  # a read's share of the engine's time


@dataclass(frozen=True)
class Step:
    """One forward pass. Its tokens are in depth-first order."""

    tokens: Array
    slots: Array  # where each token's keys and values go
    layout: TreeLayout
    probes: list[Probe]  # those that this step answers
    rows: Array  # for each of them, the index of its last token

    def halves(self) -> list["Step"]:
        """Two steps that do the same, one after the other: a token's ancestors all come before it."""
        return [self._part(queries) for queries in np.array_split(np.arange(len(self.tokens)), 2)]

    def _part(self, queries: Array) -> "Step":
        inside = (queries[0] <= self.rows) & (self.rows <= queries[-1])
        probes, rows = list(compress(self.probes, inside)), self.rows[inside] - queries[0]
        return Step(self.tokens[queries], self.slots[queries], self.layout.only(queries), probes, rows)


class Scheduler:
    def __init__(self, budget: int, capacity: int) -> None:
        self.budget = budget
        self.cache = PrefixCache(capacity)
        self._waiting = {bulk: deque[Probe]() for bulk in (False, True)}
        self._capacity = capacity

    def add(self, probes: Iterable[Probe]) -> None:
        """Sorting puts prompts next to those that they share most with."""
        for probe in sorted(probes, key=lambda probe: (probe.lane.tenant, probe.tokens.tobytes())):
            self._waiting[probe.lane.bulk].append(probe)

    def add_first(self, probes: list[Probe]) -> None:
        """A reply under way needs a few tokens of each step, and waits for no prompt."""
        for probe in reversed(probes):
            self._waiting[probe.lane.bulk].appendleft(probe)

    def forget(self) -> None:
        self.cache = PrefixCache(self._capacity)

    def next_step(self, bulk: bool = False) -> Step | None:
        """A prompt that does not fit the budget is begun, and goes on from the cache in the next step."""
        self.cache.tick()
        fresh = np.zeros(self.cache.capacity, bool)  # the slots to compute
        paths: list[tuple[Probe, Array]] = []
        room, waiting = self.budget, self._waiting[bulk]
        while waiting and room > 0 and len(paths) < max(LEAST_PROBES, self.budget // TOKENS_A_PROBE):
            probe = waiting[0]
            if probe.found.done():
                waiting.popleft()
                continue
            if len(probe.tokens) > self.cache.capacity:
                self.cache.grow(len(probe.tokens) + 2 * self.budget)
                fresh = np.pad(fresh, (0, self.cache.capacity - len(fresh)))
            matched = self.cache.match(probe.tokens, probe.lane.tenant, probe.trail)
            slots = self.cache.extend(probe.tokens, matched, room, probe.trail)
            # A prompt that is cached whole still needs its last token's logits.
            new = slots[min(len(matched), len(probe.tokens) - 1) :]
            count = int(np.count_nonzero(~fresh[new]))
            room, probe.computed = room - count, probe.computed + count
            fresh[new] = True
            if len(new):
                paths.append((probe, slots))
            if len(slots) < len(probe.tokens):
                break
            waiting.popleft()
        return _pack(paths, fresh) if paths else None


def _pack(paths: list[tuple[Probe, Array]], fresh: Array) -> Step:
    paths.sort(key=lambda path: (path[0].lane.tenant, path[0].tokens[: len(path[1])].tobytes()))
    # A GPU's pool has far more slots than a step touches, so nothing here passes over them all.
    (position, first, end), seen = np.empty((3, len(fresh)), np.int32), np.zeros(len(fresh), bool)
    tokens, queries, keys, count = [], [], [], 0
    for probe, slots in paths:
        unseen = np.flatnonzero(~seen[slots])
        keys.append(slots[unseen])
        new = unseen[fresh[keys[-1]]]
        seen[keys[-1]], position[keys[-1]], first[keys[-1]] = True, unseen, count
        tokens.append(probe.tokens[new])
        queries.append(slots[new])
        first[queries[-1]] = np.arange(count, count + len(new))
        count += len(new)
        end[slots] = count
    used = np.concatenate(keys)
    computed = np.concatenate(queries)
    layout = TreeLayout(position[computed], np.stack([used, position[used], first[used], end[used]], axis=1))
    whole = [(probe, first[slots[-1]]) for probe, slots in paths if len(slots) == len(probe.tokens)]
    rows = np.array([row for _, row in whole], np.int64)
    return Step(np.concatenate(tokens), computed, layout, [probe for probe, _ in whole], rows)
