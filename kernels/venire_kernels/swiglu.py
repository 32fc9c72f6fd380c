"""The gated activation silu(gate) * up, in one pass."""

import math

import torch
from numba import prange

from venire_kernels.lanes import WIDTH, Array, array, exp2, kernel, load, splat, store, suits

LOG2_E = math.log2(math.e)


def swiglu(both: torch.Tensor) -> torch.Tensor:
    """Takes [rows, 2 * width], each row's gate before its up; returns [rows, width]."""
    if not suits(both, 2 * WIDTH):
        return reference(both)
    output = both.new_empty(len(both), both.shape[1] // 2)
    _gate(array(output), array(both.contiguous()))
    return output


def reference(both: torch.Tensor) -> torch.Tensor:
    gate, up = both.chunk(2, dim=-1)
    return torch.nn.functional.silu(gate) * up


@kernel
def _gate(output: Array, both: Array) -> None:
    rows, width = output.shape
    for row in prange(rows):
        start = int(row) * width
        for column in range(0, width, WIDTH):
            gate, up = load(both, 2 * start + column), load(both, 2 * start + width + column)
            store(output, start + column, gate * up / (splat(1.0) + exp2(gate * splat(-LOG2_E))))
