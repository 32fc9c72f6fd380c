"""Matrix products against weights that are laid out once, for whatever multiplies fastest here."""

import torch
from torch import Tensor, nn

from venire_kernels import processor
from venire_kernels.device import is_gpu
from venire_kernels.swiglu import swiglu

TYPICAL_ROWS = 512


def linear(
    weight: Tensor, bias: Tensor | None = None, *, gated: bool = False, integers: torch.dtype | None = None
) -> nn.Module:
    """x @ weight.T + bias. If gated, the outputs are gates and then ups, and silu(gate) * up is returned.

    `integers` is a wish: a weight of an odd shape, or a gated one with a bias, is multiplied as floats.
    """
    ours = not is_gpu(weight.device) and not (gated and bias is not None)
    if ours and (integers or _beats_library(weight.dtype)):
        from venire_kernels.cpu import matmul
        from venire_kernels.cpu.linear import PanelLinear

        if matmul.fits(weight):
            return PanelLinear(weight, bias, gated, integers)
    return LibraryLinear(weight.float() if integers == torch.int16 else weight, bias, gated)


def _beats_library(dtype: torch.dtype) -> bool:
    return dtype == torch.bfloat16 and processor.has_bfloat16() and not processor.has("amx-bf16")


class LibraryLinear(nn.Module):
    """oneDNN where it can prepack, and torch's own product elsewhere."""

    def __init__(self, weight: Tensor, bias: Tensor | None, gated: bool) -> None:
        super().__init__()
        native = not is_gpu(weight.device) and (weight.dtype == torch.float32 or processor.has_bfloat16())
        self.packed = native and torch.backends.mkldnn.is_available()
        self.matrix = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS) if self.packed else weight
        self.bias, self.gated = bias, gated

    def forward(self, x: Tensor) -> Tensor:
        if self.packed:
            product: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.matrix, self.bias, "none", [], "")
        else:
            product = nn.functional.linear(x, self.matrix, self.bias)
        return swiglu(product) if self.gated else product
