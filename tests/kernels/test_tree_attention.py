import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.kernels.trees import check_attention
from venire_kernels.tree_attention import Scoring, TreeLayout, reference, tree_attention


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("attend", [tree_attention, reference])
@given(
    size=st.integers(1, 300),
    shape=st.sampled_from([(1, 1, 16), (2, 3, 64), (3, 7, 80), (1, 71, 32), (2, 1, 256), (2, 2, 24)]),
    scoring=st.builds(Scoring, st.just(0.2), st.sampled_from([None, 1, 5, 70]), st.sampled_from([None, 1.5, 50.0])),
    seed=st.integers(0, 99),
)
def test_each_token_attends_to_its_ancestors_alone(attend, dtype, size, shape, scoring, seed):
    check_attention(attend, size, shape, scoring, dtype, seed)


@pytest.mark.parametrize("queries", [1, 2, 4, 5])
@pytest.mark.parametrize(("heads", "size", "length"), [(2, 16, 3), (4, 80, 64), (6, 64, 203)])
@pytest.mark.parametrize("scoring", [Scoring(0.2), Scoring(3.0, window=70), Scoring(0.2, softcap=2.0)])
def test_a_reply_of_few_queries(queries, heads, size, length, scoring):
    """Later keys are larger, so that each chunk's peak passes the last."""
    torch.manual_seed(0)
    slots, places = torch.randperm(300).numpy(), range(length + queries)
    keys = np.array([[slots[at], at, max(at - length, 0), queries] for at in places], np.int32)
    layout, pool = TreeLayout(keys[length:, 1].copy(), keys), torch.full((2, 2, 300, size), torch.nan)
    pool[:, :, keys[:, 0]] = torch.randn(2, 2, len(keys), size) * torch.linspace(0.3, 2, len(keys))[:, None]
    query = torch.randn(queries, heads, size)
    expected = reference(query.double(), *pool.double(), layout, scoring)
    torch.testing.assert_close(tree_attention(query, *pool, layout, scoring).double(), expected, atol=2e-4, rtol=0)
