import pytest
import torch

from venire_kernels import processor, rms_norm, rotary, swiglu
from venire_kernels.cpu.linear import PanelLinear
from venire_kernels.linear import LibraryLinear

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


needs_int8 = pytest.mark.skipif(not processor.has_int8(), reason="the processor has no AVX-512 VNNI")
each_shape = pytest.mark.parametrize(("outputs", "inputs"), [(64, 64), (320, 192), (128, 5248)])


def product_case(rows, outputs, inputs, gated, dtype=torch.bfloat16):
    x, weight = torch.randn(1, rows, inputs, dtype=dtype), (torch.randn(outputs, inputs) / inputs**0.5).to(dtype)
    bias, expected = torch.randn(outputs, dtype=dtype) / 4, x.double() @ weight.double().T
    return (x, weight, None, swiglu.reference(expected)) if gated else (x, weight, bias, expected + bias)


@each_dtype
@pytest.mark.parametrize("gated", [False, True])
def test_library_linear(rows, dtype, gated):
    x, weight, bias, expected = product_case(rows, 34, 70, gated, dtype)
    assert_close(LibraryLinear(weight, bias, gated)(x), expected)


@each_shape
@pytest.mark.parametrize("gated", [False, True])
def test_panel_linear(rows, outputs, inputs, gated):
    x, weight, bias, expected = product_case(rows, outputs, inputs, gated)
    assert_close(PanelLinear(weight, bias, gated, None)(x), expected)


@needs_int8
@each_shape
@pytest.mark.parametrize("gated", [False, True])
def test_int8_linear(rows, outputs, inputs, gated):
    x, weight, bias, expected = product_case(rows, outputs, inputs, gated)
    error = PanelLinear(weight, bias, gated, torch.int8)(x) - expected
    assert error.norm() < (0.04 if gated else 0.02) * expected.norm()


@needs_int8
def test_int8_keeps_small_rows_and_spreads_outliers(rows):
    x, weight = torch.randn(rows, 192) * torch.logspace(-3, 3, rows)[:, None], torch.randn(64, 192).bfloat16()
    x[:, 5] = 60 * x.std(1)
    x, weight[:, 5] = x.bfloat16(), 0  # left in place, this outlier alone would cause an error of 14%
    expected = x.double() @ weight.double().T
    error = PanelLinear(weight, None, False, torch.int8)(x) - expected
    assert (error.norm(dim=1) / expected.norm(dim=1)).max() < 0.06


needs_int16 = pytest.mark.skipif(not processor.has_int16(), reason="the processor has no AVX2")


@needs_int16
@each_shape
@pytest.mark.parametrize("gated", [False, True])
def test_int16_linear_is_finer_than_bfloat16(rows, outputs, inputs, gated):
    x, weight, bias, expected = product_case(rows, outputs, inputs, gated, torch.float32)
    found = PanelLinear(weight, bias, gated, torch.int16)(x)
    assert found.dtype == torch.float32
    assert (found - expected).norm() < (expected.bfloat16() - expected).norm()


@needs_int16
@pytest.mark.parametrize("inputs", [64, 16384])
def test_int16_sums_cannot_overflow(rows, inputs):
    """A row against itself or its opposite gives the largest sum; a lone channel gives the largest level."""
    weight = torch.cat(
        [torch.ones(16, inputs), torch.eye(16, inputs), torch.randn(16, inputs).sign(), torch.randn(16, inputs)]
    )
    x = torch.cat([weight * 1e9, weight * -1e-9]).repeat(2, 1)[: 128 + rows]
    error = PanelLinear(weight, None, False, torch.int16)(x) - x.double() @ weight.double().T
    assert (error.abs() <= 3e-3 * x.norm(dim=1)[:, None] * weight.norm(dim=1)).all()


@needs_int16
def test_int16_keeps_zeros_and_never_hides_a_row_that_is_not_finite(rows):
    x = torch.zeros(2 + rows, 64)
    x[0, 3], x[1, 40] = torch.nan, torch.inf
    found = PanelLinear(torch.randn(64, 64), None, False, torch.int16)(x)
    assert not found[2:].any()
    assert not found[:2].isfinite().any()
