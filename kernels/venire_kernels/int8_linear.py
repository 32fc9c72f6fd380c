"""Matrix products in 8-bit integers on the CPU, with a scale for each token and each output.

A few channels of a transformer's activations are far larger than the rest, and would take all
of the 8 bits. So both sides are first turned by the same Hadamard matrix, 64 channels at a time,
which spreads the outliers and leaves the product unchanged.
"""

from typing import Any

import torch
from numba import prange

from venire_kernels.lanes import (
    FLOATS,
    WIDTH,
    Array,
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
)  # fmt: skip
from venire_kernels.linear import TYPICAL_ROWS

BLOCK = 4 * WIDTH
ZERO = 128


def fits(weight: torch.Tensor) -> bool:
    return weight.shape[0] % WIDTH == 0 and weight.shape[1] % BLOCK == 0


class Int8Linear(torch.nn.Module):
    """x @ weight.T + bias, in bfloat16 outside. Takes any weight that `fits`."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        levels, self.scales = quantise(weight)
        signed = levels.bitwise_xor_(ZERO).view(torch.int8)
        self.matrix = torch.ops.onednn.qlinear_prepack(signed, [TYPICAL_ROWS, weight.shape[1]])
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.bias = bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        levels, scales = quantise(x.reshape(-1, x.shape[-1]))
        product: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, ZERO, self.matrix, self.scales, self.zeros, None, 1.0, 0, torch.bfloat16, "none", [], ""
        )
        _rescale(array(product), array(scales))
        return (product if self.bias is None else product.add_(self.bias)).view(*x.shape[:-1], -1)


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


@kernel
def _rescale(product: Array, scales: Array) -> None:
    rows, width = product.shape
    for row in prange(rows):
        for offset in range(int(row) * width, (int(row) + 1) * width, WIDTH):
            store(product, offset, load(product, offset) * splat(scales[row]))
