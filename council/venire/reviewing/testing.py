"""Runs the user's test command on a throwaway copy of the commit. Only the command line calls this."""

import os
import signal
import subprocess
import tempfile
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from venire.errors import InputError
from venire.ledger.review import TestRun
from venire.reviewing.repository import LINK, PROGRAM, SUBMODULE
from venire.reviewing.snapshot import Snapshot

LARGEST_COPY = 1 << 31  # bytes
KEPT = 1500  # bytes, from the end of the output
# The output goes to the seats and into the record, so the command is given no variable that could hold a key.
PASSED = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", "VIRTUAL_ENV", "CI")


def run_tests(snapshot: Snapshot, command: str, seconds: float) -> TestRun:
    with tempfile.TemporaryDirectory(prefix="venire-", ignore_cleanup_errors=True) as folder:
        root = Path(folder).resolve()
        try:
            _copy(snapshot, root)
        except (OSError, ValueError) as error:
            raise InputError(f"The commit cannot be copied for its tests: {error}.") from error
        status, output = _run(command, root / snapshot.repository.prefix, seconds)
    return TestRun(command=command, status=status, limit=seconds, output=output.replace(folder, "."))


def _copy(snapshot: Snapshot, root: Path) -> None:
    """Links are made last, so nothing is written through one, and those that lead out are then taken away."""
    entries = [entry for entry in snapshot.repository.entries(snapshot.commit) if entry.mode != SUBMODULE]
    if sum(entry.size for entry in entries) > LARGEST_COPY:
        raise InputError("The commit is past the limit of 2 GB that is copied for tests.")
    targets = {}
    for entry, content in snapshot.repository.contents(entries):
        path = root / entry.path
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.mode == LINK:
            targets[path] = os.fsdecode(content)
        else:
            path.write_bytes(content)
            path.chmod(0o755 if entry.mode == PROGRAM else 0o644)
    for link, target in targets.items():
        link.symlink_to(target)
    while out := [link for link in targets if not Path(os.path.realpath(link)).is_relative_to(root)]:
        for link in out:
            link.unlink()


def _run(command: str, folder: Path, seconds: float) -> tuple[int | None, str]:
    process = subprocess.Popen(
        command, shell=True, cwd=folder, env={name: os.environ[name] for name in PASSED if name in os.environ},
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True,
    )  # fmt: skip
    tail = deque[int](maxlen=KEPT)
    reader = threading.Thread(target=_drain, args=(cast(IO[bytes], process.stdout), tail), daemon=True)
    reader.start()
    try:
        status: int | None = process.wait(seconds)
    except subprocess.TimeoutExpired:
        status = None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with whatever it started
        process.wait()
    reader.join(2)
    return status, bytes(tail).decode(errors="replace")


def _drain(pipe: IO[bytes], tail: deque[int]) -> None:
    with pipe:
        while chunk := os.read(pipe.fileno(), 1 << 16):
            tail.extend(chunk[-KEPT:])
