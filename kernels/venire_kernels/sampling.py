"""Draws an allowed token: the largest of logit / temperature + Gumbel noise.

The noise is a hash of a key and the token. So a draw depends on nothing but its key and its logits:
not on the batch, and not on which tokens were drafted.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from venire_kernels.device import Array, is_gpu, upload
from venire_kernels.gpu import trial

NAME = "sampling"
REACH = 20.0  # the noise spans less than this, so no token further below the best can win
GOLDEN, MIXES = 0x9E3779B97F4A7C15, ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


class Draws(NamedTuple):
    """How to draw from each row of logits."""

    masks: Array  # [rows, words] int32: bit t % 32 of word t // 32 is set if token t is allowed
    temperatures: Array  # [rows] float32
    top_ps: Array  # [rows] float32
    keys: Array  # [rows] uint64


def sample(logits: Tensor, draws: Draws) -> Tensor:
    """A token for each row of float32 logits, or a negative number where its best allowed logit is not finite."""
    return trial.run(NAME, _on_gpu, reference, logits, draws) if is_gpu(logits.device) else reference(logits, draws)


def _on_gpu(logits: Tensor, draws: Draws) -> Tensor:
    from venire_kernels.gpu.sampling import draw

    parts = draws._replace(keys=draws.keys.view(np.int64))
    return draw(logits.contiguous(), *(upload(part, logits.device) for part in parts))


def reference(logits: Tensor, draws: Draws) -> Tensor:
    """It serves the CPU too, as only the tokens within reach of the best are given noise."""
    allowed = np.unpackbits(draws.masks.view(np.uint8), axis=1, count=logits.shape[1], bitorder="little").view(bool)
    rows = np.where(allowed, logits.cpu().numpy(), -np.inf)
    settings = zip(rows, draws.temperatures.tolist(), draws.top_ps.tolist(), draws.keys.tolist(), strict=True)
    return torch.tensor([_draw(*one) for one in settings], dtype=torch.int32, device=logits.device)


def _draw(logits: Array, temperature: float, top_p: float, key: int) -> int:
    best = int(logits.argmax())
    if not np.isfinite(logits[best]):
        return -1
    if not temperature:
        return best
    tokens = np.flatnonzero(logits >= logits[best] - REACH * temperature)
    scores = (logits[tokens] - logits[best]) / temperature
    if top_p < 1:
        kept = scores >= _nucleus_edge(scores, top_p)
        tokens, scores = tokens[kept], scores[kept]
    return int(tokens[(scores + noise(key, tokens)).argmax()])


def noise(key: int, tokens: Array) -> Array:
    """SplitMix64's finaliser, as 24 uniform bits, made Gumbel."""
    mixed = tokens.astype(np.uint64) * np.uint64(GOLDEN) + np.uint64(key % 2**64)
    for shift, factor in MIXES:
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    gumbel: Array = -np.log(-np.log(((mixed >> np.uint64(41)).astype(np.float32) + 0.5) / 2**23))
    return gumbel


def _nucleus_edge(scores: Array, top_p: float) -> float:
    """The lowest score among the fewest tokens that hold `top_p` of the probability."""
    ordered = np.sort(scores)[::-1]
    running = np.cumsum(np.exp(ordered))
    return float(ordered[np.searchsorted(running, top_p * running[-1])])
