"""A job's votes, stored as they come, so that a killed job goes on where it stopped."""

import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import orjson

from venire.errors import SetupError
from venire.jury.verdict import Vote

FORMAT = 1


class Ballots:
    """One file for each job. A case is an item under a question, numbered in the order of judging.

    Absences are not stored, so that a later run asks again. What was sent and spent is, so that it counts on.
    """

    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self._database = sqlite3.connect(path, timeout=0)
        try:
            self._database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; BEGIN EXCLUSIVE;")
            version = self._database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                self._database.close()
                raise SetupError(f"{path} was written by a newer Venire; upgrade, or start again with --fresh.")
            self._database.executescript(
                f"""PRAGMA synchronous = NORMAL; PRAGMA user_version = {FORMAT};
                CREATE TABLE IF NOT EXISTS ballots (
                    seat TEXT, case_number INTEGER, vote BLOB, PRIMARY KEY (seat, case_number)
                ) WITHOUT ROWID;
                CREATE TABLE IF NOT EXISTS sent (
                    seat TEXT, case_number INTEGER, PRIMARY KEY (seat, case_number)
                ) WITHOUT ROWID;
                CREATE TABLE IF NOT EXISTS account (seat TEXT PRIMARY KEY, line BLOB);"""
            )
        except sqlite3.DatabaseError as error:
            self._database.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise SetupError("The same job is running in another process.") from error
            raise SetupError(f"The stored votes in {path} cannot be used ({error}); delete that file.") from error

    def load(self, seat: str, first: int, last: int) -> dict[int, Vote]:
        query = "SELECT case_number, vote FROM ballots WHERE seat = ? AND case_number BETWEEN ? AND ?"
        return {case: Vote(*orjson.loads(vote)) for case, vote in self._database.execute(query, (seat, first, last))}

    def save(self, seat: str, votes: Iterable[tuple[int, Vote]]) -> None:
        with self._database:
            rows = [(seat, case, orjson.dumps(tuple(vote))) for case, vote in votes]
            self._database.executemany("INSERT OR REPLACE INTO ballots VALUES (?, ?, ?)", rows)

    def sent(self, seat: str, first: int, last: int) -> set[int]:
        query = "SELECT case_number FROM sent WHERE seat = ? AND case_number BETWEEN ? AND ?"
        return {case for (case,) in self._database.execute(query, (seat, first, last))}

    def mark(self, seat: str, cases: Iterable[int], sent: bool) -> None:
        query = (
            "INSERT OR IGNORE INTO sent VALUES (?, ?)"
            if sent
            else "DELETE FROM sent WHERE seat = ? AND case_number = ?"
        )
        with self._database:
            self._database.executemany(query, [(seat, case) for case in cases])

    def account(self) -> list[dict[str, Any]]:
        return [orjson.loads(line) for (line,) in self._database.execute("SELECT line FROM account")]

    def save_account(self, record: Iterable[dict[str, Any]]) -> None:
        with self._database:
            rows = [(line["seat"], orjson.dumps(line)) for line in record]
            self._database.executemany("INSERT OR REPLACE INTO account VALUES (?, ?)", rows)

    def drop(self, seats: Sequence[str]) -> None:
        with self._database:
            for table in ("ballots", "sent", "account"):
                self._database.executemany(f"DELETE FROM {table} WHERE seat = ?", [(seat,) for seat in seats])

    def close(self) -> None:
        self._database.close()
