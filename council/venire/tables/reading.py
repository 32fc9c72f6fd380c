"""Streams the rows of a CSV, TSV, JSONL, JSON, xlsx or Parquet file."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from venire.errors import InputError
from venire.tables import headers
from venire.tables.text import LONGEST_LINE, TextFile

DELIMITERS = "\t;,|"  # in this order: a name may hold a comma, but hardly a tab or a semicolon


class Row(NamedTuple):
    cells: Mapping[str, Any]
    problem: str | None = None  # why this row cannot be judged


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]  # each call reads from the top
    rare: frozenset[str] = frozenset()  # the columns that most rows lack
    code_page: str | None = None  # if it is not Unicode, the guess at how it was saved


def open_table(path: Path) -> Table:
    readers = {".csv": _csv, ".tsv": _csv, ".jsonl": _jsonl, ".ndjson": _jsonl, ".json": _json, ".xlsx": _xlsx,
               ".parquet": _parquet}  # fmt: skip
    if not path.is_file():
        raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if path.suffix.lower() not in readers:
        raise InputError(f"{path} must end in one of {', '.join(readers)}.")
    return readers[path.suffix.lower()](path)


def from_items(items: Iterable[Any], source: str) -> Table:
    """Mappings are rows, and a string is a row with the one column `text`."""
    rows = [_record(item, "item", number) for number, item in enumerate(items, 1)]
    return _of_records(source, lambda: iter(rows))


def read_text(path: Path) -> str:
    if not (text := TextFile(path).read()).strip():
        raise InputError(f"{path} is empty.")
    return text


def read_json(path: Path, hint: str = "") -> Any:
    value = _parsed(path, hint)
    try:
        json.dumps(value, ensure_ascii=False).encode()
    except (UnicodeError, RecursionError):
        raise InputError(f"{path} holds half of a surrogate pair, or is nested too deeply; mend it.") from None
    return value


def _parsed(path: Path, hint: str) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}){hint}.") from error


def _record(item: Any, unit: str, number: int) -> Row:
    if isinstance(item, (dict, Mapping)):
        return Row(item)
    if isinstance(item, str):
        return Row({"text": item})
    return Row({}, f"{unit} {number} is neither an object nor a string")


def _of_records(source: str, rows: Callable[[], Iterator[Row]]) -> Table:
    columns, total, filled = Counter[str](), 0, (row.cells for row in rows() if row.cells)
    for names, alike in groupby(map(tuple, filled)):
        columns.update(dict.fromkeys(names, count := sum(1 for _ in alike)))
        total += count
        headers.check_width(source, len(columns))
    return Table(source, list(columns), rows, frozenset(name for name, count in columns.items() if 2 * count < total))


def _jsonl(path: Path) -> Table:
    file = TextFile(path)
    if re.match(r"\s*\[\s*({|$)", next(filter(str.strip, file.lines()), "")):
        raise InputError(f"{path} opens with a list, and not with an object; one list of rows belongs in a .json file.")

    def rows() -> Iterator[Row]:
        return (_line(line, number) for number, line in enumerate(file.lines(), 1) if line.strip())

    return replace(_of_records(str(path), rows), code_page=file.code_page)


def _line(line: str, number: int) -> Row:
    try:
        return _record(from_json(line), "line", number)
    except ValueError:  # the slower parser keeps the id of a row that holds half of a surrogate pair
        try:
            return _record(json.loads(line), "line", number)
        except (ValueError, RecursionError) as error:
            return Row({}, f"line {number} is not valid JSON ({getattr(error, 'msg', 'past a limit')})")


def _json(path: Path) -> Table:
    items = _parsed(path, "; one object a line belongs in a .jsonl file")
    if not isinstance(items, list):
        raise InputError(f"{path} must hold a list of rows, and holds a single {type(items).__name__}.")
    return from_items(items, str(path))


def _csv(path: Path) -> Table:
    file = TextFile(path)
    top = list(islice(filter(str.strip, file.lines()), headers.MOST_TITLE_ROWS + 1)) or [""]
    usual = "\t" if path.suffix.lower() == ".tsv" else ","
    csv.field_size_limit(LONGEST_LINE)

    def grid(delimiter: str) -> Iterator[headers.Line]:
        reader = csv.reader(file.lines(), delimiter=delimiter, strict=True, skipinitialspace=True)
        while True:
            line = reader.line_num + 1
            try:
                yield line, next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if reader.line_num > line:  # whole rows were taken for the inside of a cell
                    raise InputError(f"{path}, line {line} opens a quotation mark that is never closed.") from error
                yield line, f"line {line} has a stray quotation mark"

    marks = [_delimiter(line, usual) for line in top]
    others = [partial(grid, mark) for mark in DELIMITERS if mark in marks and len(set(marks)) > 1]
    return replace(_of_grids(str(path), partial(grid, marks[0]), others), code_page=file.code_page)


def _delimiter(line: str, usual: str) -> str:
    """A line at a time, as it may be the header. Shown rows of prose too, sniffers take its commas for delimiters."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        return sniffer.sniff(line[:1000].rstrip("\n"), DELIMITERS).delimiter
    except csv.Error:  # one column
        return usual


def _xlsx(path: Path) -> Table:
    from venire.tables.workbooks import read_sheet

    rows = read_sheet(path)
    return _of_grids(str(path), lambda: enumerate(rows, 1))


def _parquet(path: Path) -> Table:
    import pyarrow.parquet

    def rows() -> Iterator[Row]:
        try:
            file = pyarrow.parquet.ParquetFile(path)
            headers.check_width(str(path), len(file.schema_arrow))
            for batch in file.iter_batches(1024):
                yield from map(Row, batch.to_pylist())
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(f"{path} cannot be read as Parquet: {error}") from error

    return Table(str(path), [name for row in islice(rows(), 1) for name in row.cells], rows)


def _of_grids(source: str, grid: headers.Grid, others: Sequence[headers.Grid] = ()) -> Table:
    header = headers.find(source, grid, others)
    names = header.names

    def rows() -> Iterator[Row]:
        for line, cells in header.body():
            if isinstance(cells, str):
                yield Row({}, cells)
            elif len(cells) == len(names) or (len(cells) > len(names) and not any(cells[len(names) :])):
                yield Row(dict(zip(names, cells, strict=False)))
            else:
                problem = f"line {line} has {len(cells)} cells, and the header has {len(names)}"
                yield Row(dict(zip(names[:1], cells, strict=False)), problem)

    return Table(source, [name for name in names if name], rows)
