"""Decides which columns the jurors see, and turns rows into items."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from venire.errors import InputError, nearest
from venire.jury.questions import Form, folded
from venire.tables.reading import Row, Table

LABEL_NAME = re.compile(r"\b(gold|labels?|truth|verdicts?|annotations?|winner|preferred|preference|predictions?)\b")
SHORT_LABEL_NAME = re.compile(  # long text under such a name is more likely the thing to be judged
    r"\b(answers?|target|class|category|sentiment|rating|stars|score|grade|correct|outcome|decision|expected)$|^y$"
)
LOCAL_ONLY_NAME = re.compile(r"\s*local[\W_]*only\s*", re.IGNORECASE)
UNMARKED = ("", "false", "no", "n", "0", "0.0")  # anything else in such a column keeps the row inside
SAMPLE = 1000


class Item(NamedTuple):
    """One row, ready to be judged."""

    number: int
    id: Any
    gold: str | None
    evidence: Sequence[str]  # a text for each evidence column, and then for each compared column
    problem: str | None
    local_only: bool = False


@dataclass(frozen=True)
class Columns:
    id: str | None
    gold: str | None
    evidence: tuple[str, ...]
    compared: tuple[str, ...]
    stray: tuple[str, ...]  # columns that few rows have, when the user has not said what is evidence
    local_only: tuple[str, ...] = ()  # columns that mark the rows which no outside seat may see

    def items(self, table: Table) -> Iterator[Item]:
        shown = (*self.evidence, *self.compared)
        needed = [column for column in shown if column not in table.rare]
        for number, (cells, problem) in enumerate(table.rows(), 1):
            name = id_of(cells.get(self.id)) if self.id else ""
            gold = text_of(cells.get(self.gold)).strip() if self.gold else ""
            name, evidence = number if name == "" else name, list(map(text_of, map(cells.get, shown)))
            if _has_surrogate("".join([*evidence, gold, str(name)])):
                yield Item(number, ascii(name).strip("'"), None, [], f"row {number} holds half of a surrogate pair")
            else:
                problem = problem or self._problem(number, cells, evidence, needed)
                marked = bool(self.local_only) and is_local_only(cells, self.local_only)
                yield Item(number, name, gold or None, [] if problem else evidence, problem, marked)

    def _problem(self, number: int, cells: Mapping[str, Any], evidence: list[str], needed: list[str]) -> str | None:
        for column in self.stray:
            if text_of(cells.get(column)):
                return f"row {number} has {column!r}, which most rows lack; say with --evidence whether jurors see it"
        if not any(map(str.strip, evidence)):
            return f"row {number} has no evidence"
        for column in needed:
            if column not in cells:
                return f"row {number} has no {column!r}"
        return None


def marking(columns: Iterable[str]) -> list[str]:
    """The columns that, by their name, mark the rows which no outside seat may see."""
    return [column for column in columns if LOCAL_ONLY_NAME.fullmatch(str(column))]


def is_local_only(cells: Mapping[str, Any], marks: Sequence[str] = ()) -> bool:
    return any(folded(text_of(cells.get(column))) not in UNMARKED for column in marks or marking(cells))


def id_of(cell: Any) -> int | str:
    """A number stays one if it can be saved as one."""
    return cell if type(cell) is int and abs(cell) < 2**63 else text_of(cell)


def text_of(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n") if "\n" in cell else cell.strip()  # several lines may be indented code
    if cell is None or cell != cell:  # data frames write an empty cell as NaN
        return ""
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, dict | list | bool) else str(cell)


def _has_surrogate(text: str) -> bool:
    return not text.isascii() and bool(re.search("[\ud800-\udfff]", text))


def choose(
    table: Table, form: Form, evidence: Sequence[str] | None, gold: str | None, outside: list[str],
    local_only: str | None = None,
) -> Columns:  # fmt: skip
    sample, find = _sample(table), partial(_find, table)
    by_name = {folded(str(column)): column for column in reversed(table.columns)}
    id_column, gold_column = by_name.get("id"), find(gold) if gold else by_name.get("gold")
    compared = tuple(map(find, form.options)) if form.compares else ()
    marks = marking(table.columns) + (_namesakes(table, local_only) if local_only else [])
    if evidence is None:
        others = [column for column in table.columns if column not in (id_column, gold_column, *compared, *marks)]
        shown = [column for column in others if column not in table.rare]
        stray = tuple(column for column in others if column in table.rare)
        wary = outside if len(table.columns) > 1 else []  # bare texts leave nothing to choose from
        _check_default(table.source, shown, form, sample, wary, alone=len(shown) + len(compared) == 1)
    else:
        shown = [column for column in dict.fromkeys(map(find, evidence)) if column not in compared]
        stray = ()
    if gold_column in (*shown, *compared):
        raise InputError(f"The column {gold_column!r} of {table.source} is the gold label, so it cannot be evidence.")
    if not shown and not compared:
        raise InputError(f"{table.source} has no column to use as evidence.")
    return Columns(id_column, gold_column, tuple(shown), compared, stray, tuple(dict.fromkeys(marks)))


def _sample(table: Table) -> list[Row]:
    sample = list(islice(table.rows(), SAMPLE))
    if not sample or not table.columns:
        cause = f": {sample[0].problem}" if sample and sample[0].problem else ""
        raise InputError(f"{table.source} has no rows{cause}.")
    return sample


def _find(table: Table, name: str) -> str:
    return name if name in table.columns else _namesakes(table, name)[0]


def _namesakes(table: Table, name: str) -> list[str]:
    if not (found := [column for column in table.columns if folded(str(column)) == folded(name)]):
        raise InputError(f"{table.source} has no column {name!r}; {nearest(name, map(str, table.columns))}")
    return found


def _check_default(
    source: str, shown: list[str], form: Form, sample: list[Row], outside: list[str], alone: bool
) -> None:
    choices = f"with --evidence (from {', '.join(map(str, shown))})"
    if outside and shown:
        raise InputError(
            f"The seat {outside[0]} is outside, so name the columns of {source} that it may see {choices}."
        )
    for column in [] if alone else shown:
        if _looks_like_a_label(str(column), {text_of(row.cells.get(column)).strip() for row in sample} - {""}, form):
            raise InputError(f"The column {column!r} of {source} looks like a label, so name the evidence {choices}.")


def _looks_like_a_label(column: str, values: set[str], form: Form) -> bool:
    name = folded(re.sub(r"(?<=[a-z])(?=[A-Z])|\W", " ", column))
    if LABEL_NAME.search(name) or (SHORT_LABEL_NAME.search(name) and all(len(value) <= 60 for value in values)):
        return True
    return bool(values) and all(form.gold(value) is not None for value in values)
