"""Wraps a function, so that its effects are rolled back unless a gate passes them."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial, wraps
from inspect import isasyncgen, isawaitable, iscoroutinefunction, isgenerator
from typing import Any

import anyio

from venire import resident
from venire.errors import InputError
from venire.gate.blocked import GateBlocked, RollbackFailed, described
from venire.gate.trial import Trial
from venire.ledger.decision import Decision

Function = Callable[..., Any]


def protected(
    function: Function, begin: Callable[..., Trial], rollback: Function | None, on_pass: Function
) -> Function:
    @wraps(function)
    def plain(*args: Any, **kwargs: Any) -> Any:
        call = _Call(begin(*args, **kwargs))
        with call.acting():
            result = _done(function(*args, **kwargs))
            call.passed = resident.wait(call.trial.hear)
        if call.passed:
            on_pass(call.passed)
            return result
        if rollback:
            with call.undoing():
                _done(resident.finish(partial(rollback, *args, **kwargs)))
        raise call.error(resident.wait(call.close))

    @wraps(function)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        call = _Call(begin(*args, **kwargs))
        with call.acting():
            result = _done(await function(*args, **kwargs))
            call.passed = await resident.run(call.trial.hear)
        if call.passed:
            on_pass(call.passed)
            return result
        raise call.error(await _whole(asyncio.ensure_future(undo(call, args, kwargs))))

    async def undo(call: _Call, args: Any, kwargs: Any) -> Decision:
        if rollback:
            with call.undoing():
                _done(await resident.here(partial(rollback, *args, **kwargs)))
        return await resident.run(call.close)

    return awaited if iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__) else plain


class _Call:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.passed: Decision | None = None
        self._raised: BaseException | None = None
        self._rollback_error: BaseException | None = None
        self._rollback: dict[str, Any] = {"rollback": "none", "error": None}

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Even a cancellation or Ctrl-C is held back until the rollback has run."""
        try:
            yield
        except BaseException as error:
            self._raised = error

    @contextmanager
    def undoing(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._rollback_error = error
            self._rollback = {"rollback": "failed", "error": described(error)}
        else:
            self._rollback = {"rollback": "done", "error": None}

    async def close(self, _: resident.Caller) -> Decision:
        return await self.trial.close(self._raised, self._rollback)

    def error(self, decision: Decision) -> BaseException:
        if self._rollback_error is None:
            return GateBlocked(decision) if self._raised is None else self._raised
        failed = RollbackFailed(decision, self._rollback_error)
        failed.__cause__ = self._rollback_error
        failed.__context__ = self._raised
        for error in (self._raised, self._rollback_error):
            if error is not None and not isinstance(error, Exception):  # an interruption must stay one
                error.add_note(str(failed))
                return error
        return failed


def _done(result: Any) -> Any:
    """Work that is yet to run would get its pass before it had any effect."""
    work = getattr(result, "gen", result)  # of a context manager that is made from a generator
    if isawaitable(work) or isgenerator(work) or isasyncgen(work) or isinstance(work, Future):
        getattr(work, "cancel", getattr(work, "close", lambda: None))()
        raise InputError(
            f"A protected function or a rollback must finish its work, and this one returned a "
            f"{type(result).__name__}; use a plain function or an `async def`."
        )
    return result


async def _whole(task: asyncio.Future[Decision]) -> Decision:
    """A cancellation waits for the rollback to end, however often it is repeated."""
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        with anyio.CancelScope(shield=True):
            while not task.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([task])
        raise
