"""Masks, tempers and draws in one pass over each row of logits, in Triton.

Nothing is sorted for top-p. A further pass weighs the tokens above the one drawn. If they fill the nucleus, the best
of them under the same noise takes its place, which is just what a draw from the nucleus alone would give.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from venire_kernels import sampling

BLOCK = 4096
GOLDEN = tl.constexpr(sampling.GOLDEN)
SHIFT_1, FACTOR_1, SHIFT_2, FACTOR_2 = (tl.constexpr(number) for mix in sampling.MIXES for number in mix)
INFINITY = tl.constexpr(float("inf"))


def draw(logits: Tensor, masks: Tensor, temperatures: Tensor, top_ps: Tensor, keys: Tensor) -> Tensor:
    tokens = logits.new_empty(len(logits), dtype=torch.int32)
    _draw[(len(logits),)](
        tokens, logits, masks, temperatures, top_ps, keys, logits.shape[1], masks.shape[1], BLOCK=BLOCK,
        num_warps=16, enable_fp_fusion=True,
    )  # fmt: skip
    return tokens


@triton.jit
def _draw(
    tokens: tl.tensor, logits: tl.tensor, masks: tl.tensor, temperatures: tl.tensor, top_ps: tl.tensor,
    keys: tl.tensor, width: tl.tensor, words: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    row = tl.program_id(0).to(tl.int64)
    temperature, top_p, key = tl.load(temperatures + row), tl.load(top_ps + row), tl.load(keys + row).to(tl.uint64)
    logits, masks = logits + row * width, masks + row * words
    token, peak, _ = _scan(logits, masks, width, temperature, key, -INFINITY, 0.0, False, BLOCK)
    sound = tl.abs(peak) < INFINITY
    doubtful = sound & (top_p < 1) & (temperature > 0)
    while doubtful:
        drawn = tl.load(logits + token)
        rival, _peak, above = _scan(logits, masks, width, temperature, key, drawn, peak, True, BLOCK)
        doubtful = (drawn < peak) & (above >= top_p)
        token = tl.where(doubtful, rival, token)
    tl.store(tokens + row, tl.where(sound, token, -1))


@triton.jit
def _scan(
    logits: tl.tensor, masks: tl.tensor, width: tl.tensor, temperature: tl.tensor, key: tl.tensor, floor: tl.tensor,
    peak: tl.tensor, WEIGH: tl.constexpr, BLOCK: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    """The draw among the allowed tokens above the floor, the highest allowed logit, and if weighed, their share."""
    best, highest = tl.full([BLOCK], -INFINITY, tl.float32), tl.full([BLOCK], -INFINITY, tl.float32)
    winner, above, total = tl.zeros([BLOCK], tl.int32), tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    for start in range(0, width, BLOCK):
        token = start + tl.arange(0, BLOCK)
        allowed = (tl.load(masks + token // 32, token < width, 0) >> (token % 32)) & 1
        logit = tl.where(allowed == 1, tl.load(logits + token, token < width, 0.0), -INFINITY)
        score = tl.where(logit > floor, logit + temperature * _noise(key, token), -INFINITY)
        winner, best = tl.where(score > best, token, winner), tl.maximum(score, best)
        highest = tl.maximum(highest, tl.where(logit == logit, logit, INFINITY))  # a NaN spoils the row
        if WEIGH:
            weight = tl.exp((logit - peak) / temperature)
            above, total = above + tl.where(logit > floor, weight, 0.0), total + weight
    share = tl.sum(above, 0) / tl.sum(total, 0) if WEIGH else 0.0
    return tl.min(tl.where(best == tl.max(best, 0), winner, width), 0), tl.max(highest, 0), share


@triton.jit
def _noise(key: tl.tensor, token: tl.tensor) -> tl.tensor:
    mixed = token.to(tl.uint64) * GOLDEN + key
    mixed = (mixed ^ (mixed >> SHIFT_1)) * FACTOR_1
    mixed = (mixed ^ (mixed >> SHIFT_2)) * FACTOR_2
    return -tl.log(-tl.log(((mixed >> 41).to(tl.int32).to(tl.float32) + 0.5) / 8388608))
