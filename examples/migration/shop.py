"""The live service. It writes each order and its change row in one transaction, and keeps a book of its own."""

import random
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal
from itertools import count

from examples.migration.database import Connection, Order

PAUSE_SECONDS = 0.05
CUSTOMERS = ("north", "south", "east", "west")


class Shop:
    def __init__(self, db: Connection, chance: random.Random) -> None:
        self._db, self._chance, self._ids, self._changes = db, chance, count(1), count(1)
        self.book: dict[int, Order] = {}
        self.writing = threading.RLock()  # whoever holds it keeps the shop waiting
        db.run("CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, amount NUMERIC(10, 2))")
        db.run("CREATE TABLE changes (n INTEGER PRIMARY KEY, id INTEGER, customer TEXT, amount NUMERIC(10, 2))")
        with db.transaction():
            for _ in range(chance.randint(200, 800)):
                self._place()

    @contextmanager
    def open(self) -> Iterator[None]:
        """Takes writes on another thread meanwhile."""
        closed = threading.Event()

        def serve() -> None:
            while not closed.wait(PAUSE_SECONDS):
                self.write()

        with ThreadPoolExecutor(1) as thread:
            serving = thread.submit(serve)
            try:
                yield
            finally:
                closed.set()
        serving.result()

    def rush(self, writes: int, lost: int = 0) -> None:
        """A burst of writes, of which `lost` leave no change row."""
        unlucky = self._chance.sample(range(writes), lost)
        for number in range(writes):
            self.write(captured=number not in unlucky)

    def write(self, captured: bool = True) -> None:
        with self.writing, self._db.transaction():
            row = self._chance.choices([self._place, self._amend, self._cancel], [6, 3, 1])[0]()
            if captured:
                self._db.run("INSERT INTO changes VALUES (?, ?, ?, ?)", next(self._changes), *row)

    def _place(self) -> Order:
        new = self._entered(next(self._ids))
        self._db.run("INSERT INTO orders VALUES (?, ?, ?)", *new)
        return new

    def _amend(self) -> Order:
        new = self._entered(self._chance.choice(list(self.book)))
        self._db.run("UPDATE orders SET customer = ?, amount = ? WHERE id = ?", new.customer, new.amount, new.id)
        return new

    def _cancel(self) -> tuple[int, None, None]:
        gone = self.book.pop(self._chance.choice(list(self.book)))
        self._db.run("DELETE FROM orders WHERE id = ?", gone.id)
        return gone.id, None, None

    def _entered(self, id: int) -> Order:
        amount = Decimal(self._chance.randint(100, 20_000)).scaleb(-2)
        self.book[id] = Order(id, self._chance.choice(CUSTOMERS), amount)
        return self.book[id]
