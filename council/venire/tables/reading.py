"""Streams the rows of a CSV, TSV, JSONL, JSON, xlsx or Parquet file."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from venire.errors import InputError

LONGEST_LINE = 1 << 24  # characters
LARGEST_WHOLE_FILE = 1 << 28  # bytes, for the formats that cannot be streamed
MOST_COLUMNS = 10_000


class Row(NamedTuple):
    cells: Mapping[str, Any]
    problem: str | None = None  # why this row cannot be judged


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]  # each call reads from the top
    rare: frozenset[str] = frozenset()  # the columns that most rows lack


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
    rows = [_record(item, f"item {number}") for number, item in enumerate(items, 1)]
    return _of_records(source, lambda: iter(rows))


def read_text(path: Path) -> str:
    with _open_text(path) as file:
        _whole(path)
        if not (text := file.read()).strip():
            raise InputError(f"{path} is empty.")
    return text


def read_json(path: Path, hint: str = "") -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}){hint}.") from error


@contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8").') from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def _lines(path: Path) -> Iterator[str]:
    with _open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE + 1), ""), 1):
            if len(line) > LONGEST_LINE:
                raise InputError(f"{path}, line {number} is longer than the limit of {LONGEST_LINE:,} characters.")
            if "\0" in line:
                raise InputError(f"{path}, line {number} holds a null byte; save the file as UTF-8 text.")
            yield line


def _whole(path: Path) -> Path:
    if path.stat().st_size > LARGEST_WHOLE_FILE:
        raise InputError(f"{path} is past the 256 MB limit for its format; CSV, JSONL and Parquet have no limit.")
    return path


def _record(item: Any, place: str) -> Row:
    if isinstance(item, dict | Mapping):
        return Row(item)
    return Row({"text": item}) if isinstance(item, str) else Row({}, f"{place} is neither an object nor a string")


def _of_records(source: str, rows: Callable[[], Iterator[Row]]) -> Table:
    columns, total = Counter[str](), 0
    for row in rows():
        columns.update(iter(row.cells))
        total += bool(row.cells)
        if len(columns) > MOST_COLUMNS:
            raise InputError(f"{source} has more than {MOST_COLUMNS:,} columns.")
    return Table(source, list(columns), rows, frozenset(name for name, count in columns.items() if 2 * count < total))


def _jsonl(path: Path) -> Table:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(_lines(path), 1):
            try:
                if line.strip():
                    yield _record(json.loads(line), f"line {number}")
            except (ValueError, RecursionError) as error:
                yield Row({}, f"line {number} is not valid JSON ({getattr(error, 'msg', 'past a limit')})")

    return _of_records(str(path), rows)


def _json(path: Path) -> Table:
    items = read_json(path, "; one object a line belongs in a .jsonl file")
    if not isinstance(items, list):
        raise InputError(f"{path} must hold a list of rows, and holds a single {type(items).__name__}.")
    return from_items(items, str(path))


def _csv(path: Path) -> Table:
    header = next((line for line in _lines(path) if line.strip()), "").strip("\n")[:10_000]
    marks = "\t,;" if path.suffix.lower() == ".tsv" else ",;\t"
    delimiter = max(marks, key=lambda mark: len(next(csv.reader([header], delimiter=mark), [])))
    csv.field_size_limit(LONGEST_LINE)

    def grid() -> Iterator[tuple[int, Sequence[Any] | str]]:
        reader = csv.reader(_lines(path), delimiter=delimiter, strict=True, skipinitialspace=True)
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

    return _of_grid(str(path), grid)


def _xlsx(path: Path) -> Table:
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_path(_whole(path))
        cells = book.get_sheet_by_index(0, load_merged_cells=False).to_python(skip_empty_area=False)
    except (python_calamine.CalamineError, OSError) as error:
        raise InputError(f"{path} cannot be read as an Excel workbook: {error}.") from error
    # Excel holds every number as a float.
    rows = [[int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in cells]
    return _of_grid(str(path), lambda: enumerate(rows, 1))


def _parquet(path: Path) -> Table:
    import pyarrow.parquet

    def rows() -> Iterator[Row]:
        try:
            for batch in pyarrow.parquet.ParquetFile(path).iter_batches(1024):
                yield from map(Row, batch.to_pylist())
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise InputError(f"{path} cannot be read as Parquet: {error}") from error

    return Table(str(path), [name for row in islice(rows(), 1) for name in row.cells], rows)


def _of_grid(source: str, grid: Callable[[], Iterator[tuple[int, Sequence[Any] | str]]]) -> Table:
    """A grid's first row that is not empty names the columns. A string in place of a row is its problem."""

    def filled() -> Iterator[tuple[int, Sequence[Any] | str]]:
        return ((line, cells) for line, cells in grid() if any(str(cell).strip() for cell in cells))

    (first, header), *sample = list(islice(filled(), 21)) or [(1, [])]
    if isinstance(header, str):
        raise InputError(f"{source}: {header}.")
    names = [str(cell).strip() for cell in header]
    _check_header(source, first, names, [cells for _, cells in sample if not isinstance(cells, str)])

    def rows() -> Iterator[Row]:
        for line, cells in islice(filled(), 1, None):
            if isinstance(cells, str):
                yield Row({}, cells)
            elif len(cells) == len(names) or (len(cells) > len(names) and not any(cells[len(names) :])):
                yield Row(dict(zip(names, cells, strict=False)))
            else:
                problem = f"line {line} has {len(cells)} cells, and the header has {len(names)}"
                yield Row(dict(zip(names[:1], cells, strict=False)), problem)

    return Table(source, [name for name in names if name], rows)


def _check_header(source: str, line: int, names: list[str], sample: list[Sequence[Any]]) -> None:
    named = [name.casefold() for name in names if name]
    if twice := next((name for name, count in Counter(named).items() if count > 1), None):
        raise InputError(f"{source} has two columns named {twice!r}.")
    known = {0, *(column for column, name in enumerate(names) if name)}  # data frames save their index under no name
    nameless = Counter(at for cells in sample for at, cell in enumerate(cells) if cell != "" and at not in known)
    for column, count in nameless.items():
        if column < len(names) or count > len(sample) / 2:
            raise InputError(
                f"{source}, line {line} is taken as the header but has no name for column {column + 1}; "
                "name the column, or remove any title above the header."
            )
