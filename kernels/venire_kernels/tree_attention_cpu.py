"""Tree attention on the CPU, flash-style.

A tile's lanes are queries (times the heads that share a key), and keys are broadcast one word at
a time. So keys are read from their pool slots with no gather, and softmax never crosses lanes.
"""

import numpy as np
import torch
from numba import prange

from venire_kernels.lanes import (
    LOG2_E,
    WIDTH,
    Array,
    Vector,
    array,
    claim,
    exp2,
    kernel,
    largest,
    load,
    maximum,
    splat,
    step,
    store,
    where_less,
)
from venire_kernels.tiles import LANES, accumulate, pair, transpose

ROWS = 4
CHUNK = 64  # keys scored at a time: their scores stay in the first-level cache
HIDDEN = -1e30
HEADROOM = 10  # a weight may reach 2 ** 10 before what was added earlier is scaled down
QUERY, POSITION, PEAK, SUM, SCORES = range(5)  # rows of a thread's scratch; the scores take CHUNK rows
TRANSPOSED = SCORES + CHUNK  # then, `size` rows each: the queries, the output so far, a chunk's values
_ROW_STARTS = np.arange(WIDTH, dtype=np.int32) * LANES

Blocks = tuple[Array, Array, Array]  # query positions; every block's keys; where each block's keys start
Numbers = tuple[float, float, float]  # scale; window; soft cap or 0


def queries_per_block(group: int) -> int:
    return max(1, LANES // group)


def attend(
    query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, blocks: Blocks, numbers: Numbers
) -> torch.Tensor:
    query = query.contiguous()
    output = torch.empty_like(query)
    threads, size = torch.get_num_threads(), query.shape[2]
    scratch = torch.empty(threads, TRANSPOSED + 3 * size, LANES, dtype=torch.float32)
    offsets = np.empty((threads, LANES), np.int32)
    span = queries_per_block(query.shape[1] // len(keys))
    work = array(scratch), offsets, np.zeros(1, np.int64)
    _attend(array(output), array(query), array(keys), array(values), *work, *blocks, span, *numbers)
    return output


@kernel
def _attend(
    output: Array, query: Array, keys: Array, values: Array, scratch: Array, offsets: Array, taken: Array,
    positions: Array, seen: Array, starts: Array, span: int, scale: float, window: float, softcap: float,
) -> None:  # fmt: skip
    for thread in prange(len(scratch)):
        _share(
            output, query, keys, values, scratch[thread], offsets[thread], taken,
            positions, seen, starts, span, scale, window, softcap,
        )  # fmt: skip


@step
def _share(
    output: Array, query: Array, keys: Array, values: Array, scratch: Array, offsets: Array, taken: Array,
    positions: Array, seen: Array, starts: Array, span: int, scale: float, window: float, softcap: float,
) -> None:  # fmt: skip
    """One thread's work: a block of queries under one key head at a time, until none is left."""
    blocks, group = len(starts) - 1, query.shape[1] // len(keys)
    for _ in range(blocks * len(keys)):
        head, block = divmod(claim(taken, 0), blocks)
        if head >= len(keys):
            break
        rows = min(span, len(query) - block * span) * group
        for row in range(0, rows, LANES):
            _start(scratch, offsets, query, positions, block * span, head, group, row, rows)
            for key in range(starts[block], starts[block + 1], CHUNK):
                chunk, later = seen[key : min(key + CHUNK, starts[block + 1])], key > starts[block]
                _score(scratch, keys[head], chunk, scale, softcap)
                _hide(scratch, chunk, window)
                _soften(scratch, keys[head], len(chunk), LOG2_E * (softcap if softcap else scale), later)
                _mix(scratch, values[head], chunk, later)
            _finish(scratch, offsets, output, min(LANES, rows - row))


@step
def _start(
    scratch: Array, offsets: Array, query: Array, positions: Array,
    first: int, head: int, group: int, row: int, rows: int,
) -> None:  # fmt: skip
    """Lays the tile's queries along the lanes. Spare lanes repeat the last query."""
    size = query.shape[2]
    words = size * query.itemsize // 4
    token, member = divmod(row, group)
    for lane in range(LANES):
        if lane and row + lane < rows:
            token, member = (token, member + 1) if member + 1 < group else (token + 1, 0)
        offsets[lane] = ((first + token) * query.shape[1] + head * group + member) * words
        scratch[QUERY, lane] = first + token
        scratch[POSITION, lane] = positions[first + token]
        scratch[PEAK, lane] = HIDDEN
        scratch[SUM, lane] = 0
    for lane in range(0, LANES, WIDTH):
        for word in range(0, words, WIDTH):
            transpose(scratch, (TRANSPOSED + word) * LANES + lane, query, word, offsets[lane:])


@step
def _score(scratch: Array, keys: Array, chunk: Array, scale: float, softcap: float) -> None:
    words, last = keys.shape[1] * keys.itemsize // 4, len(chunk) - 1
    for key in range(0, len(chunk), ROWS):
        starts = (
            chunk[key, 0] * words,
            chunk[min(key + 1, last), 0] * words,
            chunk[min(key + 2, last), 0] * words,
            chunk[min(key + 3, last), 0] * words,
        )
        accumulate(keys, scratch[SCORES + key], False, keys, starts, 1, scratch[TRANSPOSED], words)
    if softcap:
        for offset in range(SCORES * LANES, (SCORES + len(chunk)) * LANES, WIDTH):
            store(scratch, offset, _tanh(load(scratch, offset) * splat(scale / softcap)))


@step
def _tanh(x: Vector) -> Vector:
    """A series near zero, where the exponential form would cancel."""
    square = x * x
    series = x + x * square * (splat(-1 / 3) + square * (splat(2 / 15) + square * splat(-17 / 315)))
    exponential = splat(1.0) - splat(2.0) / (exp2(x * splat(2 * LOG2_E)) + splat(1.0))
    return where_less(square, splat(0.06), series, exponential)


@step
def _hide(scratch: Array, chunk: Array, window: float) -> None:
    hidden = splat(HIDDEN)
    for key in range(len(chunk)):
        position, first, end = chunk[key, 1], chunk[key, 2], chunk[key, 3]
        if first <= scratch[QUERY, 0] and scratch[QUERY, LANES - 1] < end and window == np.inf:
            continue
        for lane in range(0, LANES, WIDTH):
            offset, query = (SCORES + key) * LANES + lane, load(scratch, QUERY * LANES + lane)
            score = where_less(query, splat(end), load(scratch, offset), hidden)
            score = where_less(query, splat(first), hidden, score)
            score = where_less(load(scratch, POSITION * LANES + lane), splat(position + window), score, hidden)
            store(scratch, offset, score)


@step
def _soften(scratch: Array, pool: Array, count: int, factor: float, later: bool) -> None:
    """Turns scores into weights in place, and rescales what earlier chunks added to the new peak."""
    size, scale = pool.shape[1], splat(factor)
    mixed = (TRANSPOSED + size) * LANES
    for lane in range(0, LANES, WIDTH):
        scores = SCORES * LANES + lane
        peak = before = load(scratch, PEAK * LANES + lane)
        for key in range(count):
            peak = maximum(load(scratch, scores + key * LANES), peak)
        weight = load(scratch, SUM * LANES + lane)
        if not later or largest((peak - before) * scale) > HEADROOM:
            shrink = exp2((before - peak) * scale)
            weight = weight * shrink
            for offset in range(mixed + lane, mixed + size * LANES * later, LANES):
                store(scratch, offset, where_less(splat(1e-20), shrink, load(scratch, offset) * shrink, splat(0.0)))
        else:
            peak = before
        for key in range(0, count, 2):
            even, odd = exp2((load(scratch, scores + key * LANES) - peak) * scale), splat(0.0)
            if key + 1 < count:
                odd = exp2((load(scratch, scores + (key + 1) * LANES) - peak) * scale)
            weight = weight + (even + odd)
            if pool.itemsize == 2:
                store(scratch, scores + key // 2 * LANES, pair(even, odd))
            else:
                store(scratch, scores + key * LANES, even)
                store(scratch, scores + (key + 1) * LANES, odd)
        store(scratch, PEAK * LANES + lane, peak)
        store(scratch, SUM * LANES + lane, weight)


@step
def _mix(scratch: Array, values: Array, chunk: Array, later: bool) -> None:
    size, per_word = values.shape[1], 4 // values.itemsize
    packed, depth = (TRANSPOSED + 2 * size) * LANES, (len(chunk) + per_word - 1) // per_word
    for word in range(depth):
        even, odd = chunk[word * per_word, 0] * size, chunk[min(word * per_word + 1, len(chunk) - 1), 0] * size
        for column in range(0, size, WIDTH):
            value = load(values, even + column)
            if per_word == 2:
                value = pair(value, load(values, odd + column))
            store(scratch, packed + word * size + column, value)
    for column in range(0, size, ROWS):
        starts = (packed + column, packed + column + 1, packed + column + 2, packed + column + 3)
        accumulate(values, scratch[TRANSPOSED + size + column], later, scratch, starts, size, scratch[SCORES], depth)


@step
def _finish(scratch: Array, offsets: Array, output: Array, rows: int) -> None:
    size, per_word = output.shape[2], 4 // output.itemsize
    for first in range(0, rows, WIDTH):
        for column in range(0, size, WIDTH):
            transpose(scratch, SCORES * LANES, scratch, (TRANSPOSED + size + column) * LANES + first, _ROW_STARTS)
            for lane in range(first, min(first + WIDTH, rows)):
                mixed = load(scratch, (SCORES + lane - first) * LANES)
                store(output, offsets[lane] * per_word + column, mixed * splat(1 / scratch[SUM, lane]))
