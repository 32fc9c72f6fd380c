"""Rounds rows to integers, for matrix products in int16 or int8.

In int16 each row is scaled to one length. No product of two rows passes the product of their lengths, so the
32-bit sums cannot overflow, and the rounding is finer than bfloat16's.

A few channels of a transformer's activations are far larger than the rest, and would take all
of 8 bits. So in int8 both sides of a product are first turned by the same Hadamard matrix,
64 channels at a time, which spreads the outliers and leaves the product unchanged.
"""

import math
from typing import Any

import torch
from numba import prange, types

from venire_kernels.cpu import WIDTH
from venire_kernels.cpu.lanes import (
    FLOATS,
    HALVES,
    WORDS,
    array,
    at,
    call,
    exchange,
    instruction,
    kernel,
    lanes,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
)
from venire_kernels.device import Array

BLOCK = 4 * WIDTH
ZERO = 128
LENGTH = 46_000  # its square is under 2 ** 31, with room for the rounding of 400,000 channels


def to_int16(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row as int32 words of two levels, and the size of one level in it."""
    levels, scales = torch.empty(x.shape, dtype=torch.int16), torch.empty(len(x), dtype=torch.float32)
    _to_int16(array(levels), array(scales), array(x.contiguous()))
    return levels.view(torch.int32), scales


def to_int8(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row, turned and rounded to a byte whose zero is ZERO, and the size of one level in it."""
    levels, scales = torch.empty(x.shape, dtype=torch.uint8), torch.empty(len(x), dtype=torch.float32)
    scratch = torch.empty(torch.get_num_threads(), x.shape[1], dtype=torch.float32)
    _to_int8(array(levels), array(scales), array(x.contiguous()), array(scratch))
    return levels, scales


@instruction(lanes)
def _hadamard(builder: Any, vector: Any) -> Any:
    for distance in (1, 2, 4, 8):
        signs = FLOATS([-1.0 if lane & distance else 1.0 for lane in range(WIDTH)])
        vector = call(builder, "llvm.fmuladd.v16f32", FLOATS, vector, signs, exchange(builder, vector, distance))
    return vector


@kernel
def _to_int8(levels: Array, scales: Array, x: Array, scratch: Array) -> None:
    (rows, width), threads = x.shape, len(scratch)
    for thread in prange(threads):
        turned = int(thread) * width
        for row in range(rows * int(thread) // threads, rows * (int(thread) + 1) // threads):
            peak = splat(1e-20)
            for column in range(0, width, BLOCK):
                start = row * width + column
                a, b = load(x, start), load(x, start + WIDTH)
                c, d = load(x, start + 2 * WIDTH), load(x, start + 3 * WIDTH)
                a, b, c, d = a + b, a - b, c + d, c - d
                for part, mixed in enumerate((a + c, b + d, a - c, b - d)):
                    value = _hadamard(mixed)
                    store(scratch, turned + column + part * WIDTH, value)
                    peak = maximum(maximum(value, splat(0.0) - value), peak)
            level = largest(peak) / 127
            scales[row] = level / BLOCK**0.5
            for column in range(0, width, WIDTH):
                store(levels, row * width + column, load(scratch, turned + column) * splat(1 / level))


@instruction(types.void)
def _store_int16(builder: Any, data: Any, offset: Any, vector: Any) -> None:
    """Adding 1.5 * 2 ** 23 leaves the nearest integer in the low bits."""
    shifted = builder.bitcast(builder.fadd(vector, FLOATS(12582912.0)), WORDS)
    builder.store(builder.trunc(shifted, HALVES), at(builder, data, offset, HALVES), align=2)


@kernel
def _to_int16(levels: Array, scales: Array, x: Array) -> None:
    rows, width = x.shape
    for row in prange(rows):
        start, squares, peak = int(row) * width, splat(1e-36), splat(0.0)
        for place in range(start, start + width, WIDTH):
            square = load(x, place) * load(x, place)
            squares, peak = squares + square, maximum(square, peak)
        scales[row] = level = math.sqrt(max(total(squares) / LENGTH**2, largest(peak) / 32_767**2))
        for place in range(start, start + width, WIDTH):
            _store_int16(levels, place, load(x, place) * splat(1 / level))
