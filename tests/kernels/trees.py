"""Random trees, and attention over them by its definition, in float64."""

import numpy as np
import torch

from venire_kernels.tree_attention import TreeLayout

TOLERANCE = {torch.float32: 2e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}


def random_tree(size, chance):
    """A depth-first tree in scattered slots, and each token's ancestors."""
    paths = []
    for token in range(size):
        parent = paths[-1] if paths else []
        paths.append([*parent[: len(parent) if chance.random() < 0.95 else chance.integers(len(parent) + 1)], token])
    end = np.zeros(size, int)
    for token, path in enumerate(paths):
        end[path] = token + 1
    positions, slots = np.array([len(path) - 1 for path in paths], np.int32), chance.permutation(2 * size)[:size]
    return TreeLayout(positions, np.stack([slots, positions, np.arange(size), end], 1).astype(np.int32)), paths


def by_definition(query, keys, values, slots, scoring):
    group = len(query) // len(keys)
    keys, values = (
        pool[:, slots[-(scoring.window or 0) :]].repeat_interleave(group, 0).double() for pool in (keys, values)
    )
    scores = (keys @ query.double()[..., None]) * scoring.scale
    scores = scoring.softcap * (scores / scoring.softcap).tanh() if scoring.softcap else scores
    return (scores.softmax(1) * values).sum(1)


def check_attention(attend, size, shape, scoring, dtype, seed, device="cpu"):
    """On the whole tree, and on a few of its tokens with the rest cached, as in decoding."""
    (heads, group, width), chance = shape, np.random.default_rng(seed)
    torch.manual_seed(seed)
    layout, paths = random_tree(size, chance)
    query, (keys, values) = (
        torch.randn(size, heads * group, width, dtype=dtype),
        torch.randn(2, heads, 2 * size, width, dtype=dtype),
    )
    unused = np.setdiff1d(np.arange(2 * size), layout.keys[:, 0])
    keys[:, unused] = values[:, unused] = torch.nan
    expected = torch.stack(
        [by_definition(q, keys, values, layout.keys[p, 0], scoring) for q, p in zip(query, paths, strict=True)]
    )
    some = np.unique(chance.integers(size, size=5))
    for rows, part in ((np.arange(size), layout), (some, layout.only(some))):
        actual = attend(query[rows].to(device), keys.to(device), values.to(device), part, scoring).cpu().double()
        torch.testing.assert_close(actual, expected[rows], atol=TOLERANCE[dtype], rtol=TOLERANCE[dtype])
