"""Attention over a packed prefix tree whose keys and values lie anywhere in a pool.

Queries are in depth-first order, so those that may see a key form one range. A block of queries
visits only the keys whose range meets it, and no mask over all pairs is built.
"""

from dataclasses import dataclass, field

import numpy as np
import torch

from venire_kernels import lanes, tree_attention_cpu
from venire_kernels.lanes import Array

REFERENCE_BLOCK = 256


@dataclass(frozen=True)
class TreeLayout:
    """Which queries see which keys."""

    positions: Array  # [queries] int32: each query's place in its prompt
    keys: Array  # [keys, 4] int32: pool slot, position, first query that sees it, one past the last
    _blocks: dict[tuple[int, int | None], tuple[Array, Array]] = field(default_factory=dict, repr=False)

    def blocks(self, size: int, window: int | None) -> tuple[Array, Array]:
        """The keys of each block of `size` queries, end to end, and where each block's keys start."""
        if (size, window) not in self._blocks:
            seen = [self._seen_by(start, size, window) for start in range(0, len(self.positions), size)]
            self._blocks[size, window] = np.concatenate(seen), np.cumsum([0, *map(len, seen)])
        return self._blocks[size, window]

    def _seen_by(self, start: int, size: int, window: int | None) -> Array:
        _, position, first, end = self.keys.T
        seen = (first < start + size) & (end > start)
        if window is not None:
            seen &= position > self.positions[start : start + size].min() - window
        return np.compress(seen, self.keys, axis=0)

    def only(self, queries: Array) -> "TreeLayout":
        """The layout of these queries alone, which must be in ascending order."""
        keys = self.keys.copy()
        keys[:, 2:] = np.searchsorted(queries, keys[:, 2:])
        return TreeLayout(self.positions[queries], keys[keys[:, 2] < keys[:, 3]])


@dataclass(frozen=True)
class Scoring:
    """How one layer turns a query and a key into a score."""

    scale: float
    window: int | None = None
    softcap: float | None = None


def tree_attention(
    query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, layout: TreeLayout, scoring: Scoring
) -> torch.Tensor:
    """Takes query [queries, heads, size] and pools [kv heads, slots, size]; returns the shape of query."""
    if not lanes.suits(query, lanes.WIDTH * 4 // query.itemsize):
        return reference(query, keys, values, layout, scoring)
    size = tree_attention_cpu.queries_per_block(query.shape[1] // keys.shape[0])
    blocks = layout.blocks(size, scoring.window)
    numbers = float(scoring.scale), float(scoring.window or np.inf), float(scoring.softcap or 0)
    return tree_attention_cpu.attend(query, keys, values, (layout.positions, *blocks), numbers)


def reference(
    query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, layout: TreeLayout, scoring: Scoring
) -> torch.Tensor:
    seen, starts = layout.blocks(REFERENCE_BLOCK, scoring.window)
    positions = torch.from_numpy(layout.positions).to(query.device)
    exact = torch.promote_types(query.dtype, torch.float32)
    output = torch.empty_like(query, memory_format=torch.contiguous_format)
    for block, rows in enumerate(torch.arange(len(query), device=query.device).split(REFERENCE_BLOCK)):
        slot, position, first, end = torch.from_numpy(seen[starts[block] : starts[block + 1]]).to(query.device).T
        visible = (first <= rows[:, None]) & (rows[:, None] < end)
        if scoring.window is not None:
            visible &= positions[rows, None] - position < scoring.window
        grouped = query[rows].unflatten(1, (len(keys), -1)).to(exact)  # [rows, kv heads, group, size]
        scores = torch.einsum("qhgd,hkd->hgqk", grouped, keys[:, slot].to(exact)) * scoring.scale
        if scoring.softcap:
            scores = torch.tanh(scores / scoring.softcap) * scoring.softcap
        weights = scores.masked_fill(~visible, -torch.inf).softmax(-1)
        output[rows] = torch.einsum("hgqk,hkd->qhgd", weights, values[:, slot].to(exact)).flatten(1, 2).to(query.dtype)
    return output
