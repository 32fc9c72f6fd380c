"""The gated activation silu(gate) * up."""

import torch

from venire_kernels import cpu
from venire_kernels.gpu.trial import run_compiled


def swiglu(both: torch.Tensor) -> torch.Tensor:
    """Takes [..., 2 * width], each row's gate before its up; returns [..., width]."""
    if not cpu.suits(both, 2 * cpu.WIDTH):
        return run_compiled("gated activation", reference, both)
    from venire_kernels.cpu import rowwise

    return rowwise.swiglu(both)


def reference(both: torch.Tensor) -> torch.Tensor:
    gate, up = both.chunk(2, dim=-1)
    return torch.nn.functional.silu(gate) * up
