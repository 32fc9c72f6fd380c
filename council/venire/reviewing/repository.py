"""Reads commits from git's object store. The working tree is never opened, and no hook, filter or fetch runs."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple, cast

from venire.errors import InputError, SetupError

LINK, SUBMODULE, PROGRAM, GONE = "120000", "160000", "100755", "000000"
CHUNK, LONGEST_OUTPUT = 1 << 20, 1 << 27  # bytes
_OVERRIDING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_DIFF_OPTS")  # git sets some of these for a hook


class Entry(NamedTuple):
    path: str
    mode: str
    blob: str
    size: int = 0


class Hunk(NamedTuple):
    """A change, by the lines of the newer file."""

    first: int  # where the added lines start, and before which the removed ones stood
    added: int
    removed: list[str]


class Repository:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.prefix = os.fsdecode(self._git("rev-parse", "--show-prefix")).removesuffix("\n")

    def commit(self, rev: str) -> str:
        unknown = f"{rev!r} is no commit of the repository {self._folder}."
        found = self._git("rev-parse", "--verify", "--end-of-options", f"{rev}^{{commit}}", problem=unknown).decode()
        if not re.fullmatch(r"[0-9a-f]+\n", found):
            raise InputError(unknown)
        return found.strip()

    def fork_point(self, base: str, commit: str) -> str:
        apart = f"{base!r} shares no history with the commit; in a shallow clone, fetch more of it."
        return self._git("merge-base", self.commit(base), commit, problem=apart).decode().strip()

    def entries(self, commit: str) -> list[Entry]:
        found = []
        for line in os.fsdecode(self._git("ls-tree", "-r", "-z", "-l", "--full-tree", commit)).split("\0")[:-1]:
            facts, _, path = line.partition("\t")
            mode, _, blob, size = facts.split()
            if {"", ".", "..", ".git"} & set(path.casefold().split("/")):
                raise InputError(f"The commit holds the path {path!r}, which git itself would not check out.")
            found.append(Entry(path, mode, blob, int(size) if size.isdigit() else 0))
        return found

    def changed(self, base: str, commit: str) -> dict[str, str | None]:
        """Each path whose content changed, with the blob that it had, if it was a file. A rename is no change."""
        fields = iter(os.fsdecode(self._git("diff-tree", "-r", "-z", "-M", "--raw", base, commit)).split("\0")[:-1])
        found: dict[str, str | None] = {}
        for facts in fields:
            mode, _, old, new, status = facts.removeprefix(":").split()
            *_, path = (next(fields), next(fields)) if status.startswith("R") else (next(fields),)
            if old != new:
                found[path] = None if mode in (GONE, LINK, SUBMODULE) else old
        return found

    def hunks(self, old: str, new: str) -> list[Hunk]:
        bare = ("--no-ext-diff", "--no-textconv", "--no-color", "--text", "-U0", "--inter-hunk-context=0")
        hunks: list[Hunk] = []
        for line in self._git("diff", *bare, old, new).decode(errors="replace").split("\n"):
            if header := re.match(r"@@ \S+ \+(\d+)(?:,(\d+))? @@", line):
                added = int(header[2] or 1)
                hunks.append(Hunk(int(header[1]) + (not added), added, []))
            elif hunks and line.startswith("-"):
                hunks[-1].removed.append(line[1:].removesuffix("\r"))
        return hunks

    def contents(self, entries: Iterable[Entry], most: int = 1 << 62) -> Iterator[tuple[Entry, bytes]]:
        """Each file's content, or its first `most` bytes."""
        with self._start("cat-file", "--batch") as git:
            asking, answers = cast(IO[bytes], git.stdin), cast(IO[bytes], git.stdout)
            for entry in entries:
                os.write(asking.fileno(), f"{entry.blob}\n".encode())
                if answers.readline().split()[1:2] != [b"blob"]:
                    raise InputError(f"The repository lacks the content of {entry.path!r}; is it a partial clone?")
                content = answers.read(min(entry.size, most))
                for left in range(entry.size + 1 - len(content), 0, -CHUNK):
                    answers.read(min(left, CHUNK))
                yield entry, content

    def _git(self, *arguments: str, problem: str | None = None) -> bytes:
        with tempfile.TemporaryFile() as errors:
            with self._start(*arguments, errors=errors) as git:
                if len(output := cast(IO[bytes], git.stdout).read(LONGEST_OUTPUT + 1)) > LONGEST_OUTPUT:
                    git.kill()
                    raise InputError("The commit's list of files, or the diff of one, is past the limit of 128 MB.")
            if git.returncode:
                errors.seek(0)
                said = errors.readline().decode(errors="replace").strip().removeprefix("fatal: ")
                raise InputError(problem or f"git cannot read {self._folder}: {said.rstrip('.')}.")
        return output

    def _start(self, *arguments: str, errors: IO[bytes] | int = subprocess.DEVNULL) -> "subprocess.Popen[bytes]":
        environment = {name: value for name, value in os.environ.items() if name not in _OVERRIDING}
        environment |= {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_NO_LAZY_FETCH": "1"}
        command, pipe = ["git", "-C", str(self._folder), "-c", "core.fsmonitor=false", *arguments], subprocess.PIPE
        try:
            return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, env=environment)
        except (OSError, ValueError) as error:
            raise SetupError(f"A review needs git, which cannot be run: {error}.") from error
