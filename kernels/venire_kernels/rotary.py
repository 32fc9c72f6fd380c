"""Rotary position embedding, in the form that pairs each half of a head with the other."""

import torch
from numba import prange

from venire_kernels.lanes import WIDTH, Array, array, kernel, load, store, suits


def rotary(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    """Takes x [tokens, heads, size], and cos and sin [tokens, size]."""
    if not suits(x, 2 * WIDTH):
        return reference(x, cos, sin)
    x = x.contiguous()
    output = torch.empty_like(x)
    _rotate(array(output), array(x), array(cos.contiguous()), array(sin.contiguous()))
    return output


def reference(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    low, high = x.chunk(2, dim=-1)
    return (x * cos[:, None] + torch.cat((-high, low), dim=-1) * sin[:, None]).to(x.dtype)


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
