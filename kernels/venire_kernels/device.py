"""Which path a tensor takes, and how arrays reach its device."""

import os
from typing import Any

import numpy as np
import torch

Array = np.ndarray[Any, Any]

# Under Triton's interpreter the CPU stands in for a GPU, and takes every path that a GPU would.
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


def is_gpu(device: torch.device) -> bool:
    return device.type == "cuda" or INTERPRETED


def staged(array: Array, device: torch.device) -> torch.Tensor:
    """A tensor that can be copied to the device with no wait for the work queued there."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory() if device.type == "cuda" else tensor


def upload(array: Array, device: torch.device) -> torch.Tensor:
    return staged(array, device).to(device, non_blocking=True)
