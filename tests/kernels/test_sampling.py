import numpy as np
import pytest

from venire_kernels.sampling import draw

SHARES = np.array([0.5, 0.3, 0.15, 0.05, 0], np.float32)


@pytest.mark.parametrize(
    ("temperature", "top_p", "weights"),
    [(1, 1, SHARES), (0.5, 1, SHARES**2), (1, 0.7, SHARES * (SHARES > 0.2)), (0, 1, SHARES == 0.5)],
)
def test_draws_follow_the_distribution(temperature, top_p, weights):
    with np.errstate(divide="ignore"):
        logits = np.log(SHARES) + 20
    counts = np.bincount([draw(logits, temperature, top_p, key) for key in range(4000)], minlength=5)
    assert counts / 4000 == pytest.approx(weights / weights.sum(), abs=0.025)
    assert not counts[weights == 0].any()
