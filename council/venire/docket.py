"""A council's run over a file of questions: checked first, resumable, with a report and a row for each."""

import hashlib
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, aclosing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import orjson

from venire import home, reports, storage
from venire.dispatch import seated
from venire.errors import InputError
from venire.jury.columns import LOCAL_ONLY_NAME, is_local_only, text_of
from venire.jury.questions import folded
from venire.ledger.deliberation import Deliberation
from venire.ledger.events import Event
from venire.ledger.replay import replay
from venire.protocols.hearing import Hearing
from venire.protocols.matters import Matter
from venire.tables import writing
from venire.tables.reading import Table, from_items, open_table, read_text
from venire_serving.contract import Absence

FORMAT = 1
COLUMNS = [
    "item",
    "question",
    "protocol",
    "answer",
    "confidence_note",
    "dissent",
    "labels",
    "failed_reason",
    "id",
    "report",
]


class Entry(NamedTuple):
    item: Any  # the row's id, or its number
    matter: Matter | None
    problem: str | None = None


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
        with ExitStack() as held:
            return await self._run(hearing, fresh, held)

    async def _run(self, hearing: Hearing, fresh: bool, held: ExitStack) -> DocketSummary:
        panel, watch = hearing.panel, hearing.watch
        async with seated(panel.everyone, hearing.purse):
            started, progress = time.perf_counter(), self._progress_file(hearing)
            with storage.saving(progress):
                notes = held.enter_context(storage.claim(progress))  # or a second run would pay for it all again
                if fresh:
                    notes.truncate(0)
            earlier = _earlier(progress, self._entries)
            kept = {place: run for place, run in earlier if not run.mendable}
            answered = {place: run for place, run in earlier if run.answer is not None}
            hearing.purse.spent += sum(run.bill.cost for _, run in earlier)
            rows = {at: reports.summary(run, reports.write(run)) for at, run in kept.items()}
            todo = {at: entry.matter for at, entry in enumerate(self._entries) if entry.matter and at not in rows}
            opened, heard, mendable = iter(todo), iter(todo), False

            def note(event: Event) -> None:
                if event.event_type == "task_posed":
                    _remember(progress, next(opened), event.session_id)
                if watch:
                    watch(event)

            async with aclosing(replace(hearing, watch=note).hear(todo.values())) as runs:
                async for run in runs:
                    place, mendable = next(heard), mendable or run.mendable
                    best = answered.get(place, run) if run.answer is None else run  # a failed mending loses no answer
                    rows[place] = reports.summary(best, reports.write(best))
                    for juror in panel.everyone:
                        missed = [
                            Absence(cast(Any, a.reason), a.detail) for a in run.absences if a.model_id == juror.name
                        ]
                        juror.give_up_if_gone(missed)
        summary = self._finish(rows, len(kept), hearing.purse.spent, time.perf_counter() - started)
        if not mendable:
            progress.unlink(missing_ok=True)
        return summary

    def _finish(self, rows: dict[int, dict[str, Any]], resumed: int, cost: float, seconds: float) -> DocketSummary:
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


def _table(source: Path) -> Table:
    if source.suffix.lower() == ".txt":
        return from_items(filter(str.strip, read_text(source).split("\n")), str(source))
    return open_table(source)


def entries(source: Path, shared: Matter, all_inside: bool = False) -> Iterator[Entry]:
    """A row that is marked local-only is left with a problem, unless every seat that would see it is inside."""
    table = _table(source)
    marks = [column for column in table.columns if LOCAL_ONLY_NAME.fullmatch(str(column))]
    names = {folded(str(column)): column for column in table.columns if column not in marks}
    others = [column for name, column in names.items() if name not in ("id", "context")]
    if (column := names.get("question", others[0] if len(others) == 1 else None)) is None:
        raise InputError(
            f"{table.source} needs a column named question, and has {', '.join(map(str, others)) or 'none'}."
        )
    number = 0
    for number, (cells, problem) in enumerate(table.rows(), 1):
        name, context = (text_of(cells.get(names.get(key, key))) for key in ("id", "context"))
        item = name.encode(errors="replace").decode() or number
        own = shared._replace(local_only=is_local_only(cells))
        if own.local_only and not all_inside:
            problem = problem or f"row {number}: it is marked local-only, and a seat that is outside would see it"
        try:
            documents = {"context": context} if context else {}
            yield Entry(item, None if problem else own.asking(text_of(cells.get(column)), documents), problem)
        except InputError as error:
            yield Entry(item, None, f"row {number}: {error}")
    if not number:
        raise InputError(f"{table.source} has no rows.")


def _remember(progress: Path, place: int, id: str) -> None:
    """The full stop shows that a kill did not cut the line."""
    with storage.saving(progress), progress.open("a") as file:
        file.write(f"\n{place} {id} .")


def _earlier(progress: Path, entries: list[Entry]) -> list[tuple[int, Deliberation]]:
    """Every deliberation that earlier runs began, with the place of its row. A damaged note is passed over."""
    questions = {str(place): entry.matter.question for place, entry in enumerate(entries) if entry.matter}
    runs = []
    for place, id in re.findall(r"^(\d+) ([\w-]{1,99}) \.$", progress.read_text("ascii", "replace"), re.MULTILINE):
        with suppress(InputError):  # its ledger was deleted or damaged, so it is asked again
            if (run := replay(home.folder("ledgers") / f"{id}.jsonl")).question == questions.get(place):
                runs.append((int(place), run))
    return runs
