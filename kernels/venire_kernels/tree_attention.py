"""Attention over a packed prefix tree whose keys and values lie anywhere in a pool.

Queries are in depth-first order, so those that may see a key form one range. A block of queries
visits only the keys whose range meets it, and no mask over all pairs is built.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from venire_kernels import cpu
from venire_kernels.device import Array, is_gpu
from venire_kernels.gpu import trial
from venire_kernels.gpu.tiling import Tilings

NAME = "tree attention"
REFERENCE_BLOCK = 256
OWN_KEYS = 48


@dataclass(frozen=True)
class TreeLayout:
    """Which queries see which keys."""

    positions: Array  # [queries] int32: each query's place in its prompt
    keys: Array  # [keys, 4] int32: pool slot, position, first query that sees it, one past the last
    tilings: Tilings = field(default_factory=Tilings, repr=False)  # the same, as a GPU takes it
    _blocks: dict[tuple[int, int | None], tuple[Array, Array, Array]] = field(default_factory=dict, repr=False)

    def blocks(self, size: int, window: int | None) -> tuple[Array, Array, Array]:
        """Each block's keys, end to end; where its keys start; and where its queries, at most `size`, start.

        A query that brings many keys of its own, as each reply under way does, starts a block.
        """
        if (size, window) not in self._blocks:
            cuts = sorted({0, *np.flatnonzero(np.bincount(self.keys[:, 2]) > OWN_KEYS).tolist(), len(self.positions)})
            firsts = [*(first for start, end in pairwise(cuts) for first in range(start, end, size)), cuts[-1]]
            seen = [self._seen_by(start, end, window) for start, end in pairwise(firsts)]
            self._blocks[size, window] = np.concatenate(seen), np.cumsum([0, *map(len, seen)]), np.array(firsts)
        return self._blocks[size, window]

    def _seen_by(self, start: int, stop: int, window: int | None) -> Array:
        _, position, first, end = self.keys.T
        seen = (first < stop) & (end > start)
        if window is not None:
            seen &= position > self.positions[start:stop].min() - window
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
    query: Tensor, keys: Tensor, values: Tensor, layout: TreeLayout, scoring: Scoring,
    output: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """Takes query [queries, heads, size] and pools [kv heads, slots, size]; returns the shape of query.

    Rows past the layout's queries are padding, and nothing of use is put there.
    """
    output = torch.empty_like(query, memory_format=torch.contiguous_format) if output is None else output
    arguments = query, keys, values, layout, scoring, output
    if is_gpu(query.device):
        return trial.run(NAME, _on_gpu, reference, *arguments)
    return (_on_cpu if cpu.suits(query, cpu.WIDTH * 4 // query.itemsize) else reference)(*arguments)


def _on_cpu(query: Tensor, keys: Tensor, values: Tensor, layout: TreeLayout, scoring: Scoring, out: Tensor) -> Tensor:
    from venire_kernels.cpu.tree_attention import attend, queries_per_block

    blocks = layout.blocks(queries_per_block(query.shape[1] // keys.shape[0]), scoring.window)
    numbers = float(scoring.scale), float(scoring.window or np.inf), float(scoring.softcap or 0)
    attend(out, query, keys, values, (layout.positions, *blocks), numbers)
    return out


def _on_gpu(query: Tensor, keys: Tensor, values: Tensor, layout: TreeLayout, scoring: Scoring, out: Tensor) -> Tensor:
    from venire_kernels.gpu.tree_attention import attend, tile_for

    tile = tile_for(query, keys, scoring.window)
    tiling = layout.tilings.get(layout.positions, layout.keys, tile, query.device)
    attend(out, query.contiguous(), keys, values, tile, tiling, (scoring.scale, scoring.softcap or 0.0))
    return out


def reference(
    query: Tensor, keys: Tensor, values: Tensor, layout: TreeLayout, scoring: Scoring, output: Tensor | None = None
) -> Tensor:
    seen, starts, firsts = layout.blocks(REFERENCE_BLOCK, scoring.window)
    positions = torch.from_numpy(layout.positions).to(query.device)
    exact = torch.promote_types(query.dtype, torch.float32)
    output = torch.empty_like(query, memory_format=torch.contiguous_format) if output is None else output
    for block, rows in enumerate(torch.arange(len(positions), device=query.device).split(np.diff(firsts).tolist())):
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
