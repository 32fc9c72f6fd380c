"""Tree attention beside the library's two ways, on one layer of one step. No mask's making is timed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention
from triton.testing import do_bench_cudagraph

from venire_benchmarks.card import models, prompts
from venire_benchmarks.card.contest import OWN, SHARED, STREAMS, WRITTEN, WRONG
from venire_benchmarks.card.prompts import Prompts
from venire_benchmarks.floor import seconds
from venire_kernels.device import INTERPRETED
from venire_kernels.tree_attention import Scoring, TreeLayout, tree_attention
from venire_serving import precision
from venire_serving.tree.scheduler import Probe, Scheduler

BUDGET, SLOTS = (64, 512) if INTERPRETED else (8192, 1 << 15)


def run(config: Any, work: dict[str, Prompts]) -> dict[str, Any]:
    models.clear_card()
    layouts = {name: _layout(some, cached=False) for name, some in work.items()}
    layouts["decoding"] = _layout(prompts.replies(STREAMS[-1], SHARED, OWN + WRITTEN), cached=True)
    return {name: _compare(config, layout) for name, layout in layouts.items()}


def _layout(some: Prompts, cached: bool) -> TreeLayout:
    """Of the first step, or of the prompts' last tokens once all the rest is cached."""
    scheduler = Scheduler(BUDGET, SLOTS)
    scheduler.add(Probe(np.array(prompt[:-1], np.int32), []) for prompt in some if cached)
    list(iter(scheduler.next_step, None))
    scheduler.add(Probe(np.array(prompt, np.int32), []) for prompt in some)
    return next(iter(scheduler.next_step, None)).layout


def _compare(config: Any, layout: TreeLayout) -> dict[str, float]:
    device, heads, size = precision.device(), config.num_attention_heads, config.head_dim
    random = partial(torch.randn, device=device, dtype=precision.dtype(models.PRECISION))
    query, pool = random(len(layout.positions), heads, size), random(2, config.num_key_value_heads, SLOTS, size)
    slots, _, first, end = torch.from_numpy(layout.keys.T.copy()).to(device)
    asked, (keys, values) = query.transpose(0, 1)[None].contiguous(), pool[:, None, :, slots].contiguous()

    def sees(batch: object, head: object, row: Tensor, key: Tensor) -> Tensor:
        return torch.logical_and(first[key] <= row, row < end[key])

    mask = sees(0, 0, torch.arange(len(query), device=device)[:, None], torch.arange(len(slots), device=device))
    bias = torch.zeros_like(mask, dtype=query.dtype).masked_fill(~mask, -torch.inf)
    blocks = create_block_mask(sees, None, None, len(query), len(slots), device=device)
    flex = flex_attention if INTERPRETED else torch.compile(flex_attention, dynamic=False)
    wide = [part.repeat_interleave(heads // len(pool[0]), 1) for part in (keys, values)]  # or SDPA takes its slow path
    ways: dict[str, Callable[[], Any]] = {
        "ours": lambda: tree_attention(query, pool[0], pool[1], layout, Scoring(size**-0.5)).transpose(0, 1)[None],
        "SDPA": lambda: scaled_dot_product_attention(asked, wide[0], wide[1], attn_mask=bias),
        "FlexAttention": lambda: flex(asked, keys, values, block_mask=blocks, enable_gqa=True),
    }
    results = {name: way().float() for name, way in ways.items()}
    difference = max(float((results["ours"] - other).abs().nan_to_num(WRONG).max()) for other in results.values())
    if difference >= WRONG:
        raise RuntimeError(f"an output differs from the library's by {difference:.2f}")
    times = {name: seconds(way) if INTERPRETED else do_bench_cudagraph(way) / 1000 for name, way in ways.items()}
    return {
        "queries": len(query), "keys": len(slots), "seconds": times["ours"],
        **{f"times {name}": times[name] / times["ours"] for name in ("SDPA", "FlexAttention")},
        "largest difference": difference,
    }  # fmt: skip
