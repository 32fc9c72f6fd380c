"""Which pool slot holds which token of which prefix. The keys and values themselves are elsewhere."""

import numpy as np

from venire_kernels.lanes import Array

Node = int | str  # a slot, or the tenant at the root of a tree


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
        self._depth = np.zeros(capacity, np.int64)
        self._now, self._tenant = 0, ""
        self._last: tuple[Array, Array] = (np.empty(0, np.int32), np.empty(0, np.int32))

    def grow(self, capacity: int) -> None:
        more = capacity - self.capacity
        self._free[:0] = reversed(range(self.capacity, capacity))
        self._used = np.concatenate([self._used, np.full(more, self._never)])
        self._depth, self.capacity = np.pad(self._depth, (0, more)), capacity

    def tick(self) -> None:
        """Starts a step. What is matched or added from now on stays until the next one."""
        self._now += 1

    def match(self, tokens: Array, tenant: str = "") -> Array:
        """The slots of the longest prefix that is cached for this tenant."""
        # Prompts come sorted, so most of this walk was just made.
        shared = common_length(tokens, self._last[0]) if tenant == self._tenant else 0
        slots: list[int] = []
        node, self._tenant = int(self._last[1][shared - 1]) if shared else tenant, tenant
        for token in tokens[shared:].tolist():
            if (slot := self._children.get((node, token))) is None:
                break
            slots.append(node := slot)
        return self._use(tokens, self._last[1][:shared], slots)

    def extend(self, tokens: Array, matched: Array, most: int) -> Array:
        """Adds up to `most` tokens after those just matched, and returns the slots of the whole path."""
        wanted = tokens[len(matched) : len(matched) + most].tolist()
        if len(wanted) > len(self._free):
            self._evict(max(len(wanted), self.capacity // 16))
        slots = [self._free.pop() for _ in range(min(len(wanted), len(self._free)))]
        parents: list[Node] = [int(matched[-1]) if len(matched) else self._tenant, *slots]
        for slot, edge in zip(slots, zip(parents, wanted, strict=False), strict=False):
            self._children[edge], self._edges[slot] = slot, edge
        self._depth[slots] = np.arange(len(matched), len(matched) + len(slots))
        return self._use(tokens, matched, slots)

    def _use(self, tokens: Array, known: Array, more: list[int]) -> Array:
        slots = np.concatenate([known, np.array(more, np.int32)])
        self._used[slots] = self._now
        self._last = tokens[: len(slots)], slots
        return slots

    def _evict(self, count: int) -> None:
        oldest = np.lexsort((-self._depth, self._used))[:count]
        oldest = oldest[self._used[oldest] < self._now]
        self._used[oldest] = self._never
        for slot in oldest.tolist():
            del self._children[self._edges.pop(slot)]
            self._free.append(slot)


def common_length(left: Array, right: Array) -> int:
    length = min(len(left), len(right))
    different = np.flatnonzero(left[:length] != right[:length])
    return int(different[0]) if len(different) else length
