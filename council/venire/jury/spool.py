"""Sorts on disk: items into groups that share evidence, and results back into the input's order."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator

import orjson

from venire.jury.columns import Item
from venire.prompts.votes import reading_order
from venire.storage import saving

PLACE = "A temporary file in TMPDIR"


def sharing_key(item: Item) -> bytes:
    """Equal for as long as two items' prompts are."""
    texts = item.evidence
    return b"".join([zlib.crc32(texts[index].encode()).to_bytes(4) for index in reading_order(texts)])


class Spool:
    """SQLite deletes an unnamed database as it opens it, so not even a kill leaves evidence behind."""

    @saving(PLACE)
    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536;
            CREATE TABLE items (key BLOB, item BLOB);
            CREATE TABLE results (number INTEGER, row BLOB);"""
        )

    @saving(PLACE)
    def add_items(self, items: Iterable[Item]) -> int:
        rows = ((sharing_key(item), orjson.dumps(tuple(item))) for item in items)
        return self._database.executemany("INSERT INTO items VALUES (?, ?)", rows).rowcount

    def grouped_items(self) -> Iterator[Item]:
        return (Item(*orjson.loads(item)) for item in self._column("SELECT item FROM items ORDER BY key, rowid"))

    @saving(PLACE)
    def add_results(self, results: Iterable[tuple[int, bytes]]) -> None:
        self._database.executemany("INSERT INTO results VALUES (?, ?)", results)

    def ordered_results(self) -> Iterator[bytes]:
        return self._column("SELECT row FROM results ORDER BY number, rowid")

    def close(self) -> None:
        self._database.close()

    def _column(self, query: str) -> Iterator[bytes]:
        with saving(PLACE):
            for (value,) in self._database.execute(query):
                yield value
