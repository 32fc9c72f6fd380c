"""Printing. Text from files and models is never taken for markup or for a terminal's controls."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0]).strip("'"), text)


def say(text: str) -> None:
    """A notice, on stderr."""
    print(inert(text), file=sys.stderr, flush=True)


def show(text: str = "") -> None:
    print(inert(text))


def show_json(data: Any) -> None:
    print(json.dumps(data))


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], tell: Callable[[str], None] = show) -> None:
    """The first column is text, and the rest are numbers."""
    lines = [[inert(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        tell("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())
