import pytest
import torch

from venire_kernels import int8_linear, linear, processor, rms_norm, rotary, swiglu

pytestmark = pytest.mark.parametrize("rows", [1, 7, 130])
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_close(actual, expected):
    tolerance = 1e-5 if actual.dtype == torch.float32 else 1e-2
    torch.testing.assert_close(actual.double(), expected.double(), atol=tolerance, rtol=tolerance)


@each_dtype
def test_rms_norm(rows, dtype):
    x, weight = torch.randn(rows, 3, 96, dtype=dtype).transpose(0, 1), torch.rand(96)
    assert_close(rms_norm.rms_norm(x, weight, 0.1), rms_norm.reference(x.float(), weight, 0.1))


@each_dtype
def test_rotary(rows, dtype):
    x, (cos, sin) = torch.randn(rows, 3, 64, dtype=dtype), torch.rand(2, rows, 64, dtype=dtype)
    assert_close(rotary.rotary(x, cos, sin), rotary.reference(x.double(), cos, sin))


@each_dtype
def test_swiglu_holds_far_from_zero(rows, dtype):
    both = (torch.randn(rows, 96) * torch.logspace(-2, 3, 96).flip(0)).to(dtype)
    assert_close(swiglu.swiglu(both), swiglu.reference(both.double()))


@each_dtype
def test_linear(rows, dtype):
    x, weight, bias = torch.randn(1, rows, 70, dtype=dtype), torch.randn(33, 70, dtype=dtype), torch.randn(33, dtype=dtype)
    assert_close(linear.Linear(weight, bias)(x), x.double() @ weight.double().T + bias)


@pytest.mark.skipif(not processor.has_int8(), reason="the processor has no VNNI")
def test_int8_linear_keeps_small_rows_and_outliers(rows):
    x, weight, bias = torch.randn(rows, 192) * torch.logspace(-3, 3, rows)[:, None], torch.randn(48, 192), torch.zeros(48)
    x[:, 5] *= 100
    weight[:, 5] = 0  # the outlier adds nothing to the product, but would take all the levels
    x, weight = x.bfloat16(), weight.bfloat16()
    expected = x.double() @ weight.double().T
    error = int8_linear.Int8Linear(weight, bias.bfloat16())(x) - expected
    assert (error.norm(dim=1) / expected.norm(dim=1)).max() < 0.25
    assert (error.norm(dim=1) / expected.norm(dim=1)).median() < 0.08
