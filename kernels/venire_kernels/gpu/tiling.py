"""Cuts a tree's queries and keys into blocks, and lists the key blocks that each block of queries must visit."""

from typing import NamedTuple

import numpy as np
import torch

from venire_kernels.device import Array, staged, upload


class Tile(NamedTuple):
    """A row is a query under one of the heads that share a key head."""

    queries: int  # in all, with any padding
    group: int  # rows a query
    rows: int  # in a block
    keys: int  # in a block
    window: int | None

    @property
    def blocks(self) -> int:
        return -(-self.queries * self.group // self.rows)


class Tiling(NamedTuple):
    """All int32."""

    positions: torch.Tensor  # [queries]
    edges: torch.Tensor  # [2 * blocks + 1] in `visits`: where a block's unmasked visits start, then its masked ones
    visits: torch.Tensor  # key blocks
    table: torch.Tensor  # [key blocks, 4, keys]: slot, position, first query, one past the last


class Tilings:
    """A layout's tilings, each uploaded once for all layers.

    Given room for `most_keys`, they keep their addresses when refilled, so a CUDA graph can be replayed on a new tree.
    """

    def __init__(self, most_keys: int = 0) -> None:
        self._most_keys = most_keys
        self._made: dict[Tile, Tiling] = {}

    def get(self, positions: Array, keys: Array, tile: Tile, device: torch.device) -> Tiling:
        if tile in self._made:
            return self._made[tile]
        if self._most_keys:
            self._made[tile] = _room(tile, -(-self._most_keys // tile.keys), device)
            self.refill(positions, keys)
        else:
            self._made[tile] = Tiling(*(upload(part, device) for part in cut(positions, keys, tile)))
        return self._made[tile]

    def refill(self, positions: Array, keys: Array) -> None:
        for tile, tiling in self._made.items():
            for room, part in zip(tiling, cut(positions, keys, tile), strict=True):
                room[: len(part)].copy_(staged(part, room.device), non_blocking=True)


def cut(positions: Array, keys: Array, tile: Tile) -> list[Array]:
    """The parts of a `Tiling`. No query sees a padding key, whose slot is one that holds numbers."""
    count = len(positions)
    padding = np.tile(np.array([keys[0, 0], 0, count, 0], np.int32), (-len(keys) % tile.keys, 1))
    table = np.ascontiguousarray(np.concatenate([keys, padding]).reshape(-1, tile.keys, 4).transpose(0, 2, 1))
    (_, lowest, first, first_end), (_, highest, last_first, end) = table.min(2).T, table.max(2).T
    queries = np.arange(tile.blocks * tile.rows).reshape(-1, tile.rows) // tile.group
    start, stop = queries[:, :1], np.minimum(queries[:, -1:] + 1, count)
    met, whole = (first < stop) & (end > start), (last_first <= start) & (first_end >= stop)
    if tile.window is not None:
        places = positions[np.minimum(queries, count - 1)]
        met &= highest > places.min(1, keepdims=True) - tile.window
        whole &= lowest > places.max(1, keepdims=True) - tile.window
    kinds = np.stack([met & whole, met & ~whole], axis=1)  # [blocks, 2, key blocks]
    edges = np.concatenate([[0], kinds.sum(2).cumsum()])
    padded = np.concatenate([positions, np.zeros(tile.queries - count, np.int32)])
    return [part.astype(np.int32, copy=False) for part in (padded, edges, kinds.nonzero()[2], table)]


def _room(tile: Tile, key_blocks: int, device: torch.device) -> Tiling:
    shapes = [tile.queries], [2 * tile.blocks + 1], [tile.blocks * key_blocks], [key_blocks, 4, tile.keys]
    return Tiling(*(torch.zeros(shape, dtype=torch.int32, device=device) for shape in shapes))
