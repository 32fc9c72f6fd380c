"""`make gpu-check` runs these on a GPU, or under Triton's interpreter. They need nothing beyond its five packages."""

import pytest
import torch

from venire_kernels.device import INTERPRETED
from venire_kernels.gpu import trial


@pytest.fixture(scope="session", autouse=True)
def device():
    if not (INTERPRETED or torch.cuda.is_available()):
        pytest.exit("these tests need a GPU, or TRITON_INTERPRET=1", 2)
    return torch.device("cpu" if INTERPRETED else "cuda")


@pytest.fixture(autouse=True)
def no_kernel_is_given_up():
    """The reference would pass every test in its place."""
    yield
    failures = dict(trial.failures)
    trial.failures.clear()
    assert not failures
