"""The rate at which this machine multiplies matrices, which no engine can pass."""

import asyncio
import time

import torch

from venire_kernels.linear import LibraryLinear, linear
from venire_serving import precision
from venire_serving.contract import Precision
from venire_serving.tree import compute

ROWS, INPUTS, OUTPUTS = 1024, 1024, 2048
SECONDS = 0.25


async def matrix_rate(chosen: Precision) -> float:
    """Operations a second by the better of our product and the library's, with weights that stay in cache."""
    return await asyncio.wrap_future(compute.THREAD.submit(_measure, chosen))


def _measure(chosen: Precision) -> float:
    weight, x = (torch.randn(rows, INPUTS).to(precision.device(), precision.dtype(chosen)) for rows in (OUTPUTS, ROWS))
    products = linear(weight, int8=chosen == "int8"), LibraryLinear(weight, None, gated=False)
    return max(_rate(product, x) for product in products)


def _rate(product: torch.nn.Module, x: torch.Tensor) -> float:
    product(x)
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < SECONDS:
        product(x)[0, 0].item()  # waits for the device
        count += 1
    return 2 * ROWS * INPUTS * OUTPUTS * count / (time.perf_counter() - started)
