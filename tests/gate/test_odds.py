import math

import pytest

from venire_benchmarks.gate_errors import false_passes, formula

CLAIMS = 6000


@pytest.mark.parametrize(("error", "k"), [(0.3, 2), (0.3, 3), (0.2, 3)])
def test_simulated_independent_jurors_match_the_formula(error, k):
    expected = formula(error, k)
    assert false_passes(error, 0, k, 99, CLAIMS) == pytest.approx(expected, abs=3 * math.sqrt(expected / CLAIMS))


def test_correlation_breaks_the_formula():
    assert false_passes(0.2, 0, 3, 9, CLAIMS) < 1.3 * formula(0.2, 3) < false_passes(0.2, 0.3, 3, 9, CLAIMS) / 4
