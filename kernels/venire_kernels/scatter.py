"""Puts new keys and values into their slots of a pool."""

import torch

from venire_kernels import cpu


def scatter(pool: torch.Tensor, slots: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> None:
    """Takes pool [2, heads, slots, size] and key and value [tokens, heads, size]."""
    if not cpu.suits(key):
        return reference(pool, slots, key, value)
    from venire_kernels.cpu import rowwise

    return rowwise.scatter(pool, slots, key, value)


def reference(pool: torch.Tensor, slots: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> None:
    for half, new in zip(pool, (key, value), strict=True):
        half.index_copy_(1, slots, new.transpose(0, 1))
