"""Runs async code from plain code, in a notebook too."""

import asyncio
from collections.abc import Coroutine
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


def _is_in_a_loop() -> bool:
    with suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False
