"""Draws a token: the largest of logit / temperature + Gumbel noise.

The noise is a hash of a key and the token. So a draw depends on nothing but its key and its logits:
not on the batch, and not on which tokens were drafted.
"""

import numpy as np

from venire_kernels.lanes import Array

REACH = 20.0  # the noise spans less than this, so no token further below the best can win


def draw(logits: Array, temperature: float, top_p: float, key: int) -> int:
    """Takes one row of float32 logits, with minus infinity for the tokens that are not allowed."""
    best = int(logits.argmax())
    if not np.isfinite(logits[best]):
        raise FloatingPointError("the model gave no finite logit for any allowed token")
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
    mixed = tokens.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    gumbel: Array = -np.log(-np.log(((mixed >> np.uint64(41)).astype(np.float32) + 0.5) / 2**23))
    return gumbel


def _nucleus_edge(scores: Array, top_p: float) -> float:
    """The lowest score among the fewest tokens that hold `top_p` of the probability."""
    ordered = np.sort(scores)[::-1]
    running = np.cumsum(np.exp(ordered))
    return float(ordered[np.searchsorted(running, top_p * running[-1])])
