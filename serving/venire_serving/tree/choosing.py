"""Turns rows of logits into tokens, for any number of replies with one call of the sampler."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from torch import Tensor

from venire_kernels.device import Array, upload
from venire_kernels.sampling import Draws, sample
from venire_serving.contract import Logprob, Sampling

if TYPE_CHECKING:
    from venire_serving.vocabulary import Vocabulary

CLOSING_BONUS = 20.0


class Terms(NamedTuple):
    """What one draw is held to. None of it depends on the logits, so it can be worked out while they are computed."""

    mask: Array  # [words] int32
    sampling: Sampling
    key: int
    echoes: list[int]


class Choice(NamedTuple):
    token: int  # negative if no allowed token has a finite logit
    logprob: Logprob | None


def allows(mask: Array, token: int) -> bool:
    return bool(mask[token // 32] >> token % 32 & 1)


def choose(logits: Tensor, favourites: Sequence[int], terms: Sequence[Terms], vocabulary: "Vocabulary") -> list[Choice]:
    """`favourites` holds each row's likeliest token, allowed or not."""
    draws = Draws(
        np.stack([one.mask for one in terms]),
        np.array([one.sampling.temperature for one in terms], np.float32),
        np.array([one.sampling.top_p for one in terms], np.float32),
        np.array([one.key for one in terms], np.uint64),
    )
    tokens = sample(_nudged(logits, favourites, terms, vocabulary), draws)
    return list(map(Choice, tokens.tolist(), _logprobs(logits, tokens, terms, vocabulary)))


def _nudged(logits: Tensor, favourites: Sequence[int], terms: Sequence[Terms], vocabulary: "Vocabulary") -> Tensor:
    nudges: list[tuple[int, Sequence[int], float]] = []
    for row, (favourite, one) in enumerate(zip(favourites, terms, strict=True)):
        if not (allows(one.mask, favourite) or allows(one.mask, vocabulary.space)):
            # It would go on past a sentence's end. What little is left of its wish is noise, such as ".com".
            nudges.append((row, vocabulary.closers, CLOSING_BONUS))
        if one.echoes:
            nudges.append((row, one.echoes, -one.sampling.echo_penalty))
    if not nudges:
        return logits
    cells = np.concatenate([row * logits.shape[1] + np.array(tokens, np.int64) for row, tokens, _ in nudges])
    amounts = np.concatenate([np.full(len(tokens), amount, np.float32) for _, tokens, amount in nudges])
    return logits.flatten().index_add(0, upload(cells, logits.device), upload(amounts, logits.device)).view_as(logits)


def _logprobs(logits: Tensor, tokens: Tensor, terms: Sequence[Terms], vocabulary: "Vocabulary") -> list[Logprob | None]:
    """They are the model's own, with no mask."""
    counts = [one.sampling.logprobs for one in terms]
    if all(count is None for count in counts):
        return [None] * len(terms)
    logs = logits.log_softmax(-1)
    listed = logs.topk(1 + max(count or 0 for count in counts)).indices.roll(1, 1)
    listed[:, 0] = tokens.clamp(min=0)
    return [
        None if count is None else [(list(vocabulary.pieces[t]), log) for t, log in zip(*row, strict=True)][: count + 1]
        for count, *row in zip(counts, listed.tolist(), logs.gather(1, listed).tolist(), strict=True)
    ]
