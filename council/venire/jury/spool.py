"""Sorts on disk: items into groups that share evidence, and results back into the input's order."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator

import orjson

from venire.jury.columns import Item
from venire.jury.verdict import Verdict
from venire.storage import saving

PLACE = "A temporary file in TMPDIR"


class Spool:
    """SQLite deletes an unnamed database as it opens it, so not even a kill leaves evidence behind.

    It takes a bytearray sooner than bytes.
    """

    @saving(PLACE)
    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536;
            CREATE TABLE items (key BLOB, item BLOB);
            CREATE TABLE results (number INTEGER, row BLOB);"""
        )

    @saving(PLACE)
    def add_items(self, items: Iterable[Item], key: Callable[[Item], bytes]) -> int:
        rows = ((bytearray(key(item)), bytearray(orjson.dumps(tuple(item)))) for item in items)
        return self._database.executemany("INSERT INTO items VALUES (?, ?)", rows).rowcount

    def grouped_items(self) -> Iterator[Item]:
        return map(Item._make, map(orjson.loads, self._column("SELECT item FROM items ORDER BY key, rowid")))

    @saving(PLACE)
    def add_results(self, results: Iterable[tuple[int, Verdict]]) -> None:
        rows = [(number, bytearray(orjson.dumps(verdict.row()))) for number, verdict in results]
        self._database.executemany("INSERT INTO results VALUES (?, ?)", rows)

    def ordered_results(self) -> Iterator[bytes]:
        return self._column("SELECT row FROM results ORDER BY number, rowid")

    def close(self) -> None:
        self._database.close()

    def _column(self, query: str) -> Iterator[bytes]:
        with saving(PLACE):
            for (value,) in self._database.execute(query):
                yield value
