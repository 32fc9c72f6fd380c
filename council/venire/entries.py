"""Reads a file of questions for a council."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from venire.errors import InputError
from venire.jury.columns import is_local_only, marking, text_of
from venire.jury.questions import folded
from venire.protocols.matters import Matter
from venire.tables.reading import Row, Table, open_table
from venire.tables.text import TextFile

MOST_QUESTIONS, MOST_CHARACTERS = 100_000, 100_000_000  # in one file, all of which is held in memory


class Entry(NamedTuple):
    item: Any  # the row's id, or its number
    matter: Matter | None
    problem: str | None = None


def entries(source: Path, shared: Matter, all_inside: bool = False) -> Iterator[Entry]:
    """A row that is marked local-only is left with a problem, unless every seat that would see it is inside."""
    table, number = _table(source), 0
    columns = _columns(table, marks := marking(table.columns))
    for number, (cells, problem) in enumerate(bounded(table), 1):
        name, question, context = (text_of(cells.get(column)) for column in columns)
        item, own = (
            name.encode(errors="replace").decode() or number,
            shared._replace(local_only=is_local_only(cells, marks)),
        )
        if own.local_only and not all_inside:
            problem = problem or f"row {number}: it is marked local-only, and a seat that is outside would see it"
        try:
            yield Entry(
                item, None if problem else own.asking(question, {"context": context} if context else {}), problem
            )
        except InputError as error:
            yield Entry(item, None, f"row {number}: {error}")
    if not number:
        raise InputError(f"{table.source} has no rows.")


def bounded(table: Table) -> Iterator[Row]:
    characters = 0
    for number, row in enumerate(table.rows(), 1):
        characters += sum(len(text_of(cell)) for cell in row.cells.values())
        if number > MOST_QUESTIONS or characters > MOST_CHARACTERS:
            limits = f"{MOST_QUESTIONS:,} rows and {MOST_CHARACTERS:,} characters"
            raise InputError(f"A file of questions may have {limits}; split {table.source}.")
        yield row


def lacking(table: Table, needed: str) -> InputError:
    """A file in which no row can be read has no columns, and that is then the cause."""
    if not table.columns and (problem := next((row.problem for row in table.rows()), None)):
        return InputError(f"{table.source}: {problem}.")
    return InputError(f"{table.source} needs {needed}, and has {', '.join(map(str, table.columns)) or 'none'}.")


def _table(source: Path) -> Table:
    if source.suffix.lower() != ".txt":
        return open_table(source)
    lines = TextFile(source).lines
    return Table(str(source), ["question"], lambda: (Row({"question": line}) for line in lines() if line.strip()))


def _columns(table: Table, marks: list[str]) -> tuple[str, str, str]:
    """Those of the id, the question and the context."""
    names = {folded(str(column)): column for column in table.columns if column not in marks}
    others = [column for name, column in names.items() if name not in ("id", "context")]
    if (question := names.get("question", others[0] if len(others) == 1 else None)) is None:
        raise lacking(table, "a column named question")
    return names.get("id", "id"), question, names.get("context", "context")
