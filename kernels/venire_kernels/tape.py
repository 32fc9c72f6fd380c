"""Records a pass as the calls that did its arithmetic, to make them again with none of the Python around them.

It is to the CPU what a CUDA graph is to a GPU: each call keeps its very buffers, so the inputs are
changed in place. A step of a few tokens would otherwise spend a third of its time in the interpreter.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

_aten = torch.ops.aten
_ALLOCATIONS = {_aten.empty, _aten.empty_like, _aten.new_empty, _aten.empty_strided}
_DIRECT: dict[Any, Any] = {_aten.add.Tensor: torch.add, _aten.mul.Tensor: torch.mul}
_recording: ContextVar["Tape | None"] = ContextVar("recording", default=None)


def call(function: Callable[..., object], *arguments: object) -> None:
    """Calls a function that writes into its arguments. A tape takes it whole, and does not look inside."""
    if (tape := _recording.get()) is None:
        function(*arguments)
        return
    tape.calls.append(partial(function, *arguments))
    token = _recording.set(None)
    try:
        with _disable_current_modes():
            function(*arguments)
    finally:
        _recording.reset(token)


class Tape(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Callable[[], object]] = []
        self.faithful = True  # false if Python looked at a value, and so might take another way next time

    def record(self, work: Callable[[], torch.Tensor]) -> torch.Tensor:
        """Does the work, and returns the tensor that each `play` fills anew."""
        token = _recording.set(self)
        try:
            with self, _Lists(self):
                return work()
        finally:
            _recording.reset(token)

    def play(self) -> None:
        for recorded in self.calls:
            recorded()

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = operation(*args, **kwargs)
        tensors = [part for part in (*args, *kwargs.values()) if isinstance(part, torch.Tensor)]
        if operation._schema.is_mutable:
            self.calls.append(partial(operation, *args, **kwargs))
        elif not isinstance(result, torch.Tensor):
            self.faithful &= operation.is_view
        elif operation.overloadpacket not in _ALLOCATIONS and not any(_shares(result, part) for part in tensors):
            self.faithful &= _has_fixed_shape(operation, args)
            self.calls.append(
                partial(_DIRECT[operation], *args, **kwargs, out=result)
                if operation in _DIRECT
                else lambda: result.copy_(operation(*args, **kwargs))
            )
        return result


class _Lists(TorchFunctionMode):
    """`tolist` reads values without passing the dispatcher."""

    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self._tape = tape

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._tape.faithful &= function is not torch.Tensor.tolist
        return function(*args, **(kwargs or {}))


def _shares(one: torch.Tensor, other: torch.Tensor) -> bool:
    return not other.is_mkldnn and one.untyped_storage().data_ptr() == other.untyped_storage().data_ptr()


def _has_fixed_shape(operation: Any, args: Any) -> bool:
    if operation is _aten.index.Tensor:
        return all(index is None or index.dtype != torch.bool for index in args[1])
    return torch.Tag.dynamic_output_shape not in operation.tags
