"""The features through the CLI. Each time is a whole process's, with its start and its loading."""

import asyncio
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE
from typing import Self

from venire.errors import SetupError
from venire_benchmarks import memory
from venire_benchmarks.features.tasks import Row, Task

VENIRE = [sys.executable, "-c", "from venire_cli.main import main; main()"]
LOOK_SECONDS = 0.05  # between looks at its memory


class Commands:
    def __init__(self, config: Path) -> None:
        self._config = config

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """Each command has ended already."""

    async def vote(self, task: Task) -> list[Row]:
        return await self._table(task, "vote", task.file)

    async def ask(self, task: Task) -> list[Row]:
        return await self._table(task, "ask", "--file", task.file, "--seed", "0")

    async def calibrate(self, task: Task) -> None:
        await _run(task, "calibrate", task.file, "-o", task.beside(".json"))

    async def recount(self, task: Task) -> None:
        await _run(task, "recount", task.file, "-o", task.beside(".jsonl"))

    async def replay(self, task: Task) -> None:
        await _run(task, "replay", task.file)

    async def report(self, task: Task) -> None:
        await _run(task, "report", task.file, "-o", task.beside(".html"))

    async def _table(self, task: Task, *arguments: object) -> list[Row]:
        await _run(task, *arguments, "--fresh", "-c", self._config, "-o", output := task.beside(".jsonl"))
        return list(map(json.loads, output.read_bytes().splitlines()))


async def _run(task: Task, *arguments: object) -> None:
    command = [*VENIRE, *map(str, arguments), *_flags(task.settings), "--json"]
    with task.timed():
        process = await asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=PIPE)
        ended = asyncio.create_task(process.communicate())
        try:
            while not (await asyncio.wait([ended], timeout=LOOK_SECONDS))[0]:
                task.peak_bytes = memory.peak_of(process.pid) or task.peak_bytes
        finally:
            if process.returncode is None:
                process.kill()
    summary, said = ended.result()
    if not summary:
        raise SetupError(
            f"{task.feature.name} failed, so nothing can be timed: {said.decode(errors='replace')[-300:].strip()}"
        )


def _flags(settings: Row) -> Iterator[str]:
    for name, value in settings.items():
        yield f"--{name}"
        if isinstance(value, list):
            yield (".." if name == "score" else ",").join(map(str, value))
        elif value is not True:
            yield str(value)
