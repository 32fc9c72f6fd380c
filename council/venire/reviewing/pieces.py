"""Cuts a file into pieces that fit a member's context."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter

from venire.reviewing.snapshot import Excerpt, Line

USUAL_CONTEXT = 8192  # tokens, for a seat that does not say
RESERVED = 1500  # tokens, for the instructions, the tests' output and the reply
CHARACTERS_A_TOKEN, GUTTER = 2.5, 10
LEAST_CHARACTERS, MOST_CHARACTERS, MOST_LINES = 500, 24_000, 300
OVERLAP = 10  # lines, so that a defect across a cut is whole in one piece


def split(file: Excerpt, context: int | None) -> list[Excerpt]:
    room = ((context or USUAL_CONTEXT) - RESERVED) * CHARACTERS_A_TOKEN
    return list(_pieces(file, min(max(room, LEAST_CHARACTERS), MOST_CHARACTERS)))


def halves(piece: Excerpt) -> list[Excerpt]:
    """For a piece that proved too long. There are none if it is too short to be the cause."""
    middle = len(piece.lines) // 2
    if not middle or sum(map(_size, piece.lines)) <= LEAST_CHARACTERS:
        return []
    shared = min(OVERLAP, middle // 4)
    return [piece._replace(lines=piece.lines[: middle + shared]), piece._replace(lines=piece.lines[middle:])]


def around(file: Excerpt, first: int, last: int) -> Excerpt:
    """A finding's lines and their neighbours, as far as a small context holds them."""
    for reach in (15, 8, 4, 2, 0):
        start, end = (bisect_left(file.lines, at, key=attrgetter("number")) for at in (first - reach, last + reach + 1))
        lines = file.lines[start:end]
        if sum(map(_size, lines)) <= 6 * LEAST_CHARACTERS:
            break
    return file._replace(lines=lines)


def _pieces(file: Excerpt, room: float) -> Iterator[Excerpt]:
    held, used = list[Line](), 0
    for line in file.lines:
        if held and (used + _size(line) > room or len(held) == MOST_LINES):
            yield file._replace(lines=held)
            held = held[len(held) - min(OVERLAP, len(held) // 4) :]
            held = held if sum(map(_size, (*held, line))) <= room else []
            used = sum(map(_size, held))
        held.append(line)
        used += _size(line)
    if held:
        yield file._replace(lines=held)


def _size(line: Line) -> int:
    return len(line.text.encode()) + GUTTER
