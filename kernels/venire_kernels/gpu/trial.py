"""A GPU kernel earns its place on each card: on trial it runs beside its reference, which takes over if they differ."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor

TOLERANCE = {torch.float32: 1e-3, torch.float16: 5e-3, torch.bfloat16: 3e-2}  # of a row's norm
MOST_COMPILES = 64
failures: dict[str, str] = {}  # the kernels that this process has given up, and why
_on_trial = ContextVar("on trial", default=False)


@contextmanager
def trial() -> Iterator[None]:
    token = _on_trial.set(True)
    try:
        yield
    finally:
        _on_trial.reset(token)


def run(name: str, kernel: Callable[..., Tensor], reference: Callable[..., Tensor], *arguments: Any) -> Tensor:
    if name in failures:
        return reference(*arguments)
    if not _on_trial.get():
        return kernel(*arguments)
    try:
        actual = kernel(*arguments).clone()  # the reference may write to the same place
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # a missing compiler, Triton and the driver each raise their own
        give_up(name, f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
        return reference(*arguments)
    expected = reference(*arguments)
    if not _agree(actual, expected):
        give_up(name, "its result differs from the reference's")
    return expected


def run_compiled(name: str, reference: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """On CUDA the kernel is what `torch.compile` makes of the reference."""
    if not arguments[0].is_cuda:
        return reference(*arguments)
    return run(name, lambda *given: _compiled(reference)(*given), reference, *arguments)


def give_up(name: str, why: str) -> None:
    failures[name] = why
    logging.getLogger("venire").warning("WARNING: %s failed on this GPU (%s). A slower way is used instead.", name, why)


@cache
def _compiled(reference: Callable[..., Tensor]) -> Callable[..., Tensor]:
    config = torch.compiler.config  # each model brings shapes of its own, and past the limit they would run eagerly
    config.recompile_limit = max(config.recompile_limit, MOST_COMPILES)
    return torch.compile(reference)


def _agree(actual: Tensor, expected: Tensor) -> bool:
    if not expected.is_floating_point():
        return torch.equal(actual, expected)
    error, size = (actual.float() - expected.float()).norm(dim=-1), expected.float().norm(dim=-1)
    return bool((error <= TOLERANCE[expected.dtype] * (size + size.mean())).all())
