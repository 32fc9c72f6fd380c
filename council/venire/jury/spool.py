"""Sorts on disk: items into groups that share evidence, and results back into the input's order."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator

import orjson

from venire.jury.columns import Item
from venire.prompts.votes import reading_order


def sharing_key(item: Item) -> bytes:
    """Equal for as long as two items' prompts are."""
    texts = item.evidence
    return b"".join([zlib.crc32(texts[index].encode()).to_bytes(4) for index in reading_order(texts)])


class Spool:
    """SQLite deletes an unnamed database as it opens it, so not even a kill leaves evidence behind."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536;
            CREATE TABLE items (key BLOB, item BLOB);
            CREATE TABLE results (number INTEGER, row BLOB);"""
        )

    def add_items(self, items: Iterable[Item]) -> int:
        rows = ((sharing_key(item), orjson.dumps(tuple(item))) for item in items)
        return self._database.executemany("INSERT INTO items VALUES (?, ?)", rows).rowcount

    def grouped_items(self) -> Iterator[Item]:
        for (item,) in self._database.execute("SELECT item FROM items ORDER BY key, rowid"):
            yield Item(*orjson.loads(item))

    def add_results(self, results: Iterable[tuple[int, bytes]]) -> None:
        self._database.executemany("INSERT INTO results VALUES (?, ?)", results)

    def ordered_results(self) -> Iterator[bytes]:
        return (row for (row,) in self._database.execute("SELECT row FROM results ORDER BY number, rowid"))

    def close(self) -> None:
        self._database.close()
