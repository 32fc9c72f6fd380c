"""A council's run over a file of questions: checked first, resumable, with a report and a row for each."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from venire import home, reports
from venire.dispatch import seated
from venire.errors import InputError, SetupError
from venire.jury.columns import text_of
from venire.jury.questions import folded
from venire.ledger.replay import replay
from venire.ledger.writing import Watcher
from venire.protocols import hearing
from venire.protocols.matters import Matter, matter
from venire.protocols.panel import Panel
from venire.tables import writing
from venire.tables.reading import Table, from_items, open_table, read_text

FORMAT = 1
COLUMNS = ["item", "question", "answer", "confidence_note", "dissent", "labels", "failed_reason", "id", "report"]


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
    seconds: float
    output: str | None


class Docket:
    def __init__(self, source: Path, output: Path | None, shared: Matter) -> None:
        if output:
            writing.check_destination(output, source)
        self._output, self._entries = output, list(entries(source, shared))

    async def run(
        self, panel: Panel, given: int | None, seed: int, watch: Watcher | None, fresh: bool
    ) -> DocketSummary:
        async with seated(panel.everyone):
            started, progress = time.perf_counter(), self._progress_file(panel, given)
            rows = {} if fresh else _finished(progress)
            resumed = len(rows)
            todo = {at: entry.matter for at, entry in enumerate(self._entries) if entry.matter and at not in rows}
            places = iter(todo)
            async with aclosing(hearing.hear(panel, todo.values(), seed, watch)) as runs:
                async for run in runs:
                    rows[at := next(places)] = reports.summary(run, reports.write(run))
                    _remember(progress, at, run.id if run.answer is not None else None)
        ordered = [
            {"item": entry.item, **rows.get(at, {"answer": None, "failed_reason": entry.problem})}
            for at, entry in enumerate(self._entries)
        ]
        self._write(ordered)
        failed = sum(row["answer"] is None for row in ordered)
        if all(row["answer"] is not None for row in rows.values()):
            progress.unlink(missing_ok=True)
        counts = [sum(row[name] for row in rows.values()) for name in ("calls", "invalid_calls", "absences")]
        output = str(self._output) if self._output else None
        seconds = time.perf_counter() - started
        return DocketSummary(
            ordered, len(ordered) - failed, failed, resumed, counts[0], counts[1], counts[2], seconds, output
        )

    def _progress_file(self, panel: Panel, seed: int | None) -> Path:
        """Named by a digest of everything that the deliberations depend on."""
        seats = [(panel.describe(juror), juror.config.model_dump_json()) for juror in panel.everyone]
        digest = hashlib.sha256(repr((seats, panel.skeptic, panel.strict, seed)).encode())
        for entry in self._entries:
            digest.update(repr(entry).encode())
        return home.folder("jobs") / f"{digest.hexdigest()[:32]}.docket.v{FORMAT}"

    def _write(self, rows: list[dict[str, Any]]) -> None:
        if self._output:
            try:
                with writing.replacing(self._output) as file:
                    writing.write_rows(file, self._output.suffix.lower(), map(orjson.dumps, rows), COLUMNS)
            except OSError as error:
                raise SetupError(f"Saving failed ({error}); put that right, and the same command resumes.") from error


def _table(source: Path) -> Table:
    if source.suffix.lower() == ".txt":
        return from_items(filter(str.strip, read_text(source).split("\n")), str(source))
    return open_table(source)


def entries(source: Path, shared: Matter) -> Iterator[Entry]:
    table = _table(source)
    names = {folded(str(column)): column for column in table.columns}
    others = [column for name, column in names.items() if name not in ("id", "context")]
    if (column := names.get("question", others[0] if len(others) == 1 else None)) is None:
        raise InputError(
            f"{table.source} needs a column named question, and has {', '.join(map(str, others)) or 'none'}."
        )
    number = 0
    for number, (cells, problem) in enumerate(table.rows(), 1):
        name, context = (text_of(cells.get(names.get(key, key))) for key in ("id", "context"))
        item = name.encode(errors="replace").decode() or number
        try:
            own = matter(text_of(cells.get(column)) if not problem else "?", {"context": context} if context else ())
            whole = Matter(own.question, [*shared.documents, *own.documents], shared.schema)
            yield Entry(item, None if problem else whole, problem)
        except InputError as error:
            yield Entry(item, None, f"row {number}: {error}")
    if not number:
        raise InputError(f"{table.source} has no rows.")


def _remember(progress: Path, place: int, id: str | None) -> None:
    """Only what was answered is kept, so that a later run asks the rest again."""
    if id:
        with progress.open("a") as file:
            file.write(f"\n{place} {id} .")


def _finished(progress: Path) -> dict[int, dict[str, Any]]:
    lines = [line.split() for line in progress.read_text().split("\n")] if progress.exists() else []
    paths = {int(line[0]): home.folder("ledgers") / f"{line[1]}.jsonl" for line in lines if line[2:] == ["."]}
    runs = ((place, replay(path)) for place, path in paths.items() if path.exists())
    return {place: reports.summary(run, reports.write(run)) for place, run in runs}
