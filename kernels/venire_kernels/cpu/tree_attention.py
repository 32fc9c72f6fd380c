"""Tree attention on the CPU, flash-style.

A tile's lanes are queries (times the heads that share a key), and keys are broadcast one word at
a time. So keys are read from their pool slots with no gather, and softmax never crosses lanes.
A reply's few queries would leave most lanes idle, so in float32 their products run along the head.
"""

import numpy as np
import torch
from numba import prange

from venire_kernels import processor
from venire_kernels.cpu import WIDTH
from venire_kernels.cpu.lanes import (
    LOG2_E,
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
    total,
    where_less,
)
from venire_kernels.cpu.tiles import LANES, accumulate, accumulate_narrow, pair, prefetch, transpose
from venire_kernels.device import Array

ROWS = 4
NARROW = 2 * WIDTH  # a tile with no more queries than this is worked a vector at a time, with twice the rows
FEW = 4 if processor.has_wide_registers() else 9  # queries
CHUNK = 64  # keys scored at a time: their scores stay in the first-level cache
HIDDEN = -1e30
HEADROOM = 10  # a weight may reach 2 ** 10 before what was added earlier is scaled down
QUERY, POSITION, PEAK, SUM, SCORES = range(5)  # rows of a thread's scratch; the scores take CHUNK rows
TRANSPOSED = SCORES + CHUNK  # then, `size` rows each: the queries, the output so far, a chunk's values
_ROW_STARTS = np.arange(WIDTH, dtype=np.int32) * LANES

Blocks = tuple[Array, Array, Array, Array]  # query positions, and then `TreeLayout.blocks`
Numbers = tuple[float, float, float]  # scale; window; soft cap or 0


def queries_per_block(group: int) -> int:
    return max(1, LANES // group)


def attend(
    output: torch.Tensor, query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, blocks: Blocks,
    numbers: Numbers,
) -> None:  # fmt: skip
    threads, size = torch.get_num_threads(), query.shape[2]
    scratch = torch.empty(threads, TRANSPOSED + 3 * size, LANES, dtype=torch.float32)
    work = array(scratch), np.empty((threads, LANES), np.int32), np.zeros(1, np.int64)
    _attend(array(output), array(query.contiguous()), array(keys), array(values), *work, *blocks, *numbers)


@kernel
def _attend(
    output: Array, query: Array, keys: Array, values: Array, scratch: Array, offsets: Array, taken: Array,
    positions: Array, seen: Array, starts: Array, firsts: Array, scale: float, window: float, softcap: float,
) -> None:  # fmt: skip
    for thread in prange(len(scratch)):
        _share(
            output, query, keys, values, scratch[thread], offsets[thread], taken,
            positions, seen, starts, firsts, scale, window, softcap,
        )  # fmt: skip


@step
def _share(
    output: Array, query: Array, keys: Array, values: Array, scratch: Array, offsets: Array, taken: Array,
    positions: Array, seen: Array, starts: Array, firsts: Array, scale: float, window: float, softcap: float,
) -> None:  # fmt: skip
    """One thread's work: a block of queries under one key head at a time, until none is left."""
    blocks, group = len(starts) - 1, query.shape[1] // len(keys)
    for _ in range(blocks * len(keys)):
        head, block = divmod(claim(taken, 0), blocks)
        if head >= len(keys):
            break
        rows = (firsts[block + 1] - firsts[block]) * group
        few = offsets[: rows if rows <= FEW and query.itemsize == 4 else 0]
        for row in range(0, rows, LANES):
            width = LANES if rows - row > NARROW else (rows - row + WIDTH - 1) // WIDTH * WIDTH
            _start(scratch, offsets, query, positions, firsts[block], head, group, row, rows, width)
            for key in range(starts[block], starts[block + 1], CHUNK):
                chunk, later = seen[key : min(key + CHUNK, starts[block + 1])], key > starts[block]
                if len(few):
                    _score_few(scratch, query, few, keys[head], values[head], seen[key:], len(chunk))
                else:
                    _score(scratch, keys[head], values[head], seen[key:], len(chunk), width)
                _cap(scratch, len(chunk), scale, softcap)
                _hide(scratch, chunk, window, width)
                _soften(scratch, keys[head], len(chunk), LOG2_E * (softcap if softcap else scale), later, width)
                if len(few):
                    _mix_few(scratch, values[head], chunk, later, rows)
                else:
                    _mix(scratch, values[head], chunk, later, width)
            _finish(scratch, offsets, output, min(LANES, rows - row))


@step
def _start(
    scratch: Array, offsets: Array, query: Array, positions: Array,
    first: int, head: int, group: int, row: int, rows: int, width: int,
) -> None:  # fmt: skip
    """Lays the tile's queries along the lanes. Spare lanes repeat the last query."""
    size = query.shape[2]
    words = size * query.itemsize // 4
    token, member = divmod(row, group)
    for lane in range(width):
        if lane and row + lane < rows:
            token, member = (token, member + 1) if member + 1 < group else (token + 1, 0)
        offsets[lane] = ((first + token) * query.shape[1] + head * group + member) * words
        scratch[QUERY, lane] = first + token
        scratch[POSITION, lane] = positions[first + token]
        scratch[PEAK, lane] = HIDDEN
        scratch[SUM, lane] = 0
    for lane in range(0, width, WIDTH):
        for word in range(0, words, WIDTH):
            transpose(scratch, (TRANSPOSED + word) * LANES + lane, query, word, offsets[lane:])


@step
def _score(scratch: Array, keys: Array, values: Array, seen: Array, count: int, width: int) -> None:
    words = keys.shape[1] * keys.itemsize // 4
    if width == LANES:
        for key in range(0, count, ROWS):
            starts = _four(seen, key, count, words)
            accumulate(keys, scratch[SCORES + key], False, keys, starts, 1, scratch[TRANSPOSED], words)
        return
    for key in range(0, count, 2 * ROWS):
        for ahead in range(key, min(key + 2 * ROWS, count)):
            _fetch(keys, values, seen, ahead)
        eight = _four(seen, key, count, words) + _four(seen, key + ROWS, count, words)
        for lane in range(0, width, WIDTH):
            out, queries = scratch[SCORES + key, lane:], scratch[TRANSPOSED, lane:]
            accumulate_narrow(keys, out, False, keys, eight, 1, queries, words)


@step
def _fetch(keys: Array, values: Array, seen: Array, key: int) -> None:
    """With few queries, memory is what is waited for: this key's value comes next, and then the next chunk's keys."""
    for column in range(0, keys.shape[1], 64 // keys.itemsize):
        prefetch(values, seen[key, 0] * keys.shape[1] + column)
        prefetch(keys, seen[min(key + CHUNK, len(seen) - 1), 0] * keys.shape[1] + column)


@step
def _score_few(scratch: Array, query: Array, rows: Array, keys: Array, values: Array, seen: Array, count: int) -> None:
    size = keys.shape[1]
    for key in range(0, count, ROWS):
        for ahead in range(key, min(key + ROWS, count)):
            _fetch(keys, values, seen, ahead)
            store(scratch, (SCORES + ahead) * LANES, splat(0.0))
        starts = _four(seen, key, count, size)
        for row in range(len(rows)):
            a = b = c = d = splat(0.0)
            for column in range(0, size, WIDTH):
                asked = load(query, rows[row] + column)
                a, b = a + asked * load(keys, starts[0] + column), b + asked * load(keys, starts[1] + column)
                c, d = c + asked * load(keys, starts[2] + column), d + asked * load(keys, starts[3] + column)
            scores = scratch[SCORES + key :, row]
            scores[0], scores[1], scores[2], scores[3] = total(a), total(b), total(c), total(d)


@step
def _mix_few(scratch: Array, values: Array, chunk: Array, later: bool, rows: int) -> None:
    size, count = values.shape[1], len(chunk)
    spare, mixed = scratch[TRANSPOSED + 2 * size], scratch[TRANSPOSED + size :]
    for key in range(count, (count + ROWS - 1) // ROWS * ROWS):
        store(scratch, (SCORES + key) * LANES, splat(0.0))
    for row in range(rows):
        for column in range(0, size, WIDTH):
            a = b = c = d = splat(0.0)
            for key in range(0, count, ROWS):
                starts, weights = _four(chunk, key, count, size), scratch[SCORES + key :, row]
                a = a + splat(weights[0]) * load(values, starts[0] + column)
                b = b + splat(weights[1]) * load(values, starts[1] + column)
                c = c + splat(weights[2]) * load(values, starts[2] + column)
                d = d + splat(weights[3]) * load(values, starts[3] + column)
            store(spare, 0, (a + b) + (c + d))
            for lane in range(WIDTH):
                mixed[column + lane, row] = spare[lane] + (mixed[column + lane, row] if later else 0)


@step
def _four(seen: Array, key: int, count: int, words: int) -> tuple[int, int, int, int]:
    return (
        seen[min(key, count - 1), 0] * words,
        seen[min(key + 1, count - 1), 0] * words,
        seen[min(key + 2, count - 1), 0] * words,
        seen[min(key + 3, count - 1), 0] * words,
    )


@step
def _cap(scratch: Array, count: int, scale: float, softcap: float) -> None:
    if softcap:
        for offset in range(SCORES * LANES, (SCORES + count) * LANES, WIDTH):
            store(scratch, offset, _tanh(load(scratch, offset) * splat(scale / softcap)))


@step
def _tanh(x: Vector) -> Vector:
    """A series near zero, where the exponential form would cancel."""
    square = x * x
    series = x + x * square * (splat(-1 / 3) + square * (splat(2 / 15) + square * splat(-17 / 315)))
    exponential = splat(1.0) - splat(2.0) / (exp2(x * splat(2 * LOG2_E)) + splat(1.0))
    return where_less(square, splat(0.06), series, exponential)


@step
def _hide(scratch: Array, chunk: Array, window: float, width: int) -> None:
    hidden = splat(HIDDEN)
    for key in range(len(chunk)):
        position, first, end = chunk[key, 1], chunk[key, 2], chunk[key, 3]
        if first <= scratch[QUERY, 0] and scratch[QUERY, width - 1] < end and window == np.inf:
            continue
        for lane in range(0, width, WIDTH):
            offset, query = (SCORES + key) * LANES + lane, load(scratch, QUERY * LANES + lane)
            score = where_less(query, splat(end), load(scratch, offset), hidden)
            score = where_less(query, splat(first), hidden, score)
            score = where_less(load(scratch, POSITION * LANES + lane), splat(position + window), score, hidden)
            store(scratch, offset, score)


@step
def _soften(scratch: Array, pool: Array, count: int, factor: float, later: bool, width: int) -> None:
    """Turns scores into weights in place, and rescales what earlier chunks added to the new peak."""
    size, scale = pool.shape[1], splat(factor)
    mixed = (TRANSPOSED + size) * LANES
    for lane in range(0, width, WIDTH):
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
def _mix(scratch: Array, values: Array, chunk: Array, later: bool, width: int) -> None:
    size, per_word = values.shape[1], 4 // values.itemsize
    packed, depth = (TRANSPOSED + 2 * size) * LANES, (len(chunk) + per_word - 1) // per_word
    for word in range(depth):
        even, odd = chunk[word * per_word, 0] * size, chunk[min(word * per_word + 1, len(chunk) - 1), 0] * size
        for column in range(0, size, WIDTH):
            value = load(values, even + column)
            if per_word == 2:
                value = pair(value, load(values, odd + column))
            store(scratch, packed + word * size + column, value)
    for column in range(0, size, ROWS if width == LANES else 2 * ROWS):
        at, out = packed + column, scratch[TRANSPOSED + size + column]
        if width == LANES:
            accumulate(values, out, later, scratch, (at, at + 1, at + 2, at + 3), size, scratch[SCORES], depth)
        else:
            eight = (at, at + 1, at + 2, at + 3, at + 4, at + 5, at + 6, at + 7)
            for lane in range(0, width, WIDTH):
                accumulate_narrow(values, out[lane:], later, scratch, eight, size, scratch[SCORES, lane:], depth)


@step
def _finish(scratch: Array, offsets: Array, output: Array, rows: int) -> None:
    size, per_word = output.shape[2], 4 // output.itemsize
    for first in range(0, rows, WIDTH):
        for column in range(0, size, WIDTH):
            transpose(scratch, SCORES * LANES, scratch, (TRANSPOSED + size + column) * LANES + first, _ROW_STARTS)
            for lane in range(first, min(first + WIDTH, rows)):
                mixed = load(scratch, (SCORES + lane - first) * LANES)
                store(output, offsets[lane] * per_word + column, mixed * splat(1 / scratch[SUM, lane]))
