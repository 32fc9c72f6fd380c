"""Rotary position embedding, in the form that pairs each half of a head with the other."""

import torch

from venire_kernels import cpu
from venire_kernels.gpu.trial import run_compiled


def rotary(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    """Takes x [tokens, heads, size], and cos and sin [tokens, size]."""
    if not cpu.suits(x, 2 * cpu.WIDTH):
        return run_compiled("rotary embedding", reference, x, cos, sin)
    from venire_kernels.cpu import rowwise

    return rowwise.rotary(x, cos, sin)


def reference(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    low, high = x.chunk(2, dim=-1)
    return (x * cos[:, None] + torch.cat((-high, low), dim=-1) * sin[:, None]).to(x.dtype)
