"""The least time that a task could take: its model's arithmetic, or with no model, one pass over its JSON."""

import json
from collections.abc import Sequence
from typing import Any, cast

from venire.dispatch import Juror
from venire_benchmarks import contest, floor
from venire_benchmarks.features.tasks import Task
from venire_benchmarks.shapes import distinct_tokens
from venire_serving.contract import Outcome, Precision, Read, Write, Writing, Written


class _Tap:
    """Notes what a local seat's engine is asked, by whichever seats in this process share it."""

    def __init__(self, juror: Juror) -> None:
        self._facts, self.engine = juror.facts, contest.engine_of(juror)
        self._asked: list[Read | Write] = []
        self._written = 0
        self._read, self._write = self.engine.read, self.engine.write
        vars(self.engine).update(read=self.read, write=self.write)

    async def read(self, reads: Sequence[Read], *more: Any, **named: Any) -> list[Outcome]:
        self._asked += reads
        return await self._read(reads, *more, **named)

    async def write(self, writes: Sequence[Write], *more: Any, **named: Any) -> list[Written]:
        self._asked += writes
        written = await self._write(writes, *more, **named)
        self._written += sum(one.tokens_out for one in written if isinstance(one, Writing))
        return written

    def take(self) -> tuple[float, int]:
        """The operations and the written tokens of what was asked since they were last taken."""
        asked, written, self._asked, self._written = self._asked, self._written, [], 0
        tokens = distinct_tokens([self.engine.chat.tokens(one.messages) for one in asked]) + written
        return 2e9 * cast(float, self._facts.cost) * tokens, written


class Meter:
    def __init__(self, jurors: list[Juror]) -> None:
        self._taps, self._precision = list(map(_Tap, jurors)), cast(Precision, jurors[0].facts.precision)

    async def clear(self) -> None:
        """What is cached would be charged for, and not computed."""
        for tap in self._taps:
            tap.take()
            await tap.engine.forget()

    async def take(self) -> dict[str, float]:
        operations, written = map(sum, zip(*(tap.take() for tap in self._taps), strict=True))
        return {"floor_seconds": operations / await floor.matrix_rate(self._precision), "written_tokens": written}


def of_json(task: Task) -> dict[str, float]:
    def copy() -> None:
        task.beside(".copy").write_text("\n".join(json.dumps(json.loads(line)) for line in task.file.open("rb")))

    return {"floor_seconds": min(floor.seconds(copy) for _ in range(3))}
