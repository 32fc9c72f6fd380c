"""Where state lives."""

import os
from pathlib import Path
from typing import IO

import platformdirs


def folder(name: str) -> Path:
    """A folder under VENIRE_HOME, which only its owner can read."""
    home = Path(os.environ.get("VENIRE_HOME") or platformdirs.user_data_dir("venire")).expanduser()
    for path in (home, home / name):
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home / name


def locked(file: IO[str]) -> bool:
    """Takes a file's lock until it is closed, unless another holds it."""
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
