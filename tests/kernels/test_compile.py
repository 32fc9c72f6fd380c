"""The Triton kernels compile for each card, as they are really launched. VENIRE_TEST_COMPILE=all tries every shape."""

import os
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from venire_kernels import tree_attention as front

triton = pytest.importorskip("triton")
CARDS = {86: 101_376, 89: 101_376, 90: 232_448, 100: 232_448, 120: 101_376}  # the most shared memory for one block
LARGEST = [(2000, 128, torch.bfloat16, True), (100, 256, torch.float16, True), (100, 256, torch.float32, True)]
EVERY = product([1, 100, 2000], [64, 80, 128, 256], [torch.bfloat16, torch.float16, torch.float32], [False, True])


@pytest.fixture(params=CARDS)
def launches(request, monkeypatch):
    """Launching only compiles, for a card that is not there."""
    from triton.backends.compiler import GPUTarget

    from venire_kernels.gpu import tree_attention

    card, compiled, run = request.param, [], triton.JITFunction.run
    driver = SimpleNamespace(
        get_current_device=lambda: card, get_current_stream=int, get_current_target=lambda: GPUTarget("cuda", card, 32)
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(triton.JITFunction, "run", lambda *a, **k: compiled.append(run(*a, **{**k, "warmup": True})))
    monkeypatch.setattr(tree_attention, "card", lambda _: tree_attention.Card(132, CARDS[card]))
    yield compiled
    assert compiled
    for kernel in compiled:
        assert kernel.asm["cubin"]
        assert kernel.metadata.target.arch == card
        assert kernel.metadata.shared <= CARDS[card]


@pytest.mark.parametrize(
    ("queries", "size", "dtype", "bounded"), list(EVERY) if os.environ.get("VENIRE_TEST_COMPILE") else LARGEST
)
def test_tree_attention(launches, queries, size, dtype, bounded):
    n = np.arange(queries, dtype=np.int32)
    layout = front.TreeLayout(n, np.stack([n, n, n, n + 1], 1))
    query, pool = torch.empty(queries, 8, size, dtype=dtype), torch.empty(2, queries, size, dtype=dtype)
    front._on_gpu(query, pool, pool, layout, front.Scoring(0.1, *[50, 30.0][: 2 * bounded]), query)
    assert dtype == torch.float32 or "mma" in launches[0].asm["ptx"]


def test_sampling(launches):
    from venire_kernels.gpu.sampling import draw

    numbers, keys = torch.empty(2), torch.empty(2, dtype=torch.int64)
    draw(torch.empty(2, 128_256), torch.empty(2, 4008, dtype=torch.int32), numbers, numbers, keys)
    assert len(launches) == 1
