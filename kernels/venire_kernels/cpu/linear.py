"""A linear layer on our own matrix product."""

import numpy as np
import torch
from torch import Tensor, nn

from venire_kernels.cpu import matmul
from venire_kernels.cpu.lanes import array
from venire_kernels.cpu.quantise import ZERO, quantise


class PanelLinear(nn.Module):
    """In int8, each token and each output has a scale of its own."""

    def __init__(self, weight: Tensor, bias: Tensor | None, gated: bool, int8: bool) -> None:
        super().__init__()
        self.bias, self.gated, self.int8 = bias, gated, int8
        columns = torch.zeros(len(weight), 2, dtype=torch.float32)
        if int8:
            levels, scales = quantise(weight)
            weight = levels.bitwise_xor_(ZERO).view(torch.int8)
            columns = torch.stack([scales, -ZERO * weight.sum(1, dtype=torch.int32) * scales], dim=1)
        self.panels = matmul.pack(weight, gated)
        self.columns = array(matmul.by_panel(columns, gated).transpose(1, 2).contiguous())

    def forward(self, x: Tensor) -> Tensor:
        rows, scales = x.reshape(-1, x.shape[-1]), np.empty(0, np.float32)
        if self.int8:
            rows, sizes = quantise(rows)
            scales = array(sizes)
        product = matmul.multiply(rows, scales, self.panels, self.columns, self.gated).view(*x.shape[:-1], -1)
        return product if self.bias is None else product.add_(self.bias)
