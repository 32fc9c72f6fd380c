"""Finds the row that names a sheet's columns, below any title."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from venire.errors import InputError

MOST_COLUMNS, MOST_TITLE_ROWS, SAMPLE = 10_000, 10, 20
OWN_NAMES = {"id", "gold", "text"}

Line = tuple[int, Sequence[Any] | str]  # its number, and its cells or its problem
Grid = Callable[[], Iterator[Line]]


class Header(NamedTuple):
    grid: Grid
    line: int
    names: list[str]
    sample: list[Sequence[Any]]  # the first rows below it

    def body(self) -> Iterator[Line]:
        return (line for line in _filled(self.grid) if line[0] > self.line)

    def nameless(self) -> int | None:
        """A column that holds cells and has no name. Data frames save their index so, which is let pass."""
        known = {0, *(column for column, name in enumerate(self.names) if name)}
        counts = Counter(at for cells in self.sample for at, cell in enumerate(cells) if cell != "" and at not in known)
        return next((at for at, count in counts.items() if at < len(self.names) or 2 * count > len(self.sample)), None)

    def fits(self) -> bool:
        wide = sum(len(cells) >= len(self.names) for cells in self.sample)
        return len(self.names) > 1 and self.nameless() is None and 2 * wide >= len(self.sample)


def find(source: str, grid: Grid, others: Sequence[Grid] = ()) -> Header:
    """`grid` cuts a sheet into cells as its first line suggests. If that is a title, one of `others` may be right."""
    try:
        header = _at_top(source, grid)
    except InputError:
        if not others or not (titled := _titled(source, others)):
            raise
        header = titled
    if not header.fits():
        header = _titled(source, others or [grid]) or header
    check_width(source, _count(header.names))
    named = Counter(name.casefold() for name in header.names if name)
    if twice := next((name for name, count in named.items() if count > 1), None):
        raise InputError(f"{source} has two columns named {twice!r}.")
    if (column := header.nameless()) is not None:
        raise InputError(
            f"{source}, line {header.line} is taken as the header but has no name for column {column + 1}; "
            "name the column, or remove any title above the header."
        )
    return header


def check_width(source: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{source} has more than {MOST_COLUMNS:,} columns; keep those that are needed.")


def _at_top(source: str, grid: Grid) -> Header:
    top = list(islice(_filled(grid), SAMPLE + 1)) or [(1, [])]
    if isinstance(top[0][1], str):
        raise InputError(f"{source}: {top[0][1]}.")
    check_width(source, _count(top[0][1]))
    return _header(grid, top)


def _titled(source: str, grids: Sequence[Grid]) -> Header | None:
    """The highest header that any grid finds, and among equals the first grid's."""
    if not (found := min(filter(None, map(_below_title, grids)), key=lambda one: one[0].line, default=None)):
        return None
    header, doubtful = found
    if doubtful:
        raise InputError(
            f"{source}, line {doubtful} may be the header or a title; if it is a title, put an empty line below it, "
            "and if not, name every column and put quotation marks round cells that hold a separator."
        )
    return header


def _below_title(grid: Grid) -> tuple[Header, int | None] | None:
    """A title fills at most half as many cells as the header, whose names are not numbers.

    Where the title could be the header itself, its line is returned too.
    """
    lines: list[Line] = []
    with suppress(InputError):  # the fault may be this grid's alone
        lines.extend(islice(_filled(grid), MOST_TITLE_ROWS + SAMPLE))
    for at in range(1, min(len(lines) - 1, MOST_TITLE_ROWS + 1)):
        header, widest = _header(grid, lines[at:]), max(_count(cells) for _, cells in lines[:at])
        if 2 * widest > _count(header.names) or not header.fits() or any(map(_is_number, header.names)):
            continue
        spaced, regular = header.line > lines[at - 1][0] + 1, min(len(header.names), len(header.sample)) > 2
        sure = spaced or regular or OWN_NAMES & {name.casefold() for name in header.names}
        return header, None if sure else lines[0][0]
    return None


def _header(grid: Grid, lines: list[Line]) -> Header:
    (line, cells), *below = lines
    names = [] if isinstance(cells, str) else [str(cell).strip() for cell in cells]
    return Header(grid, line, names, [cells for _, cells in below if not isinstance(cells, str)])


def _filled(grid: Grid) -> Iterator[Line]:
    return (line for line in grid() if any(map(str.strip, map(str, line[1]))))


def _count(cells: Sequence[Any] | str) -> int:
    return 1 if isinstance(cells, str) else sum(bool(str(cell).strip()) for cell in cells)


def _is_number(name: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,/: -]*\d", name))
