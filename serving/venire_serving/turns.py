"""Lets the engines of several processes take turns on one CPU, through locks that die with their holder.

Each step uses every core, and two at once run several times slower than one after the other.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Turns:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def take(self) -> Iterator[None]:
        """The next in line holds the gate, so that whoever just had a turn cannot slip in before it."""
        gate = self._lock("gate", fcntl.LOCK_EX)
        try:
            cores = self._lock("cores", fcntl.LOCK_EX)
        finally:
            os.close(gate)
        try:
            yield
        finally:
            os.close(cores)

    def hurry(self) -> int:
        """Tells every engine that someone is waiting, until the file descriptor is closed."""
        return self._lock("hurry", fcntl.LOCK_SH)

    def hurried(self) -> bool:
        try:
            os.close(self._lock("hurry", fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            return True
        return False

    def _lock(self, name: str, kind: int) -> int:
        descriptor = os.open(self._folder / f"{name}.lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(descriptor, kind)
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor
