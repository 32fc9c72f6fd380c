"""Puts new keys and values into their slots of a pool."""

import numba
import torch
from numba import prange

from venire_kernels.lanes import WIDTH, Array, array, kernel, load, store, suits


def scatter(pool: torch.Tensor, slots: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> None:
    """Takes pool [2, heads, slots, size] and key and value [tokens, heads, size]. Tokens past the slots are padding."""
    if suits(key):
        _scatter(array(pool), array(slots), array(key.contiguous()), array(value.contiguous()))
    else:
        reference(pool, slots, key, value)


def reference(pool: torch.Tensor, slots: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> None:
    for half, new in zip(pool, (key, value), strict=True):
        half.index_copy_(1, slots, new[: len(slots)].transpose(0, 1))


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
