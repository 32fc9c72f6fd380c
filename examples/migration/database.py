"""A scratch database of the trial's own: a SQLite file, or a schema in PostgreSQL."""

import hashlib
import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from venire import SetupError
from venire.extras import needing


class Order(NamedTuple):
    id: int
    customer: str
    amount: Decimal


class Connection:
    def __init__(self, raw: Any, mark: str) -> None:
        self._raw, self._mark = raw, mark

    def run(self, sql: str, *values: Any) -> list[Any]:
        if self._mark == "?":
            values = tuple(str(value) if isinstance(value, Decimal) else value for value in values)
        cursor = self._raw.execute(sql.replace("?", self._mark), values)
        return list(cursor.fetchall()) if cursor.description else []

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE" if self._mark == "?" else "BEGIN")
        try:
            yield
        except BaseException:
            self.run("ROLLBACK")
            raise
        self.run("COMMIT")

    def orders(self, table: str) -> list[Order]:
        return [order(row) for row in self.run(f"SELECT id, customer, amount FROM {table} ORDER BY id")]


def order(row: Sequence[Any]) -> Order:
    return Order(row[0], row[1], Decimal(str(row[2])).quantize(Decimal("0.01")))


def figures(orders: Iterable[Order]) -> dict[str, str]:
    rows = sorted(orders)
    return {
        "row count": str(len(rows)),
        "total revenue": f"{sum(row.amount for row in rows):.2f}",
        "checksum": hashlib.sha256(repr(rows).encode()).hexdigest()[:8],
    }


@contextmanager
def scratch(url: str | None) -> Iterator[Callable[[], Connection]]:
    """Yields a way to connect. All that was made is removed at the end, and nothing else is touched."""
    with ExitStack() as stack:
        yield _postgresql(url, stack) if url else _sqlite(stack)


def _sqlite(stack: ExitStack) -> Callable[[], Connection]:
    path = f"{stack.enter_context(TemporaryDirectory())}/shop.sqlite"

    def connect() -> Connection:
        raw = stack.enter_context(closing(sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)))
        raw.execute("PRAGMA synchronous = OFF")
        return Connection(raw, "?")

    return connect


def _postgresql(url: str, stack: ExitStack) -> Callable[[], Connection]:
    with needing("dev", "The example on PostgreSQL"):
        import psycopg

    schema = f"venire_migration_{secrets.token_hex(4)}"

    def connect() -> Connection:
        try:
            raw = stack.enter_context(psycopg.connect(url, autocommit=True, prepare_threshold=None))
        except psycopg.OperationalError as error:
            raise SetupError(f"PostgreSQL cannot be reached: {' '.join(str(error).split())}") from error
        except psycopg.ProgrammingError:  # its message would repeat the password
            raise SetupError("The URL is not one of PostgreSQL, such as postgresql://user@host/database.") from None
        raw.execute(f"SET search_path = {schema}")
        return Connection(raw, "%s")

    (owner := connect()).run(f"CREATE SCHEMA {schema}")
    stack.callback(owner.run, f"DROP SCHEMA {schema} CASCADE")
    return connect
