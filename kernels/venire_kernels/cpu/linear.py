"""A linear layer on our own matrix product."""

import numpy as np
import torch
from torch import Tensor, nn

from venire_kernels.cpu import matmul
from venire_kernels.cpu.lanes import array
from venire_kernels.cpu.quantise import ZERO, to_int8, to_int16

ROUNDINGS = {torch.int16: to_int16, torch.int8: to_int8}


class PanelLinear(nn.Module):
    """In integers, each token and each output has a scale of its own."""

    def __init__(self, weight: Tensor, bias: Tensor | None, gated: bool, integers: torch.dtype | None) -> None:
        super().__init__()
        self.bias, self.gated, self.rounded = bias, gated, ROUNDINGS[integers] if integers else None
        columns = torch.zeros(len(weight), 2, dtype=torch.float32)
        if self.rounded:
            weight, columns[:, 0] = self.rounded(weight)
        if integers == torch.int8:
            weight = weight.bitwise_xor_(ZERO).view(torch.int8)
            columns[:, 1] = -ZERO * weight.sum(1, dtype=torch.int32) * columns[:, 0]
        self.panels = matmul.pack(weight, gated)
        self.columns = array(matmul.by_panel(columns, gated).transpose(1, 2).contiguous())

    def forward(self, x: Tensor) -> Tensor:
        rows, scales = x.reshape(-1, x.shape[-1]), np.empty(0, np.float32)
        if self.rounded:
            rows, sizes = self.rounded(rows)
            scales = array(sizes)
        product = matmul.multiply(rows, scales, self.panels, self.columns, self.gated, x.dtype).view(*x.shape[:-1], -1)
        return product if self.bias is None else product.add_(self.bias)
