"""Rounds rows to bytes, for matrix products in int8.

A few channels of a transformer's activations are far larger than the rest, and would take all
of the 8 bits. So both sides of a product are first turned by the same Hadamard matrix,
64 channels at a time, which spreads the outliers and leaves the product unchanged.
"""

from typing import Any

import torch
from numba import prange

from venire_kernels.cpu import WIDTH
from venire_kernels.cpu.lanes import (
    FLOATS,
    array,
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
)
from venire_kernels.device import Array

BLOCK = 4 * WIDTH
ZERO = 128


def quantise(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row, turned and rounded to a byte whose zero is ZERO, and the size of one level in it."""
    levels, scales = torch.empty(x.shape, dtype=torch.uint8), torch.empty(len(x), dtype=torch.float32)
    scratch = torch.empty(torch.get_num_threads(), x.shape[1], dtype=torch.float32)
    _quantise(array(levels), array(scales), array(x.contiguous()), array(scratch))
    return levels, scales


@instruction(lanes)
def _hadamard(builder: Any, vector: Any) -> Any:
    for distance in (1, 2, 4, 8):
        signs = FLOATS([-1.0 if lane & distance else 1.0 for lane in range(WIDTH)])
        vector = call(builder, "llvm.fmuladd.v16f32", FLOATS, vector, signs, exchange(builder, vector, distance))
    return vector


@kernel
def _quantise(levels: Array, scales: Array, x: Array, scratch: Array) -> None:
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
