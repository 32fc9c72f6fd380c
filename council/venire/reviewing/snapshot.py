"""Pins a commit, and takes from it the text that a review covers."""

import codecs
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from venire.errors import InputError
from venire.protocols.matters import MOST_CHARACTERS
from venire.reviewing.repository import LINK, SUBMODULE, Entry, Hunk, Repository

MOST_FILES, MOST_LINES, LARGEST_FILE = 2000, 400_000, 1 << 24
AROUND = 10  # lines on each side of a change
UNKNOWN, LARGE, MISNAMED = MAY_BE_CODE = ("binary, and of no known kind", "text of over 16 MB", "its name is not UTF-8")
ASSET = re.compile(
    r"\.(png|jpe?g|gif|webp|avif|ico|icns|bmp|tiff?|pdf|woff2?|ttf|otf|eot|mp[34]|wav|ogg|flac|mov|webm|mo"
    r"|docx|xlsx|pptx|parquet|np[yz]|safetensors|sqlite3?|zip|gz|bz2|xz|zst|DS_Store)$",
    re.IGNORECASE,
)
_NO_TEXT = re.compile("[\x00-\x08\x0e-\x1a\ufffd]")
UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Line(NamedTuple):
    number: int  # a removed line has that of the line which now follows it
    text: str
    mark: str = " "  # in a diff, + for added and - for removed


class Excerpt(NamedTuple):
    """Lines of one file, in order."""

    path: str
    lines: Sequence[Line]

    @property
    def numbered(self) -> dict[int, str]:
        """The lines that the commit has."""
        return {line.number: line.text for line in self.lines if line.mark != "-"}


class Snapshot(NamedTuple):
    repository: Repository
    commit: str
    base: str | None  # where the diff starts, if only a diff is reviewed
    files: dict[str, Excerpt]
    skipped: dict[str, str]  # paths in scope that no member is shown, and why

    @property
    def unshown(self) -> list[str]:
        return [path for path, why in self.skipped.items() if why in MAY_BE_CODE]


def take(
    repo: Path | str, rev: str = "HEAD", paths: Sequence[str] = (), base: str | None = None, exclude: Sequence[str] = ()
) -> Snapshot:
    repository = Repository(Path(repo))
    commit = repository.commit(rev)
    entries = {entry.path: entry for entry in repository.entries(commit)}
    fork = None if base is None else repository.fork_point(base, commit)
    before = dict.fromkeys(entries) if fork is None else repository.changed(fork, commit)
    scope = sorted(_scope({*entries, *before}, repository.prefix, paths, exclude) & before.keys())
    skipped = {_printable(path): why for path in scope if (why := _no_file(entries.get(path)))}
    wanted = {entries[path]: before[path] for path in scope if _printable(path) not in skipped}
    files = dict(_excerpts(repository, wanted, " " if fork is None else "+", skipped))
    if not files and fork is None:
        raise InputError(f"The commit {commit[:12]} has no text file to review in that scope.")
    return Snapshot(repository, commit, fork, files, skipped)


def _excerpts(
    repository: Repository, wanted: Mapping[Entry, str | None], mark: str, skipped: dict[str, str]
) -> Iterator[tuple[str, Excerpt]]:
    """Given each file with the blob that it had before. One that has no text to show is added to `skipped`."""
    files = lines = characters = 0
    for entry, content in repository.contents(wanted, LARGEST_FILE):
        old, wide = wanted[entry], content.startswith(UTF_16)
        text = content.decode("utf-16" if wide else "utf-8-sig", errors="replace")
        if why := _no_text(entry, text, changed=bool(old)):
            skipped[entry.path] = why
            continue
        texts = text.replace("\0", "\ufffd").replace("\r\n", "\n").removesuffix("\n").removesuffix("\r").split("\n")
        hunks = repository.hunks(old, entry.blob) if old and not wide else None
        _check(lines=len(texts) if hunks is None else sum(hunk.added + len(hunk.removed) for hunk in hunks))
        shown = [Line(at, line, mark) for at, line in enumerate(texts, 1)] if hunks is None else _changes(texts, hunks)
        files, lines, characters = files + 1, lines + len(shown), characters + sum(len(one.text) + 1 for one in shown)
        _check(files, lines, characters)
        yield entry.path, Excerpt(entry.path, shown)


def _check(files: int = 0, lines: int = 0, characters: int = 0) -> None:
    if files > MOST_FILES or lines > MOST_LINES or characters > MOST_CHARACTERS:
        limits = f"{MOST_FILES:,} files, {MOST_LINES:,} lines and {MOST_CHARACTERS:,} characters"
        raise InputError(f"A review covers up to {limits}; narrow it with --path, --exclude or --base.")


def _scope(known: set[str], prefix: str, paths: Sequence[str], exclude: Sequence[str]) -> set[str]:
    chosen = {given: _named(known, prefix, given) for given in paths or ["."]}
    for given in (given for given, found in chosen.items() if not found):
        raise InputError(f"The commit has no file at {prefix + given!r}; a review sees only what is committed.")
    return set().union(*chosen.values()).difference(*(_named(known, prefix, given) for given in exclude))


def _named(known: set[str], prefix: str, given: str) -> set[str]:
    """A file, a folder or a pattern, from the folder that was given as the repository."""
    wanted = posixpath.normpath(posixpath.join(prefix, given))
    if wanted.startswith("/") or wanted.split("/")[0] == "..":
        raise InputError(f"The path {given!r} leads out of the repository; give it from the repository's folder.")
    found = {path for path in known if wanted == "." or f"{path}/".startswith(f"{wanted}/")}
    return found or {path for path in known if fnmatchcase(path, wanted)}


def _printable(path: str) -> str:
    return path.encode(errors="backslashreplace").decode()


def _no_file(entry: Entry | None) -> str | None:
    if entry is None:
        return "deleted"
    misnamed = MISNAMED if _printable(entry.path) != entry.path else None
    return {LINK: "a link", SUBMODULE: "a submodule"}.get(entry.mode, misnamed)


def _no_text(entry: Entry, text: str, changed: bool) -> str | None:
    """A few stray bytes do not keep a file from review."""
    if 10 * len(_NO_TEXT.findall(head := text[:100_000])) > len(head) or ("\0" in head and ASSET.search(entry.path)):
        return "binary" if ASSET.search(entry.path) else UNKNOWN
    if entry.size > LARGEST_FILE:
        return LARGE
    return None if text.strip() else "emptied" if changed else "empty"


def _changes(texts: list[str], hunks: list[Hunk]) -> list[Line]:
    marks: dict[int, str] = {}
    removed: dict[int, list[Line]] = defaultdict(list)
    for first, added, gone in hunks:
        for number in range(max(1, first - AROUND), min(len(texts) + 1, first + added + AROUND)):
            marks[number] = "+" if first <= number < first + added else marks.get(number, " ")
        removed[first] += [Line(first, text, "-") for text in gone]
    kept = {number: [Line(number, texts[number - 1], mark)] for number, mark in marks.items()}
    return [line for number in sorted({*kept, *removed}) for line in (*removed[number], *kept.get(number, ()))]
