"""The rates at which this machine multiplies matrices and moves memory, which no engine can pass."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

import torch

from venire_kernels.linear import LibraryLinear, linear
from venire_serving import precision
from venire_serving.contract import Precision
from venire_serving.tree import compute

SIZES = {"cpu": (1024, 1024, 2048), "cuda": (8192, 8192, 8192)}  # rows, inputs, outputs: a CPU's stay in its cache
COPIED_BYTES = {"cpu": 64 << 20, "cuda": 1 << 30}
SECONDS = 0.25


async def matrix_rate(chosen: Precision) -> float:
    return await asyncio.wrap_future(compute.THREAD.submit(measure_products, chosen))


def measure_products(chosen: Precision) -> float:
    """Operations a second by the better of our product and the library's."""
    device = precision.device()
    rows, inputs, outputs = SIZES[device.type]
    weight, x = (torch.randn(count, inputs, device=device).to(precision.dtype(chosen)) for count in (outputs, rows))
    products = linear(weight, integers=precision.INTEGERS.get(chosen)), LibraryLinear(weight, None, gated=False)
    return 2 * rows * inputs * outputs / min(seconds_a_call(partial(product, x)) for product in products)


def measure_bandwidth() -> float:
    """Bytes a second, read and written, in a large copy."""
    device = precision.device()
    source, target = torch.randn(2, COPIED_BYTES[device.type] // 4, device=device)
    return 2 * COPIED_BYTES[device.type] / seconds_a_call(partial(target.copy_, source))


def seconds_a_call(work: Callable[[], object]) -> float:
    work()
    count = 1 + int(SECONDS / seconds(work))
    return seconds(work, count) / count


def seconds(work: Callable[[], object], times: int = 1) -> float:
    """Until the device has finished."""
    finish: Callable[[], None] = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    finish()
    started = time.perf_counter()
    for _ in range(times):
        work()
    finish()
    return time.perf_counter() - started
