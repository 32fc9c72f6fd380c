"""Root-mean-square normalisation."""

import torch

from venire_kernels import cpu
from venire_kernels.gpu.trial import run_compiled


def rms_norm(x: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
    """Normalises the last axis of x. The weight is float32."""
    if not cpu.suits(x):
        return run_compiled("RMS norm", reference, x.reshape(-1, len(weight)), weight, epsilon).view(x.shape)
    from venire_kernels.cpu import rowwise

    return rowwise.rms_norm(x, weight, epsilon)


def reference(x: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x.float(), weight.shape, weight, epsilon).to(x.dtype)
