"""Which pool slot holds which token of which prefix. The keys and values themselves are elsewhere."""

from dataclasses import dataclass, field

import numpy as np

from venire_kernels.device import Array

Node = int | str  # a slot, or the tenant at the root of a tree


def _nothing() -> Array:
    return np.empty(0, np.int32)


@dataclass
class Trail:
    """Where a prompt was last found. A reply keeps one, so that each of its steps walks only its new tokens."""

    tokens: Array = field(default_factory=_nothing)
    slots: Array = field(default_factory=_nothing)
    cache: "PrefixCache | None" = None
    step: int = 0


class PrefixCache:
    """A tree with a node for each token, in a fixed number of slots; the least recently used go first.

    Using a token uses all its ancestors, so evicting by age, deepest first, never orphans a slot.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._children: dict[tuple[Node, int], int] = {}  # (parent, token) -> slot
        self._edges: dict[int, tuple[Node, int]] = {}
        self._free = list(reversed(range(capacity)))
        self._never = np.iinfo(np.int64).max
        self._used = np.full(capacity, self._never)
        self._depth, self._born = np.zeros((2, capacity), np.int64)
        self._now, self._tenant = 0, ""
        self._last: tuple[Array, Array] = (_nothing(), _nothing())

    def grow(self, capacity: int) -> None:
        more = capacity - self.capacity
        self._free[:0] = reversed(range(self.capacity, capacity))
        self._used = np.concatenate([self._used, np.full(more, self._never)])
        self._depth, self._born, self.capacity = np.pad(self._depth, (0, more)), np.pad(self._born, (0, more)), capacity

    def tick(self) -> None:
        """Starts a step. What is matched or added from now on stays until the next one."""
        self._now += 1

    def match(self, tokens: Array, tenant: str = "", trail: Trail | None = None) -> Array:
        """The slots of the longest prefix that is cached for this tenant."""
        # Prompts come sorted, so most of this walk was just made.
        known = self._last[1][: common_length(tokens, self._last[0]) if tenant == self._tenant else 0]
        known = max(known, self._left_of(trail, tokens), key=len) if trail else known
        slots: list[int] = []
        node, self._tenant = int(known[-1]) if len(known) else tenant, tenant
        for token in tokens[len(known) :].tolist():
            if (slot := self._children.get((node, token))) is None:
                break
            slots.append(node := slot)
        return self._use(tokens, known, slots)

    def extend(self, tokens: Array, matched: Array, most: int, trail: Trail | None = None) -> Array:
        """Adds up to `most` tokens after those just matched, and returns the slots of the whole path."""
        wanted = tokens[len(matched) : len(matched) + most].tolist()
        if len(wanted) > len(self._free):
            self._evict(max(len(wanted), self.capacity // 16))
        slots = [self._free.pop() for _ in range(min(len(wanted), len(self._free)))]
        parents: list[Node] = [int(matched[-1]) if len(matched) else self._tenant, *slots]
        for slot, edge in zip(slots, zip(parents, wanted, strict=False), strict=False):
            self._children[edge], self._edges[slot] = slot, edge
        self._depth[slots], self._born[slots] = np.arange(len(matched), len(matched) + len(slots)), self._now
        path = self._use(tokens, matched, slots)
        if trail:
            trail.tokens, trail.slots, trail.cache, trail.step = tokens[: len(path)], path, self, self._now
        return path

    def _left_of(self, trail: Trail, tokens: Array) -> Array:
        """A slot that has not been evicted since still has all its ancestors."""
        slots = trail.slots[: common_length(tokens, trail.tokens)]
        stands = trail.cache is self and len(slots) and self._born[slots[-1]] <= trail.step
        return slots if stands else slots[:0]

    def _use(self, tokens: Array, known: Array, more: list[int]) -> Array:
        slots = np.concatenate([known, np.array(more, np.int32)])
        self._used[slots] = self._now
        self._last = tokens[: len(slots)], slots
        return slots

    def _evict(self, count: int) -> None:
        oldest = np.lexsort((-self._depth, self._used))[:count]
        oldest = oldest[self._used[oldest] < self._now]
        self._used[oldest] = self._born[oldest] = self._never
        for slot in oldest.tolist():
            del self._children[self._edges.pop(slot)]
            self._free.append(slot)


def common_length(left: Array, right: Array) -> int:
    length = min(len(left), len(right))
    different = np.flatnonzero(left[:length] != right[:length])
    return int(different[0]) if len(different) else length
