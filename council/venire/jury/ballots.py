"""A job's votes, stored as they come, so that a killed job goes on where it stopped."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from venire import storage
from venire.errors import SetupError
from venire.jury.verdict import Vote

FORMAT = 1
TABLES = f"""
    PRAGMA synchronous = NORMAL; PRAGMA user_version = {FORMAT};
    CREATE TABLE IF NOT EXISTS ballots (
        seat TEXT, case_number INTEGER, vote BLOB, PRIMARY KEY (seat, case_number)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS sent (seat TEXT, case_number INTEGER, PRIMARY KEY (seat, case_number)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS account (seat TEXT PRIMARY KEY, line BLOB);
"""


class Ballots:
    """One file for each job. A case is an item under a question, numbered in the order of judging.

    Absences are not stored, so that a later run asks again. What was sent and spent is, so that it counts on.
    """

    def __init__(self, path: Path) -> None:
        self._path, lock = path, path.with_suffix(".lock")
        with storage.saving(path), ExitStack() as stack:
            stack.enter_context(storage.claim(lock))
            stack.callback(lock.unlink, missing_ok=True)
            path.touch(mode=0o600)
            self._database = stack.enter_context(closing(sqlite3.connect(path, timeout=0)))
            self._database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;")
            if self._database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise SetupError(f"{path} was written by a newer Venire; upgrade, or delete that file.")
            self._database.executescript(TABLES)
            self.close = stack.pop_all().close

    def load(self, seat: str, first: int, last: int) -> dict[int, Vote]:
        """A vote that was damaged on the disk is left out, and so asked for again."""
        query = "SELECT case_number, vote FROM ballots WHERE seat = ? AND case_number BETWEEN ? AND ?"
        found = ((case, _opened(f"{seat} {case}", vote)) for case, vote in self._read(query, seat, first, last))
        return {case: Vote(*vote) for case, vote in found if vote}

    def save(self, seat: str, votes: Iterable[tuple[int, Vote]], account: Iterable[dict[str, Any]]) -> None:
        """A call's votes, together with what the seat has been sent by now."""
        rows = [(seat, case, _sealed(f"{seat} {case}", tuple(vote))) for case, vote in votes]
        lines = [(seat, _sealed(seat, line)) for line in account if line["seat"] == seat]
        with self._writing() as database:
            database.executemany("INSERT OR REPLACE INTO ballots VALUES (?, ?, ?)", rows)
            database.executemany("INSERT OR REPLACE INTO account VALUES (?, ?)", lines)

    def sent(self, seat: str, first: int, last: int) -> set[int]:
        query = "SELECT case_number FROM sent WHERE seat = ? AND case_number BETWEEN ? AND ?"
        return {case for (case,) in self._read(query, seat, first, last)}

    def mark(self, seat: str, cases: Iterable[int]) -> None:
        with self._writing() as database:
            database.executemany("INSERT OR IGNORE INTO sent VALUES (?, ?)", [(seat, case) for case in cases])

    def unmark(self, seat: str, cases: Iterable[int]) -> None:
        with self._writing() as database:
            database.executemany("DELETE FROM sent WHERE seat = ? AND case_number = ?", [(seat, n) for n in cases])

    def account(self) -> list[dict[str, Any]]:
        lines = [_opened(seat, line) for seat, line in self._read("SELECT seat, line FROM account")]
        if not all(lines):
            raise storage.damaged(self._path, "its account does not match its checksum")
        return lines

    def drop(self, seats: Sequence[str]) -> None:
        with self._writing() as database:
            for table in ("ballots", "sent", "account"):
                database.executemany(f"DELETE FROM {table} WHERE seat = ?", [(seat,) for seat in seats])

    def _read(self, query: str, *values: object) -> list[Any]:
        with storage.saving(self._path):
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with storage.saving(self._path), self._database:
            yield self._database


def _sealed(key: str, value: object) -> bytearray:
    """SQLite checks its own structure, but not what it holds. It takes a bytearray sooner than bytes."""
    content = orjson.dumps(value)
    return bytearray(content + _checksum(key, content))


def _opened(key: object, sealed: object) -> Any:
    whole = isinstance(sealed, bytes) and sealed[-4:] == _checksum(str(key), content := sealed[:-4])
    return orjson.loads(content) if whole else None


def _checksum(key: str, content: bytes) -> bytes:
    return zlib.crc32(key.encode() + content).to_bytes(4)
