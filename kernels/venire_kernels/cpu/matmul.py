"""x @ weight.T in bfloat16, int16 or int8, with the scales and the gate applied as each tile is stored.

The weight is cut into panels of LANES outputs. A panel stays in the second-level cache while all
rows pass it, and meanwhile the next is fetched from memory.
"""

import numba
import numpy as np
import torch
from numba import prange

from venire_kernels import processor
from venire_kernels.cpu import TILE_ROWS as ROWS
from venire_kernels.cpu import WIDTH
from venire_kernels.cpu.lanes import Vector, array, claim, kernel, load, splat, step, store
from venire_kernels.cpu.rowwise import silu
from venire_kernels.cpu.tiles import LANES, accumulate, from_integers, prefetch, transpose
from venire_kernels.device import Array

TILES = 32  # in a task
APART = 16  # keeps the threads' counters in separate cache lines
DEEPEST = 1280  # words of a panel at a time: 320 kB
STRIDED = not processor.has_wide_registers()  # a lone tile then reads in a way that the processor does not foresee


def fits(weight: torch.Tensor) -> bool:
    return weight.shape[0] % LANES == 0 and weight.shape[1] % LANES == 0


def by_panel(outputs: torch.Tensor, gated: bool) -> torch.Tensor:
    """[outputs, ...] as [panels, LANES, ...]. A gated panel holds half gates and half of their ups."""
    if gated:
        outputs = outputs.unflatten(0, (2, -1, LANES // 2)).transpose(0, 1).flatten(0, 2)
    return torch.unflatten(outputs, 0, (-1, LANES))


def pack(weight: torch.Tensor, gated: bool) -> Array:
    """[panels, words of an input row, LANES]."""
    words = weight.contiguous().view(torch.int32)
    panels = array(torch.empty(len(words) // LANES, words.shape[1], LANES, dtype=torch.int32))
    _pack(panels, array(words), array(by_panel(torch.arange(len(words)) * words.shape[1], gated)))
    return panels


@kernel
def _pack(panels: Array, words: Array, starts: Array) -> None:
    for panel in prange(len(panels)):
        for word in range(0, words.shape[1], WIDTH):
            for lane in range(0, LANES, WIDTH):
                transpose(panels[panel], word * LANES + lane, words, word, starts[panel, lane:])


def multiply(
    x: torch.Tensor, row_scales: Array, panels: Array, columns: Array, gated: bool, dtype: torch.dtype
) -> torch.Tensor:
    """Each sum is multiplied by columns[panel, 0], has columns[panel, 1] added, and is scaled by its row.

    That holds for integers. For bfloat16 the scales and columns are not read.
    """
    output = torch.empty(len(x), len(panels) * LANES // (2 if gated else 1), dtype=dtype)
    scratch = torch.empty(torch.get_num_threads(), min(TILES, len(x) // ROWS + 2), ROWS * LANES, dtype=torch.float32)
    taken = np.empty(len(scratch) * APART, np.int64)
    _multiply(array(output), array(x.contiguous()), row_scales, panels, columns, array(scratch), taken)
    return output


@kernel
def _multiply(
    output: Array, x: Array, row_scales: Array, panels: Array, columns: Array, scratch: Array, taken: Array
) -> None:
    """Each thread has a run of tasks, so that it stays on a panel, and then helps with the others' runs."""
    threads, blocks = len(scratch), (len(x) + TILES * ROWS - 1) // (TILES * ROWS)
    tasks = len(panels) * blocks
    for run in range(threads):
        taken[run * APART] = 0
    for thread in prange(threads):
        for turn in range(threads):
            run = (numba.int64(thread) + turn) % threads
            task = tasks * run // threads + claim(taken, run * APART)
            while task < tasks * (run + 1) // threads:
                _block(output, x, row_scales, panels, columns, scratch[thread], task // blocks, task % blocks)
                task = tasks * run // threads + claim(taken, run * APART)


@step
def _block(
    output: Array, x: Array, row_scales: Array, panels: Array, columns: Array, scratch: Array, panel: int, block: int
) -> None:
    tiles, words, last = (len(x) + ROWS - 1) // ROWS, panels.shape[1], len(x) - 1
    # Words of the next panel, for each word that a tile passes.
    fetched = (LANES + tiles - 1) // tiles if tiles > 1 or STRIDED else 0
    for word in range(0, words, DEEPEST):
        depth = min(DEEPEST, words - word)
        for tile in range(block * TILES, min((block + 1) * TILES, tiles)):
            row, sums = tile * ROWS, scratch[tile % TILES if words > DEEPEST else 0]
            starts = (
                row * words + word,
                min(row + 1, last) * words + word,
                min(row + 2, last) * words + word,
                min(row + 3, last) * words + word,
                min(row + 4, last) * words + word,
                min(row + 5, last) * words + word,
            )
            accumulate(
                x, sums, word > 0, x, starts, 1, panels[panel, word], depth, depth * (LANES + tile * fetched), fetched
            )
            if word + depth == words:
                _finish(output, x, sums, row, panel, row_scales, columns, len(panels))


@step
def _finish(
    output: Array, x: Array, sums: Array, first: int, panel: int, row_scales: Array, columns: Array, panels: int
) -> None:
    width = output.shape[1] // panels
    for row in range(first, min(first + ROWS, len(x))):
        start = row * output.shape[1] + panel * width
        for lane in range(0, width, WIDTH):
            value = _scaled(x, sums, row - first, lane, row_scales[row:], columns[panel])
            if width < LANES:
                value = silu(value) * _scaled(x, sums, row - first, lane + width, row_scales[row:], columns[panel])
            store(output, start + lane, value)
        prefetch(output, start + ROWS * output.shape[1])


@step
def _scaled(x: Array, sums: Array, row: int, lane: int, row_scale: Array, columns: Array) -> Vector:
    value = load(sums, row * LANES + lane)
    if x.itemsize == 2:
        return value
    return (from_integers(value) * load(columns, lane) + load(columns, LANES + lane)) * splat(row_scale[0])
