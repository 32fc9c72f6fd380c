"""Pins a commit, and takes from it the text that a review covers."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from venire.errors import InputError
from venire.protocols.matters import MOST_CHARACTERS
from venire.reviewing.repository import LINK, SUBMODULE, Entry, Hunk, Repository

MOST_FILES, LARGEST_FILE, LONGEST_LINE = 2000, 1 << 20, 2000
AROUND = 10  # lines on each side of a change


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
    skipped: dict[str, str]  # paths in scope that no member is shown, or not whole, and why


def take(repo: Path | str, rev: str = "HEAD", paths: Sequence[str] = (), base: str | None = None) -> Snapshot:
    repository = Repository(Path(repo))
    commit = repository.commit(rev)
    entries = {entry.path: entry for entry in repository.entries(commit)}
    fork = None if base is None else repository.fork_point(base, commit)
    before = dict.fromkeys(entries) if fork is None else repository.changed(fork, commit)
    scope = [path for path in _scope(sorted({*entries, *before}), repository.prefix, paths) if path in before]
    skipped = {_printable(path): why for path in scope if (why := _no_file(entries.get(path)))}
    files, characters = dict[str, Excerpt](), 0
    for entry, content in repository.contents(entries[path] for path in scope if _printable(path) not in skipped):
        if b"\0" in content or not content.strip():
            skipped[entry.path] = "binary, or UTF-16" if content.strip() else "empty"
            continue
        old, texts = before[entry.path], _texts(content)
        whole = [Line(number, text, " " if fork is None else "+") for number, text in enumerate(texts, 1)]
        lines = _changes(texts, repository.hunks(old, entry.blob)) if old else whole
        if any(len(line.text) > LONGEST_LINE for line in lines):
            skipped[entry.path] = f"whatever lies past {LONGEST_LINE:,} characters of a line"
        files[entry.path] = Excerpt(entry.path, [line._replace(text=line.text[:LONGEST_LINE]) for line in lines])
        characters += sum(len(line.text) + 1 for line in files[entry.path].lines)
        if len(files) > MOST_FILES or characters > MOST_CHARACTERS:
            limits = f"{MOST_FILES:,} files and {MOST_CHARACTERS:,} characters"
            raise InputError(f"A review covers up to {limits}; narrow it with --path or --base.")
    if not files and fork is None:
        raise InputError(f"The commit {commit[:12]} has no text file to review in that scope.")
    return Snapshot(repository, commit, fork, files, skipped)


def _scope(known: list[str], prefix: str, paths: Sequence[str]) -> list[str]:
    """Each of `paths` is a file, a folder or a pattern, from the folder that was given as the repository."""
    chosen = set()
    for given in paths or ["."]:
        wanted = posixpath.normpath(posixpath.join(prefix, given))
        if wanted.startswith("/") or wanted.split("/")[0] == "..":
            raise InputError(f"The path {given!r} leads out of the repository; give it from the repository's folder.")
        found = [path for path in known if wanted == "." or f"{path}/".startswith(f"{wanted}/")]
        if not (found := found or [path for path in known if fnmatchcase(path, wanted)]):
            raise InputError(f"The commit has no file at {wanted!r}; a review sees only what is committed.")
        chosen.update(found)
    return sorted(chosen)


def _printable(path: str) -> str:
    return path.encode(errors="backslashreplace").decode()


def _no_file(entry: Entry | None) -> str | None:
    if entry is None:
        return "deleted"
    if _printable(entry.path) != entry.path:
        return "its name is not UTF-8"
    large = "larger than 1 MB" if entry.size > LARGEST_FILE else None
    return {LINK: "a link", SUBMODULE: "a submodule"}.get(entry.mode, large)


def _texts(content: bytes) -> list[str]:
    """The file's lines as git counts them. A stray byte or a long line does not keep the rest from review."""
    text = content.decode("utf-8-sig", errors="replace")
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]


def _changes(texts: list[str], hunks: list[Hunk]) -> list[Line]:
    marks: dict[int, str] = {}
    removed: dict[int, list[Line]] = defaultdict(list)
    for first, added, gone in hunks:
        for number in range(max(1, first - AROUND), min(len(texts) + 1, first + added + AROUND)):
            marks[number] = "+" if first <= number < first + added else marks.get(number, " ")
        removed[first] += [Line(first, text, "-") for text in gone]
    kept = {number: [Line(number, texts[number - 1], mark)] for number, mark in marks.items()}
    return [line for number in sorted({*kept, *removed}) for line in (*removed[number], *kept.get(number, ()))]
