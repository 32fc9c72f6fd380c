"""What code does with the members' reports: it checks their quotes, and merges those that are the same."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby

from venire.ledger.review import SEVERITIES, Defect, Finding, Place
from venire.protocols.wording import SAME_CLAIM, similarity
from venire.reviewing.snapshot import Excerpt
from venire_serving.markup import ZERO_WIDTH_SPACE

WIDEST = 30  # lines of one finding
Report = tuple[int, Defect]  # with its author's seat
_STOCK = re.compile(  # words that unlike reports have in common
    r"\b(?:this|that|the|an?|it|its|code|function|line|is|are|be|does|do|not|will|can|may|to|of|in|on|if|when|which|and)\b",
    re.IGNORECASE,
)
_GUTTER = re.compile(r"^[+ ]*\d+ \|", re.MULTILINE)


def quotable(text: str) -> bool:
    """A lone bracket or letter is found anywhere, and so shows nothing."""
    return len("".join(text.split())) >= 3 and bool(re.search(r"\w", text))


def checked(defect: Defect, piece: Excerpt) -> Defect | str:
    """The defect at the very lines of its quote, or why it is dropped. Spacing and copied line numbers are forgiven."""
    lines, first, last = piece.numbered, defect.first_line, defect.last_line
    if not 0 <= last - first < WIDEST:
        return f"its lines are no range of 1 to {WIDEST}"
    if any(number not in lines for number in range(first, last + 1)):
        return "its lines are not among those that the member was shown"
    cited = {number: _spaced(lines[number]) for number in range(first, last + 1)}
    quotes = [quote for quote in map(_spaced, (defect.quote, _GUTTER.sub("", defect.quote))) if quotable(quote)]
    if not (found := next(filter(None, (_locate(quote, cited) for quote in quotes)), None)):
        return "its quote is not at its lines" if quotes else "its quote is too short to show anything"
    quote = "\n".join(lines[number] for number in range(found[0], found[-1] + 1))
    return defect.model_copy(update={"first_line": found[0], "last_line": found[-1], "quote": quote})


def _spaced(text: str) -> str:
    return " ".join(text.replace(ZERO_WIDTH_SPACE, "").split())


def _locate(quote: str, lines: Mapping[int, str]) -> list[int]:
    """The lines that a quote covers. It may not start or end inside a name or a number."""
    owners = [number for number, text in lines.items() if text for _ in f"{text} "]
    edges = [r"\b" if re.match(r"\w", end, re.ASCII) else "" for end in (quote[0], quote[-1])]
    match = re.search(re.escape(quote).join(edges), " ".join(filter(None, lines.values())), re.ASCII)
    return owners[match.start() : match.end()] if match else []


def merge(reports: Iterable[Report], first: int = 1) -> list[tuple[Finding, list[Report]]]:
    """Reports on overlapping lines, in much the same words, become one finding in the words of the gravest.

    Beside each finding are the reports in it that have other words.
    """
    merged: list[tuple[Finding, list[Report]]] = []
    at: dict[tuple[str, int], list[tuple[Finding, list[Report]]]] = defaultdict(list)
    for seat, defect in sorted(reports, key=lambda report: _rank(report[1])):
        places = [(defect.path, number) for number in range(defect.first_line, defect.last_line + 1)]
        if same := next((one for place in places for one in at[place] if _alike(one[0], defect)), None):
            finding, others = same
            finding.authors = sorted({*finding.authors, seat})
            others += [(seat, defect)] * (defect.problem != finding.problem)
            finding.also = list(dict.fromkeys(other.problem for _, other in others))
            continue
        merged.append((Finding(**dict(defect), n=first + len(merged), authors=[seat]), []))
        for place in places:
            at[place].append(merged[-1])
    return merged


def _alike(one: Defect, other: Defect) -> bool:
    return similarity(*(_STOCK.sub("", defect.problem) for defect in (one, other))) >= SAME_CLAIM


def _rank(defect: Defect) -> tuple[int, str, int, str]:
    """Nothing in it depends on the author."""
    return SEVERITIES.index(defect.severity), defect.path, defect.first_line, defect.problem


def unread(files: Iterable[Excerpt], inspected: Mapping[int, Iterable[Excerpt]], quorum: int) -> list[Place]:
    """The lines that fewer than `quorum` members inspected."""
    each = ({(piece.path, line.number) for piece in some for line in piece.lines} for some in inspected.values())
    readers = Counter(line for lines in each for line in lines)
    return [
        place(file._replace(lines=list(lines)))
        for file in files
        for read, lines in groupby(file.lines, key=lambda line: readers[file.path, line.number] >= quorum)
        if not read
    ]


def place(piece: Excerpt) -> Place:
    numbers = list(piece.numbered) or [piece.lines[0].number]
    return Place(path=piece.path, first_line=numbers[0], last_line=numbers[-1])
