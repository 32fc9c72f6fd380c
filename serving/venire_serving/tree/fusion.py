"""Swaps the parts of a transformers model that our kernels do faster.

A part is known by what it computes, on a sample, and not by its family. One that computes anything
else is left as it is.
"""

import inspect
import types
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import functional_call

from venire_kernels import rms_norm, rotary, swiglu
from venire_kernels.linear import linear
from venire_serving.tree.head import Head

ROTARY = "apply_rotary_pos_emb"
GATED_FORMS = [
    (["gate_proj", "up_proj"], "down_proj"),
    (["gate_up_proj"], "down_proj"),
    (["input_linear"], "output_linear"),
]


class Norm(nn.Module):
    def __init__(self, weight: Tensor, epsilon: float) -> None:
        super().__init__()
        self.weight, self.epsilon = weight, epsilon

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm.rms_norm(x, self.weight, self.epsilon)


class GatedMLP(nn.Module):
    def __init__(self, widen: nn.Module, narrow: nn.Module) -> None:
        super().__init__()
        self.widen, self.narrow = widen, narrow

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.narrow(self.widen(x))
        return output


def replace(parent: nn.Module, name: str, part: nn.Module) -> None:
    """Some families read a part's weight just for its type and device."""
    old = getattr(getattr(parent, name), "weight", None)
    if old is not None and not hasattr(part, "weight"):
        part.weight = nn.Buffer(old.new_empty(0))
    setattr(parent, name, part)


def fuse(module: nn.Module, integers: torch.dtype | None) -> None:
    """Changes the module's descendants in place."""
    _fuse_rotary(module)
    for name, child in module.named_children():
        if type(child) is nn.Linear and name.endswith("proj"):
            replace(module, name, linear(child.weight.data, child.bias, integers=integers))
        elif (fused := _norm(child) or _gated_mlp(child, integers)) is not None:
            replace(module, name, fused)
        else:
            fuse(child, integers)


def widen(model: nn.Module) -> None:
    """Makes what `fuse` left compute in float32. The tables of tokens stay as they are mapped from the file."""
    for module in model.modules():
        if type(module) is nn.Embedding:
            module.register_forward_hook(lambda _module, _tokens, found: found.float())
        elif not isinstance(module, Head):
            for part in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
                part.data = part.data.float() if part.is_floating_point() else part.data


def _norm(module: nn.Module) -> Norm | None:
    weight = getattr(module, "weight", None)
    epsilon = getattr(module, "variance_epsilon", getattr(module, "eps", None))
    if not type(module).__name__.endswith("RMSNorm") or weight is None or epsilon is None:
        return None
    sample = _sample(weight, len(weight)).float()  # in bfloat16, a large scale passes for that scale plus one
    for scale in (weight.detach().float(), weight.detach().float() + 1):  # Gemma stores the scale less one
        if _agrees(module, (sample,), rms_norm.reference(sample, scale, epsilon)):
            return Norm(scale, float(epsilon))
    return None


def _gated_mlp(module: nn.Module, integers: torch.dtype | None) -> GatedMLP | None:
    linears = {name: child for name, child in module.named_children() if type(child) is nn.Linear}
    for first, last in GATED_FORMS:
        if set(linears) == {*first, last} and all(child.bias is None for child in linears.values()):
            wide, narrow = [linears[name].weight.data for name in first], linears[last].weight.data
            if sum(map(len, wide)) == 2 * narrow.shape[1] and _is_swiglu(module, first, last):
                return GatedMLP(
                    linear(torch.cat(wide), gated=True, integers=integers), linear(narrow, integers=integers)
                )
    return None


def _is_swiglu(module: nn.Module, first: list[str], last: str) -> bool:
    """It is tried with small weights in place of its own, which would take seconds over a whole model."""
    chance, device = torch.Generator().manual_seed(0), next(module.parameters()).device
    wide, narrow = (torch.randn(shape, generator=chance).to(device) / 8 for shape in ((128, 64), (64, 64)))
    weights = {
        f"{name}.weight": part for name, part in zip([*first, last], [*wide.chunk(len(first)), narrow], strict=True)
    }
    sample = _sample(wide, 64)
    return _agrees(functional_call, (module, weights, sample), swiglu.reference(sample @ wide.T) @ narrow.T)


def _fuse_rotary(module: nn.Module) -> None:
    """Gives this one module a forward that sees our rotary function. Its class is left untouched."""
    forward = inspect.unwrap(type(module).forward)
    if ROTARY not in forward.__code__.co_names or ROTARY not in forward.__globals__:
        return
    theirs = forward.__globals__[ROTARY]
    x, cos, sin = torch.randn(3, 1, 1, 4, 32, generator=torch.Generator().manual_seed(0))
    if not _agrees(
        lambda: theirs(x, x, cos[0], sin[0])[0],
        (),
        rotary.reference(x[0].transpose(0, 1), cos[0, 0], sin[0, 0]).transpose(0, 1)[None],
    ):
        return

    def ours(query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, *more: object, **named: object) -> object:
        if more or named or cos.shape != (1, *query.shape[2:]) or query.shape[2:] != key.shape[2:]:
            return theirs(query, key, cos, sin, *more, **named)
        return [rotary.rotary(x[0].transpose(0, 1), cos[0], sin[0]).transpose(0, 1)[None] for x in (query, key)]

    copy = types.FunctionType(
        forward.__code__, {**forward.__globals__, ROTARY: ours}, None, forward.__defaults__, forward.__closure__
    )
    copy.__kwdefaults__ = forward.__kwdefaults__
    module.forward = types.MethodType(copy, module)


def _sample(like: Tensor, width: int) -> Tensor:
    """Rows of very different sizes, so that another activation, a clamp or an epsilon shows."""
    rows = torch.randn(1, 5, width, generator=torch.Generator().manual_seed(0))
    return (rows * torch.tensor([[0.003], [0.3], [3], [30], [300]])).to(like)


def _agrees(function: Callable[..., object], arguments: tuple[object, ...], expected: Tensor) -> bool:
    try:
        actual = function(*arguments)
    except (TypeError, RuntimeError):
        return False
    if not isinstance(actual, Tensor) or actual.shape != expected.shape:
        return False
    return bool(((actual - expected).norm(dim=-1) <= 1e-5 * expected.norm(dim=-1)).all())
