import pytest
import torch

from venire_kernels.linear import linear
from venire_kernels.rms_norm import rms_norm
from venire_kernels.tape import Tape


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_tape_does_its_work_again_on_new_inputs(dtype):
    torch.manual_seed(0)
    x, product = (
        torch.randn(6, 64, dtype=dtype),
        linear(torch.randn(128, 64, dtype=dtype), torch.ones(128, dtype=dtype)),
    )

    def work():
        return (product(rms_norm(x + x, torch.ones(64), 1e-5))[:, :64] * 0.5).cos().t().reshape(-1).add_(1)

    tape = Tape()
    result = tape.record(work)
    x.normal_()
    tape.play()
    assert tape.faithful
    assert torch.equal(result, work())


@pytest.mark.parametrize("work", [lambda x: x * x.max().item(), lambda x: x[x > 0], lambda x: x * x.tolist()[0]])
def test_a_pass_that_looks_at_a_value_is_not_trusted(work):
    tape = Tape()
    tape.record(lambda: work(torch.ones(3)))
    assert not tape.faithful
