"""Wraps a function, so that its effects are rolled back unless a gate passes them."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from inspect import isasyncgen, isawaitable, iscoroutinefunction, isgenerator
from typing import Any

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
                resident.finish(partial(rollback, *args, **kwargs))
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
                await resident.here(partial(rollback, *args, **kwargs))
        return await resident.run(call.close)

    return awaited if iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__) else plain


class _Call:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.passed: Decision | None = None
        self._raised: BaseException | None = None
        self._rollback_error: Exception | None = None
        self._rollback: dict[str, Any] | None = None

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
        except Exception as error:
            self._rollback_error = error
        self._rollback = {"error": None if self._rollback_error is None else described(self._rollback_error)}

    async def close(self, _: resident.Caller) -> Decision:
        return await self.trial.close(self._raised, self._rollback)

    def error(self, decision: Decision) -> BaseException:
        if self._rollback_error is None:
            return GateBlocked(decision) if self._raised is None else self._raised
        failed = RollbackFailed(decision, self._rollback_error)
        failed.__cause__ = self._rollback_error
        if self._raised is None or isinstance(self._raised, Exception):
            failed.__context__ = self._raised
            return failed
        self._raised.add_note(str(failed))  # an interruption must stay one
        return self._raised


def _done(result: Any) -> Any:
    """Work that is yet to run would get its pass before it had any effect."""
    if isawaitable(result) or isgenerator(result) or isasyncgen(result):
        getattr(result, "close", lambda: None)()
        raise InputError(
            f"A protected function must finish its work, and this one returned a {type(result).__name__}; "
            "protect a plain function or an `async def`."
        )
    return result


async def _whole(task: asyncio.Future[Decision]) -> Decision:
    """A cancellation waits for the rollback to end."""
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise
