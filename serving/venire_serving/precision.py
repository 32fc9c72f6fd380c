"""Chooses the device and the number format for this machine."""

import torch

from venire_kernels import processor
from venire_serving.contract import ModelError, Precision

INTEGERS = {"int16": torch.int16, "int8": torch.int8}


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def resolve(precision: Precision) -> Precision:
    on_gpu = device().type == "cuda"
    if precision == "int8" and (on_gpu or not processor.has_int8()):
        raise ModelError("int8 runs only on a CPU with AVX-512 VNNI; choose auto, bfloat16 or float32.")
    if precision == "int16" and (on_gpu or not processor.has_int16()):
        raise ModelError("int16 runs only on a CPU with AVX2; choose auto, bfloat16 or float32.")
    if precision != "auto":
        return precision
    if on_gpu:
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    if processor.has_bfloat16():
        return "bfloat16"
    # AVX-512 multiplies as many float32 as AVX2 does int16.
    return "int16" if processor.has_int16() and not processor.has_wide_registers() else "float32"


def dtype(precision: Precision) -> torch.dtype:
    """The type of activations. With int16 and int8, only the matrix products are in integers."""
    return torch.float32 if precision in ("float32", "int16") else torch.bfloat16
