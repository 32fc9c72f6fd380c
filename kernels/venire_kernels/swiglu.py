"""The gated activation silu(gate) * up, in one pass."""

import torch
from numba import prange

from venire_kernels.lanes import LOG2_E, WIDTH, Array, Vector, array, exp2, kernel, load, splat, step, store, suits


def swiglu(both: torch.Tensor) -> torch.Tensor:
    """Takes [..., 2 * width], each row's gate before its up; returns [..., width]."""
    if not suits(both, 2 * WIDTH):
        return reference(both)
    output = both.new_empty(*both.shape[:-1], both.shape[-1] // 2)
    _gate(array(output.flatten(0, -2)), array(both.contiguous()).ravel())
    return output


def reference(both: torch.Tensor) -> torch.Tensor:
    gate, up = both.chunk(2, dim=-1)
    return torch.nn.functional.silu(gate) * up


@step
def silu(x: Vector) -> Vector:
    return x / (splat(1.0) + exp2(x * splat(-LOG2_E)))


@kernel
def _gate(output: Array, both: Array) -> None:
    rows, width = output.shape
    for row in prange(rows):
        start = int(row) * width
        for column in range(0, width, WIDTH):
            gate, up = load(both, 2 * start + column), load(both, 2 * start + width + column)
            store(output, start + column, silu(gate) * up)
