import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from venire_kernels.tree_attention import Scoring, TreeLayout, reference, tree_attention

TOLERANCE = {torch.float32: 2e-5, torch.bfloat16: 2e-2}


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


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("attend", [tree_attention, reference])
@given(
    size=st.integers(1, 300),
    shape=st.sampled_from([(1, 1, 16), (2, 3, 64), (3, 7, 80), (1, 71, 32), (2, 1, 256), (2, 2, 24)]),
    scoring=st.builds(Scoring, st.just(0.2), st.sampled_from([None, 1, 5, 70]), st.sampled_from([None, 1.5, 50.0])),
    seed=st.integers(0, 99),
)
def test_each_token_attends_to_its_ancestors_alone(attend, dtype, size, shape, scoring, seed):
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
        actual = attend(query[rows], keys, values, part, scoring).double()
        torch.testing.assert_close(actual, expected[rows], atol=TOLERANCE[dtype], rtol=TOLERANCE[dtype])
