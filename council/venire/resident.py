"""An event loop that lasts, for seats that stay open between calls made from any thread or loop.

Work runs there, and sends the user's own functions back to run where the call was made: a database connection or a
transaction may belong to that thread or loop.
"""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import cache
from inspect import isawaitable
from queue import SimpleQueue
from typing import Any

from venire import blocking
from venire.blocking import Result

Errand = Callable[[], Any]  # plain or async
Caller = Callable[[Errand], Awaitable[Any]]
Work = Callable[[Caller], Coroutine[Any, Any, Result]]

_starting = threading.RLock()


def start(work: Coroutine[Any, Any, Result]) -> Future[Result]:
    with _starting:
        loop = _loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop)


async def here(errand: Errand) -> Any:
    return await result if isawaitable(result := errand()) else result


def finish(errand: Errand) -> Any:
    """The blocking form of `here`."""
    return blocking.wait(here(lambda: result)) if isawaitable(result := errand()) else result


async def run(work: Work[Result]) -> Result:
    loop = asyncio.get_running_loop()

    def caller(errand: Errand) -> Awaitable[Any]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(here(errand), loop))

    return await asyncio.wrap_future(start(work(caller)))


def wait(work: Work[Result]) -> Result:
    """The blocking form of `run`."""
    errands: SimpleQueue[tuple[Errand, Future[Any]] | None] = SimpleQueue()

    def caller(errand: Errand) -> Awaitable[Any]:
        errands.put((errand, answer := Future[Any]()))
        return asyncio.wrap_future(answer)

    (done := start(work(caller))).add_done_callback(lambda _: errands.put(None))
    try:
        for errand, answer in iter(errands.get, None):
            _answer(errand, answer)
        return done.result()
    finally:
        done.cancel()


def _answer(errand: Errand, answer: Future[Any]) -> None:
    """The answer is never marked as running, so the work that waits for it can still give it up."""
    if answer.cancelled():
        return
    with suppress(InvalidStateError):
        try:
            answer.set_result(blocking.wait(_while_wanted(got, answer)) if isawaitable(got := errand()) else got)
        except StopIteration as error:  # which no asyncio future can hold
            answer.set_exception(RuntimeError(repr(error)))
        except Exception as error:
            answer.set_exception(error)


async def _while_wanted(work: Awaitable[Any], answer: Future[Any]) -> Any:
    task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()

    def stop(_: object) -> None:
        with suppress(RuntimeError):  # the work ended first, and its loop has closed
            loop.call_soon_threadsafe(task.cancel)

    answer.add_done_callback(stop)
    await asyncio.wait([task])
    return None if answer.cancelled() else task.result()


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, as a fork takes no thread with it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="venire", daemon=True).start()
    return loop
