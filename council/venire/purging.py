"""Deletes what is stored under VENIRE_HOME: deliberations, jobs' votes, and a gateway's jobs."""

import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from venire import home, storage
from venire.errors import InputError
from venire.ledger.events import ID

DAY = 86_400
RUNNING = "running.lock"  # a gateway holds it in the folder of each job that is not over


def stored() -> dict[str, list[Path]]:
    """Every record's files and folders, by its id."""
    records: dict[str, list[Path]] = {}
    for name, pattern in (("ledgers", "*"), ("reports", "*"), ("jobs", "*"), ("fleet", "*/*")):
        for path in home.folder(name).glob(pattern):
            records.setdefault(
                re.sub(r"\.(jsonl|html|md|owned|lock|sqlite.*|docket.*|trial.*)$", "", path.name), []
            ).append(path)
    return records


def purge(ids: Sequence[str] = (), days: float | None = None, *, served: bool = False, dry: bool = False) -> list[str]:
    """Takes the named records, and those untouched for `days`; if `served`, only a gateway's. Returns their ids."""
    records = stored()
    for id in ids:
        if not re.fullmatch(ID, id) or id not in records:
            raise InputError(f"No stored record has the id {id!r}.")
        if _is_running(records[id]):
            raise InputError(f"{id} is still running; let it end, or stop it first.")
    old = [
        id
        for id, paths in records.items()
        if days is not None
        and (not served or any(path.parent.parent.name == "fleet" for path in paths))
        and _touched(paths) < time.time() - days * DAY
        and not _is_running(paths)
    ]
    chosen = sorted({*ids, *old})
    for path in (path for id in chosen for path in records[id] if not dry):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    return chosen


def _touched(paths: list[Path]) -> float:
    """Merely reading a database makes and removes its log files, and so touches its folder."""
    files = [one for path in paths for one in (path, *path.glob("*")) if one.is_file()]
    return max((one.stat().st_mtime for one in files if not one.name.endswith(("-wal", "-shm"))), default=time.time())


def _is_running(paths: list[Path]) -> bool:
    """A database is not opened, since closing it would drop the locks that this process has on it."""
    for lock in (path / RUNNING if path.is_dir() else path for path in paths if ".sqlite" not in path.name):
        with suppress(FileNotFoundError), lock.open() as file:
            if not storage.locked(file):
                return True
    return False
