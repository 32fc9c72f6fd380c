"""The rate at which this machine multiplies matrices, which no engine can pass."""

import asyncio
import time

import torch

from venire_kernels.linear import linear
from venire_serving import precision
from venire_serving.contract import Precision
from venire_serving.tree import compute

ROWS, INPUTS, OUTPUTS = 1024, 1024, 2048
SECONDS = 0.4


async def matrix_rate(chosen: Precision) -> float:
    """Operations a second, held for a moment, with prepacked weights that stay in the processor's cache."""
    return await asyncio.wrap_future(compute.THREAD.submit(_measure, chosen))


def _measure(chosen: Precision) -> float:
    weight, x = (torch.randn(rows, INPUTS).to(precision.device(), precision.dtype(chosen)) for rows in (OUTPUTS, ROWS))
    product = linear(weight, int8=chosen == "int8")
    product(x)
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < SECONDS:
        product(x)[0, 0].item()  # waits for the device
        count += 1
    return 2 * ROWS * INPUTS * OUTPUTS * count / (time.perf_counter() - started)
