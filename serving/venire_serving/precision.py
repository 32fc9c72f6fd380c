"""Chooses the device and the number format for this machine."""

import torch

from venire_kernels import processor
from venire_serving.contract import ModelError, Precision


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def resolve(precision: Precision) -> Precision:
    on_gpu = device().type == "cuda"
    if precision == "int8" and (on_gpu or not processor.has_int8()):
        raise ModelError("int8 runs only on a CPU with AVX-512 VNNI; choose auto, bfloat16 or float32.")
    if precision != "auto":
        return precision
    native = torch.cuda.is_bf16_supported(including_emulation=False) if on_gpu else processor.has_bfloat16()
    return "bfloat16" if native else "float32"


def dtype(precision: Precision) -> torch.dtype:
    """The type of activations. With int8, only the matrix products are in integers."""
    return torch.float32 if precision == "float32" else torch.bfloat16
