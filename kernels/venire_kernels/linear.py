"""Matrix products against weights that are laid out once for oneDNN."""

import torch

from venire_kernels import processor

TYPICAL_ROWS = 512


def can_pack(weight: torch.Tensor) -> bool:
    native = weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and processor.has_bfloat16())
    return native and weight.is_cpu and bool(torch.backends.mkldnn.is_available())  # type: ignore[no-untyped-call]


class Linear(torch.nn.Module):
    """x @ weight.T + bias, prepacked where the processor allows."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.packed = can_pack(weight)
        self.matrix = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS) if self.packed else weight
        self.bias = bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.packed:
            return torch.nn.functional.linear(x, self.matrix, self.bias)
        product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(x, self.matrix, self.bias, "none", [], "")
        return product
