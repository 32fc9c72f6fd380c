"""The CPU's kernels. Its modules load numba, so each operation imports its own at first use."""

import torch

from venire_kernels.device import is_gpu

WIDTH = 16  # float32 lanes in a vector
TILE_ROWS = 6  # of a matrix product


def suits(tensor: torch.Tensor, multiple: int = WIDTH) -> bool:
    """Whether the CPU's kernels can take this tensor."""
    known = tensor.dtype in (torch.float32, torch.bfloat16)
    return known and tensor.shape[-1] % multiple == 0 and not is_gpu(tensor.device)
