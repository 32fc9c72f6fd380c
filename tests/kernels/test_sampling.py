import numpy as np
import pytest
import torch

from venire_kernels.sampling import Draws, sample

SHARES = np.array([0.5, 0.3, 0.15, 0.05, 0], np.float32)


@pytest.mark.parametrize(
    ("temperature", "top_p", "weights"),
    [(1, 1, SHARES), (0.5, 1, SHARES**2), (1, 0.7, SHARES * (SHARES > 0.2)), (0, 1, SHARES == 0.5)],
)
def test_draws_follow_the_distribution(temperature, top_p, weights):
    logits = torch.tensor([0.5, 0.3, 0.15, 0.05, 9]).log().expand(4000, 5) + 20
    masks, numbers = np.full((4000, 1), 0b01111, np.int32), np.float32([[temperature], [top_p]]).repeat(4000, 1)
    counts = np.bincount(sample(logits, Draws(masks, *numbers, np.arange(4000, dtype=np.uint64))), minlength=5)
    assert counts / 4000 == pytest.approx(weights / weights.sum(), abs=0.025)
    assert not counts[weights == 0].any()
