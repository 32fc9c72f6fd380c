"""The end of a model, worked only where it is read."""

import torch
from torch import Tensor, nn

from venire_kernels.linear import linear


class Head(nn.Module):
    """Logits in float32. bfloat16 would round one near 20 by up to 0.06, so the wanted ones are exact."""

    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = head.weight, head.bias
        self.product: nn.Module = head
        self.wanted: Tensor | None = None

    def pack(self, integers: torch.dtype | None) -> None:
        """int8 would be too coarse for logits."""
        self.product = linear(self.weight.data, self.bias, integers=None if integers == torch.int8 else integers)

    def forward(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.product(hidden).float()
        if self.wanted is not None:
            bias = 0 if self.bias is None else self.bias[self.wanted]
            logits[..., self.wanted] = hidden.float() @ self.weight[self.wanted].float().T + bias
        return logits


class ReadRowsOnly(nn.Module):
    """In the last layer, a token that is not read needs only its key and value."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner
        self.rows = torch.zeros(1, dtype=torch.long)

    def forward(self, x: Tensor) -> Tensor:
        if len(self.rows) == x.shape[1]:
            every: Tensor = self.inner(x)
            return every
        some: Tensor = self.inner(x[:, self.rows])
        return some.new_zeros(*x.shape[:2], some.shape[2]).index_copy_(1, self.rows, some)
