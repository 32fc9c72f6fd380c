"""A job as it lies on disk: one folder, under its owner's."""

import json
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from venire import Verdict
from venire.storage import StorageError, saving
from venire.tables.writing import replacing
from venire_clusters.gateway.bodies import Charge, Vote

FORMAT = 1


class Stored:
    """A job's state, and its rows in the order in which they were judged."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.input, self.output = folder, folder / "input.jsonl", folder / "output.jsonl"

    @classmethod
    def create(cls, parent: Path, vote: Vote, total: int) -> "Stored":
        """It is built under another name, so that no half of a job is ever found."""
        id = f"job-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(6)}"
        draft = cls(parent / f"part-{id}")
        try:
            with saving(draft.folder):
                draft._build(vote, total)
                return cls(draft.folder.rename(parent / id))
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)

    def _build(self, vote: Vote, total: int) -> None:
        self.folder.mkdir(mode=0o700)
        with replacing(self.input) as file:
            file.writelines(json.dumps(item).encode() + b"\n" for item in vote.items)
        with self._database("rwc") as database:
            database.executescript(
                f"""PRAGMA journal_mode = WAL; PRAGMA user_version = {FORMAT};
                CREATE TABLE job (status TEXT, created REAL, total INTEGER, charge TEXT, summary TEXT, error TEXT);
                CREATE TABLE rows (place INTEGER PRIMARY KEY, number INTEGER, question TEXT, row BLOB,
                                   UNIQUE (number, question));"""
            )
            charge = vote.model_dump_json(exclude={"items"})
            database.execute("INSERT INTO job VALUES ('queued', ?, ?, ?, NULL, NULL)", (time.time(), total, charge))

    def state(self) -> dict[str, Any]:
        with self._database() as database:
            query = "SELECT status, created, total, summary, error, (SELECT coalesce(max(place), 0) FROM rows) FROM job"
            status, created, total, summary, error, done = database.execute(query).fetchone()
        found = {"status": status, "created": created, "done": done, "total": total, "error": error}
        return {"id": self.folder.name, **found, "summary": json.loads(summary or "null")}

    def listing(self) -> dict[str, Any]:
        """A job that is damaged or newer must neither seem to be gone, nor keep the others from being served."""
        try:
            return self.state()
        except StorageError:
            return {"id": self.folder.name, "status": "unreadable"}

    def charge(self) -> Charge:
        with self._database() as database:
            return Charge.model_validate_json(database.execute("SELECT charge FROM job").fetchone()[0])

    def set(self, status: str, among: Sequence[str], summary: Any = None, error: str | None = None) -> None:
        with self._database() as database:
            query = f"UPDATE job SET status = ?, summary = ?, error = ? WHERE status IN ({', '.join('?' * len(among))})"
            database.execute(query, (status, json.dumps(summary), error, *among))

    def add(self, judged: Sequence[tuple[int, Verdict]]) -> None:
        """A row that is judged again after a restart keeps its first place."""
        rows = [(number, verdict.question, orjson.dumps(verdict.row())) for number, verdict in judged]
        with self._database() as database:
            database.execute("PRAGMA synchronous = NORMAL")
            database.executemany("INSERT OR IGNORE INTO rows (number, question, row) VALUES (?, ?, ?)", rows)

    def rows(self, after: int, most: int = 1000) -> list[bytes]:
        with self._database() as database:
            return [row for (row,) in database.execute("SELECT row FROM rows WHERE place > ? LIMIT ?", (after, most))]

    @contextmanager
    def _database(self, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        address = f"{(self.folder.resolve() / 'job.sqlite').as_uri()}?mode={mode}"
        with (
            saving(self.folder / "job.sqlite"),
            closing(sqlite3.connect(address, timeout=30, uri=True)) as database,
            database,
        ):
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise StorageError(f"{self.folder} was written by a newer Venire; upgrade.")
            yield database
