"""Runs async code: from plain code, in a notebook too, and side by side."""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any, TypeVar

Result = TypeVar("Result")


def wait(work: Coroutine[Any, Any, Result]) -> Result:
    with closing(asyncio.new_event_loop()) as loop:
        task = loop.create_task(work)
        if _is_in_a_loop():
            with ThreadPoolExecutor(1) as thread:
                try:
                    return thread.submit(loop.run_until_complete, task).result()
                finally:
                    loop.call_soon_threadsafe(task.cancel)
        try:
            # Unlike asyncio.run, this lets Ctrl-C break into a download or the reading of a long file.
            return loop.run_until_complete(task)
        finally:
            for left in (unfinished := asyncio.all_tasks(loop)):
                left.cancel()
            with suppress(asyncio.CancelledError):
                loop.run_until_complete(asyncio.gather(task, *unfinished, return_exceptions=True))


async def together(works: Iterable[Awaitable[Result]]) -> list[Result]:
    """Like `asyncio.gather`, but when one fails the rest are stopped first."""
    tasks = list(map(asyncio.ensure_future, works))
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _is_in_a_loop() -> bool:
    with suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False
