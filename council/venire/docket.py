"""A council's run over a file of questions: checked first, resumable, with a report and a row for each."""

import hashlib
import re
import time
from collections.abc import Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, cast

import orjson

from venire import home, reports, storage
from venire.dispatch import Juror, seated
from venire.entries import Entry, entries
from venire.errors import InputError
from venire.ledger.deliberation import Deliberation
from venire.ledger.events import Event
from venire.ledger.replay import replay
from venire.protocols.hearing import Hearing
from venire.protocols.matters import Matter
from venire.tables import writing
from venire_serving.contract import Absence

FORMAT = 1
COLUMNS = [
    "item", "question", "protocol", "answer", "confidence_note", "dissent", "labels", "failed_reason", "id", "report",
]  # fmt: skip
Rows = dict[int, dict[str, Any]]  # the summaries of deliberations, by the place of their entries


@dataclass
class DocketSummary:
    deliberations: list[dict[str, Any]]  # one for each row, in order, as `Deliberation` summaries with their `item`
    answered: int
    failed: int
    resumed: int
    calls: int
    invalid_calls: int
    absences: int
    cost: float  # with that of the runs that it resumes
    seconds: float
    output: str | None


class Docket:
    def __init__(self, source: Path, output: Path | None, shared: Matter, all_inside: bool) -> None:
        if output:
            writing.check_destination(output, source)
        self._output, self._entries = output, list(entries(source, shared, all_inside))

    async def run(self, hearing: Hearing, fresh: bool) -> DocketSummary:
        async with seated(hearing.panel.everyone, hearing.purse):
            started, progress = time.perf_counter(), self._progress_file(hearing)
            with _claimed(progress, fresh):
                rows, answered = self._resume(hearing, progress)
                resumed, mendable = len(rows), await self._hear(hearing, progress, rows, answered)
                summary = self._finish(rows, resumed, hearing.purse.spent, time.perf_counter() - started)
                if not mendable:
                    progress.unlink(missing_ok=True)
        return summary

    def _resume(self, hearing: Hearing, progress: Path) -> tuple[Rows, Rows]:
        """From earlier runs: the rows that are finished, and those that have an answer but will be asked again."""
        finished, answered = Rows(), Rows()
        for place, run in _earlier(progress, self._entries):
            hearing.purse.spent += run.bill.cost
            if run.answer is not None:
                (answered if run.mendable else finished)[place] = _row(run)
        return finished, answered

    async def _hear(self, hearing: Hearing, progress: Path, rows: Rows, answered: Rows) -> bool:
        """Adds the rows that are missing. Returns whether asking again could mend any of them."""
        todo = {at: entry.matter for at, entry in enumerate(self._entries) if entry.matter and at not in rows}
        opened, heard, mendable = iter(todo), iter(todo), False

        def note(event: Event) -> None:
            if event.event_type == "task_posed":
                _remember(progress, next(opened), event.session_id)
            if hearing.watch:
                hearing.watch(event)

        async with aclosing(replace(hearing, watch=note).hear(todo.values())) as runs:
            async for run in runs:
                place, mendable = next(heard), mendable or run.mendable
                kept = answered.get(place) if run.answer is None else None  # a failed mending loses no answer
                rows[place] = kept or _row(run)
                _give_up_on_the_gone(hearing.panel.everyone, run)
        return mendable

    def _finish(self, rows: Rows, resumed: int, cost: float, seconds: float) -> DocketSummary:
        ordered = [
            {"item": entry.item, **rows.get(at, {"answer": None, "failed_reason": entry.problem})}
            for at, entry in enumerate(self._entries)
        ]
        self._write(ordered)
        failed, output = sum(row["answer"] is None for row in ordered), str(self._output) if self._output else None
        counts = {name: sum(row[name] for row in rows.values()) for name in ("calls", "invalid_calls", "absences")}
        return DocketSummary(
            ordered, len(ordered) - failed, failed, resumed, **counts, cost=cost, seconds=seconds, output=output
        )

    def _progress_file(self, hearing: Hearing) -> Path:
        """Named by a digest of everything that the deliberations depend on."""
        digest = hashlib.sha256(hearing.identity.encode())
        for entry in self._entries:
            digest.update(repr(entry).encode())
        return home.folder("jobs") / f"{digest.hexdigest()[:32]}.docket.v{FORMAT}"

    def _write(self, rows: list[dict[str, Any]]) -> None:
        if self._output:
            with writing.replacing(self._output) as file:
                writing.write_rows(file, self._output.suffix.lower(), map(orjson.dumps, rows), COLUMNS)


def _claimed(progress: Path, fresh: bool) -> BinaryIO:
    """Or a second run at the same time would pay for it all again."""
    with storage.saving(progress):
        notes = storage.claim(progress)
        if fresh:
            notes.truncate(0)
    return notes


def _row(run: Deliberation) -> dict[str, Any]:
    return reports.summary(run, reports.write(run))


def _give_up_on_the_gone(jurors: list[Juror], run: Deliberation) -> None:
    for juror in jurors:
        missed = [one for one in run.absences if one.model_id == juror.name]
        juror.give_up_if_gone([Absence(cast(Any, one.reason), one.detail) for one in missed])


def _remember(progress: Path, place: int, id: str) -> None:
    """The full stop shows that a kill did not cut the line."""
    with storage.saving(progress), progress.open("a") as file:
        file.write(f"\n{place} {id} .")


def _earlier(progress: Path, entries: list[Entry]) -> Iterator[tuple[int, Deliberation]]:
    """Every deliberation that earlier runs began, with the place of its row. A damaged note is passed over."""
    questions = {str(place): entry.matter.question for place, entry in enumerate(entries) if entry.matter}
    for place, id in re.findall(r"^(\d+) ([\w-]{1,99}) \.$", progress.read_text("ascii", "replace"), re.MULTILINE):
        with suppress(InputError):  # its ledger was deleted or damaged, so it is asked again
            if (run := replay(home.folder("ledgers") / f"{id}.jsonl")).question == questions.get(place):
                yield int(place), run
