"""What every store shares: one writer for a file, and a sentence that says what to do when the disk fails it."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

from venire.errors import SetupError

FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DATABASE_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)  # a quota shows as the second
DATABASE_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # the last, in its schema


class StorageError(SetupError):
    """A file cannot be written, or a store is damaged."""


@contextmanager
def saving(place: Path | str) -> Iterator[None]:
    """Only damage is a reason to delete anything: what is stored outlasts a full disk."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if isinstance(error, OSError):
            cause, full = error.strerror or str(error), error.errno in FULL
        elif code in DATABASE_DAMAGED:
            raise damaged(place, error) from error
        else:
            cause, full = str(error), code in DATABASE_FULL
        remedy = "make room" if full else "put that right"
        raise StorageError(f"{place} cannot be written ({cause}); {remedy}, and try again.") from error
    except UnicodeDecodeError as error:  # SQLite's own message quotes the damage
        if not error.object.startswith(b"malformed database"):
            raise
        raise damaged(place, "its schema is malformed") from error


def damaged(place: Path | str, cause: object) -> StorageError:
    return StorageError(f"{place} is damaged ({cause}); delete that file, and its work is done again.")


def locked(file: IO[Any], wait: bool = False) -> bool:
    """Takes a file's lock until it is closed, unless another holds it. A process that is killed lets go."""
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    return True


def claim(path: Path, wait: bool = False, mode: int = 0o600) -> BinaryIO:
    """Opens a file to append to, as its only writer. Whoever moves or deletes it does so before closing it."""
    while True:
        file = open(path, "ab", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, mode))  # noqa: SIM115
        if not locked(file, wait):
            file.close()
            raise SetupError("The same job is running in another process; let it end, or stop it.")
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return file
        file.close()  # its last writer took it away meanwhile
