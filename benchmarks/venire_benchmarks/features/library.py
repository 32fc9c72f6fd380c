"""The features through Python."""

from typing import Self

import venire
from venire import Council, CouncilConfig, Gate, Jury
from venire_benchmarks.features.tasks import Task


class Library:
    """Each method returns what was done, as the other interfaces give it."""

    def __init__(self, config: CouncilConfig) -> None:
        self._config, self._gate = config, Gate(config=config)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._gate.close()

    async def vote(self, task: Task) -> list[dict[str, object]]:
        with task.timed():
            return [one.row() for one in await Jury(config=self._config, **task.settings).avote(task.rows)]

    async def ask(self, task: Task) -> list[dict[str, object]]:
        with task.timed():
            questions = [row["question"] for row in task.rows]
            runs = await Council(config=self._config).aask_many(questions, seed=0, **task.settings)
        return [{"answer": run.answer} for run in runs]

    async def gate(self, task: Task) -> list[dict[str, object]]:
        with task.timed():
            return [(await self._gate.adecide(**row)).summary() for row in task.rows]

    async def calibrate(self, task: Task) -> None:
        with task.timed():
            await venire.acalibrate(task.file, **task.settings)

    async def recount(self, task: Task) -> None:
        with task.timed():
            venire.recount(task.file, task.beside(".jsonl"))

    async def replay(self, task: Task) -> None:
        with task.timed():
            venire.replay(task.file)

    async def report(self, task: Task) -> None:
        with task.timed():
            venire.report(venire.replay(task.file), task.beside(".html"))
