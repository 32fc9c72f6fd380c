import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.kernels.trees import check_attention
from venire_kernels.tree_attention import Scoring, reference, tree_attention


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
