"""The operations that work a row at a time, each in one pass."""

import math

import numba
import torch
from numba import prange

from venire_kernels.cpu import WIDTH
from venire_kernels.cpu.lanes import LOG2_E, Vector, array, exp2, kernel, load, splat, step, store, total
from venire_kernels.device import Array


def rms_norm(x: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
    x = x.contiguous()
    output = torch.empty_like(x)
    _normalise(array(output).ravel(), array(x).ravel(), array(weight), epsilon)
    return output


def rotary(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    x = x.contiguous()
    output = torch.empty_like(x)
    _rotate(array(output), array(x), array(cos.contiguous()), array(sin.contiguous()))
    return output


def swiglu(both: torch.Tensor) -> torch.Tensor:
    output = both.new_empty(*both.shape[:-1], both.shape[-1] // 2)
    _gate(array(output.flatten(0, -2)), array(both.contiguous()).ravel())
    return output


def scatter(pool: torch.Tensor, slots: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> None:
    _scatter(array(pool), array(slots), array(key.contiguous()), array(value.contiguous()))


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


@kernel
def _rotate(output: Array, x: Array, cos: Array, sin: Array) -> None:
    tokens, heads, size = x.shape
    half = size // 2
    for token in prange(tokens):
        for head in range(heads):
            for column in range(0, half, WIDTH):
                angle, place = int(token) * size + column, (int(token) * heads + head) * size + column
                low, high = load(x, place), load(x, place + half)
                store(output, place, low * load(cos, angle) - high * load(sin, angle))
                store(output, place + half, high * load(cos, angle + half) + low * load(sin, angle + half))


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


@kernel
def _scatter(pool: Array, slots: Array, key: Array, value: Array) -> None:
    _, heads, capacity, size = pool.shape
    for half in prange(2):
        new = value if half else key
        for head in range(heads):
            for token in range(len(slots)):
                place = ((numba.int64(half) * heads + head) * capacity + slots[token]) * size
                for column in range(0, size, WIDTH):
                    store(pool, place + column, load(new, (token * heads + head) * size + column))
