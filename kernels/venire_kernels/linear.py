"""Matrix products against weights that are laid out once, for whatever multiplies fastest here."""

import numpy as np
import torch
from torch import Tensor, nn

from venire_kernels import matmul_cpu, processor
from venire_kernels.lanes import array
from venire_kernels.quantise import ZERO, quantise
from venire_kernels.swiglu import swiglu

TYPICAL_ROWS = 512


def linear(weight: Tensor, bias: Tensor | None = None, *, gated: bool = False, int8: bool = False) -> nn.Module:
    """x @ weight.T + bias. If gated, the outputs are gates and then ups, and silu(gate) * up is returned.

    `int8` is a wish: a weight of an odd shape, or a gated one with a bias, keeps its own precision.
    """
    ours = matmul_cpu.fits(weight) and weight.dtype == torch.bfloat16 and not (gated and bias is not None)
    if ours and (int8 or (processor.has_bfloat16() and not processor.has("amx-bf16"))):
        return PanelLinear(weight, bias, gated, int8)
    return LibraryLinear(weight, bias, gated)


class LibraryLinear(nn.Module):
    """oneDNN where it can prepack, and torch's own product elsewhere."""

    def __init__(self, weight: Tensor, bias: Tensor | None, gated: bool) -> None:
        super().__init__()
        native = weight.dtype == torch.float32 or processor.has_bfloat16()
        self.packed = native and weight.is_cpu and torch.backends.mkldnn.is_available()
        self.matrix = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS) if self.packed else weight
        self.bias, self.gated = bias, gated

    def forward(self, x: Tensor) -> Tensor:
        if self.packed:
            product: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.matrix, self.bias, "none", [], "")
        else:
            product = nn.functional.linear(x, self.matrix, self.bias)
        return swiglu(product) if self.gated else product


class PanelLinear(nn.Module):
    """Our own product. In int8, each token and each output has a scale of its own."""

    def __init__(self, weight: Tensor, bias: Tensor | None, gated: bool, int8: bool) -> None:
        super().__init__()
        self.bias, self.gated, self.int8 = bias, gated, int8
        columns = torch.zeros(len(weight), 2, dtype=torch.float32)
        if int8:
            levels, scales = quantise(weight)
            weight = levels.bitwise_xor_(ZERO).view(torch.int8)
            columns = torch.stack([scales, -ZERO * weight.sum(1, dtype=torch.int32) * scales], dim=1)
        self.panels = matmul_cpu.pack(weight, gated)
        self.columns = array(matmul_cpu.by_panel(columns, gated).transpose(1, 2).contiguous())

    def forward(self, x: Tensor) -> Tensor:
        rows, scales = x.reshape(-1, x.shape[-1]), np.empty(0, np.float32)
        if self.int8:
            rows, sizes = quantise(rows)
            scales = array(sizes)
        product = matmul_cpu.multiply(rows, scales, self.panels, self.columns, self.gated).view(*x.shape[:-1], -1)
        return product if self.bias is None else product.add_(self.bias)
