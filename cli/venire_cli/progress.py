"""Shows a job's progress on stderr: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import rich.progress
from rich.console import Console

from venire import Progress
from venire_cli.terminal import say

LOG_SECONDS = 15


@contextmanager
def watching() -> Iterator[Callable[[Progress], None]]:
    console = Console(stderr=True)
    columns = rich.progress.BarColumn(), rich.progress.TextColumn("{task.description}")
    with rich.progress.Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal
    ) as bar:
        task, started, due = bar.add_task("", total=None), 0.0, 0.0

        def watch(progress: Progress) -> None:
            nonlocal started, due
            if progress.notice:
                say(progress.notice)
            now = time.monotonic()
            if not progress.done:
                started = now
            line = _describe(progress, now - started)
            bar.update(task, description=line, completed=progress.done, total=progress.total)
            if bar.disable and progress.done and now >= due:
                due = now + LOG_SECONDS
                say(line)

        yield watch


def _describe(progress: Progress, seconds: float) -> str:
    if not progress.done or not progress.total:
        return progress.stage
    rate = progress.done / max(seconds, 1e-6)
    left = timedelta(seconds=round((progress.total - progress.done) / rate))
    return f"{progress.stage}: {progress.done:,} of {progress.total:,}, {rate:,.1f} a second, {left} left"
