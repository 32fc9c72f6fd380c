"""Root-mean-square normalisation in one pass."""

import math

import torch
from numba import prange

from venire_kernels.lanes import WIDTH, Array, array, kernel, load, splat, store, suits, total


def rms_norm(x: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
    """Normalises the last axis of x. The weight is float32."""
    if not suits(x):
        return reference(x, weight, epsilon)
    x = x.contiguous()
    output = torch.empty_like(x)
    _normalise(array(output).ravel(), array(x).ravel(), array(weight), epsilon)
    return output


def reference(x: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x.float(), weight.shape, weight, epsilon).to(x.dtype)


@kernel
def _normalise(output: Array, x: Array, weight: Array, epsilon: float) -> None:
    width = len(weight)
    for row in prange(len(x) // width):
        start, squares = int(row) * width, splat(0.0)
        for column in range(0, width, WIDTH):
            value = load(x, start + column)
            squares = squares + value * value
        scale = splat(1 / math.sqrt(total(squares) / width + epsilon))
        for column in range(0, width, WIDTH):
            store(output, start + column, load(x, start + column) * scale * load(weight, column))
