"""Tree attention in Triton, flash-style, for prompts and for decoding alike.

A program takes one block of rows under one key head, so the heads of a group, and the replies that share a
prefix, read each key once. When blocks are too few to fill the card, each one's keys are split among programs.
"""

from functools import cache
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from venire_kernels.device import INTERPRETED
from venire_kernels.gpu.tiling import Tile, Tiling

MOST_SPLITS = 32
MANY_ROWS = 1024  # past this, a step is reading prompts, and larger blocks pay
ROOMY = 200_000  # bytes of shared memory: Hopper and data-centre Blackwell have more, and consumer cards 101,376
LOG2_E = tl.constexpr(1.4426950408889634)
NOTHING = tl.constexpr(-1e30)  # the peak of a row that has seen no key; minus infinity would make NaNs
WIDEN = tl.constexpr(INTERPRETED)  # the interpreter has no bfloat16 product


class Card(NamedTuple):
    processors: int
    shared_bytes: int


@cache
def card(device: torch.device) -> Card:
    if device.type != "cuda":
        return Card(1, 101_376)
    found = torch.cuda.get_device_properties(device)
    return Card(found.multi_processor_count, found.shared_memory_per_block_optin)  # type: ignore[attr-defined]


def tile_for(query: Tensor, keys: Tensor, window: int | None) -> Tile:
    """Blocks as large as the work calls for and shared memory allows."""
    queries, group, load = len(query), query.shape[1] // len(keys), _load(query)
    rows = 16 if queries * group <= 16 else 64 if queries * group <= MANY_ROWS else 128
    most_rows, keys_a_block = (128, 64) if load <= 256 else (64, 32) if load <= 512 else (16, 16)
    return Tile(queries, group, min(rows, most_rows), keys_a_block, window)


def attend(
    output: Tensor, query: Tensor, keys: Tensor, values: Tensor, tile: Tile, tiling: Tiling,
    numbers: tuple[float, float],
) -> None:  # fmt: skip
    """`numbers` are the scale and the soft cap, or 0. The launch depends on shapes alone, as a CUDA graph needs."""
    (queries, heads, size), (scale, softcap), found = query.shape, numbers, card(query.device)
    splits = max(1, min(2 * found.processors // (tile.blocks * len(keys)), MOST_SPLITS))
    parts = query.new_empty(splits if splits > 1 else 0, queries * heads, size, dtype=torch.float32)
    masses = parts.new_empty(parts.shape[:2])
    sizes = {"SIZE": size, "WIDTH": _width(query)}
    _attend[tile.blocks, len(keys), splits](
        output, parts, masses, query, keys, values, *tiling, queries, keys.shape[1], tile.window or 0,
        float(scale), float(softcap), GROUP=tile.group, ROWS=tile.rows, KEYS=tile.keys, WINDOWED=bool(tile.window),
        CAPPED=bool(softcap), **sizes, num_warps=8 if tile.rows * sizes["WIDTH"] > 64 * 128 else 4,
        num_stages=4 if found.shared_bytes > ROOMY else 3, enable_fp_fusion=True,
    )  # fmt: skip
    if splits > 1:
        _merge[(queries * heads,)](output, parts, masses, splits, SPLITS=MOST_SPLITS, **sizes, enable_fp_fusion=True)


def _width(query: Tensor) -> int:
    return max(16, 1 << (query.shape[2] - 1).bit_length())


def _load(query: Tensor) -> int:
    """What a head weighs on a block, in bytes. float32 counts double, as it uses no tensor cores."""
    return _width(query) * (2 if query.itemsize == 2 else 8)


@triton.jit(do_not_specialize=["queries", "slots", "window"])
def _attend(
    output: tl.tensor, parts: tl.tensor, masses: tl.tensor, query: tl.tensor, keys: tl.tensor, values: tl.tensor,
    positions: tl.tensor, edges: tl.tensor, visits: tl.tensor, table: tl.tensor, queries: tl.tensor, slots: tl.tensor,
    window: tl.tensor, scale: tl.tensor, softcap: tl.tensor, GROUP: tl.constexpr, ROWS: tl.constexpr,
    KEYS: tl.constexpr, WINDOWED: tl.constexpr, CAPPED: tl.constexpr, SIZE: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    block, head, split, splits = tl.program_id(0), tl.program_id(1), tl.program_id(2), tl.num_programs(2)
    row, column = block * ROWS + tl.arange(0, ROWS), tl.arange(0, WIDTH)
    token, heads = row // GROUP, tl.num_programs(1) * GROUP
    place = token * heads + head * GROUP + row % GROUP
    cells, real = place[:, None] * SIZE + column[None, :], (token < queries)[:, None] & (column < SIZE)[None, :]
    asked = tl.load(query + cells, real, 0.0)
    reach = tl.load(positions + token, token < queries, 0) - window
    mine = head.to(tl.int64) * slots * SIZE

    start, middle, stop = tl.load(edges + 2 * block), tl.load(edges + 2 * block + 1), tl.load(edges + 2 * block + 2)
    share = (stop - start + splits - 1) // splits
    start, stop = start + split * share, tl.minimum(start + (split + 1) * share, stop)
    peak, total = tl.full([ROWS], NOTHING, tl.float32), tl.zeros([ROWS], tl.float32)
    mixed = tl.zeros([ROWS, WIDTH], tl.float32)
    for masked in tl.static_range(2):
        for visit in range(
            tl.maximum(start, middle) if masked else start, stop if masked else tl.minimum(stop, middle)
        ):
            entries = table + tl.load(visits + visit) * (4 * KEYS) + tl.arange(0, KEYS)
            pooled = mine + tl.load(entries).to(tl.int64)[:, None] * SIZE + column[None, :]
            scores = _product(asked, tl.trans(_fetch(keys + pooled, SIZE, WIDTH)), tl.zeros([ROWS, KEYS], tl.float32))
            if CAPPED:
                scores = (2 * tl.sigmoid(scores * (2 * scale / softcap)) - 1) * (softcap * LOG2_E)
            else:
                scores *= scale * LOG2_E
            if masked:
                first, end = tl.load(entries + 2 * KEYS), tl.load(entries + 3 * KEYS)
                seen = (first[None, :] <= token[:, None]) & (token[:, None] < end[None, :])
                if WINDOWED:
                    seen &= tl.load(entries + KEYS)[None, :] > reach[:, None]
                scores = tl.where(seen, scores, float("-inf"))
            higher = tl.maximum(peak, tl.max(scores, 1))
            weights, fade = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
            peak, total = higher, total * fade + tl.sum(weights, 1)
            value = _fetch(values + pooled, SIZE, WIDTH)
            mixed = _product(weights.to(value.dtype), value, mixed * fade[:, None])

    total = tl.maximum(total, 1e-30)
    mixed /= total[:, None]
    if splits == 1:
        tl.store(output + cells, mixed.to(output.dtype.element_ty), real)
    else:
        before = split * queries * heads
        tl.store(parts + before * SIZE + cells, mixed, real)
        tl.store(masses + before + place, peak + tl.log2(total), token < queries)


@triton.jit
def _fetch(cells: tl.tensor, SIZE: tl.constexpr, WIDTH: tl.constexpr) -> tl.tensor:
    return tl.load(cells) if SIZE == WIDTH else tl.load(cells, (tl.arange(0, WIDTH) < SIZE)[None, :], 0.0)


@triton.jit
def _product(left: tl.tensor, right: tl.tensor, onto: tl.tensor) -> tl.tensor:
    if WIDEN:
        left, right = left.to(tl.float32), right.to(tl.float32)
    return tl.dot(left, right, onto, input_precision="ieee")


@triton.jit(do_not_specialize=["splits"])
def _merge(
    output: tl.tensor, parts: tl.tensor, masses: tl.tensor, splits: tl.tensor, SPLITS: tl.constexpr,
    SIZE: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    """Weighs each split's result by the mass of its scores, which is given as a logarithm."""
    split, column = tl.arange(0, SPLITS), tl.arange(0, WIDTH)
    places, real = split * tl.num_programs(0) + tl.program_id(0), split < splits
    mass = tl.load(masses + places, real, float("-inf"))
    weights = tl.exp2(mass - tl.max(mass, 0))
    found = tl.load(parts + places[:, None] * SIZE + column[None, :], real[:, None] & (column < SIZE)[None, :], 0.0)
    merged = tl.sum(found * weights[:, None], 0) / tl.sum(weights, 0)
    tl.store(output + tl.program_id(0) * SIZE + column, merged.to(output.dtype.element_ty), column < SIZE)
