"""The agent. It alone decides, it claims what each step achieved, and it never checks a claim itself."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

from examples.migration.database import Connection, Order, figures, order
from venire import Decision, Gate, GateBlocked, RollbackFailed

EXACT, WHOLE = "NUMERIC(10, 2)", "INTEGER"
STEPS = ("copy", "catch up", "cut over")
MOST_BLOCKS = 5


def statement(figure: str, value: str) -> str:
    return f"The {figure} of the new table is {value}."


@dataclass
class World:
    db: Connection
    no_writes: AbstractContextManager[Any]  # holds the shop's writes back
    journal: Callable[..., None]
    copied: Callable[[], None]  # time passes after the copy
    claimed: Callable[[str], None]  # is told each claim, before any juror is
    judged: Callable[[Decision], None]


class Decider:
    def __init__(self, world: World, gate: Gate | None, amount_type: str) -> None:
        self._world, self._db, self._gate = world, world.db, gate
        self._type, self._trusts_feed = amount_type, True
        self._mark, self._source = 0, dict[str, str]()  # the last change applied, and the old table's figures then
        self._probes = {figure: partial(self._measure, figure) for figure in figures([])}

    def migrate(self) -> bool:
        """Whether it believes that it has finished."""
        step, blocks = 0, 0
        while step < len(STEPS) and blocks < MOST_BLOCKS:
            try:
                (self._copy, self._catch_up, self._cut_over)[step]()
            except RollbackFailed:
                raise
            except GateBlocked as blocked:
                self._world.judged(blocked.decision)
                step, blocks = self._replan(step, blocked.decision), blocks + 1
            else:
                self._world.journal(STEPS[step], "done")
                step += 1
        return step == len(STEPS)

    def _copy(self) -> None:
        def copy_orders() -> None:
            self._db.run("DROP TABLE IF EXISTS orders_new")
            self._db.run(f"CREATE TABLE orders_new (id INTEGER PRIMARY KEY, customer TEXT, amount {self._type})")
            self._reload()

        self._protected(copy_orders, "total revenue", lambda: self._db.run("DROP TABLE orders_new"))
        self._world.copied()

    def _catch_up(self) -> None:
        before, mark = self._db.orders("orders_new"), self._mark

        def apply_changes() -> None:
            self._replay() if self._trusts_feed else self._reload()

        def restore() -> None:
            self._fill(before)
            self._mark = mark

        self._protected(apply_changes, "row count", restore)

    def _cut_over(self) -> None:
        with self._world.no_writes:
            self._replay()
            if self._gate:
                claim = self._claim("checksum")
                self._world.judged(self._gate.check(claim=claim, action="drop_old_table", probes=self._probes))
            with self._db.transaction():
                self._db.run("DROP TABLE orders")
                self._db.run("ALTER TABLE orders_new RENAME TO orders")

    def _protected(self, step: Callable[[], None], figure: str, undo: Callable[[], object]) -> None:
        if self._gate:
            claim, judged = partial(self._claim, figure), self._world.judged
            step = self._gate.protect(claim=claim, rollback=undo, probes=self._probes, on_pass=judged)(step)
        step()

    def _replan(self, step: int, decision: Decision) -> int:
        """Reads the figures that the jurors looked up. Returns the step to go on from."""
        wrong = {
            figure: seen
            for figure, seen in decision.evidence.items()
            if figure in self._source and seen != statement(figure, self._source[figure])
        }
        if not wrong:
            plan, resume = "the evidence shows no fault, so try again", step
        elif self._type != EXACT and (wrong.get("total revenue", "").endswith(".00.") or not self._trusts_feed):
            self._type, plan, resume = EXACT, f"the amounts have lost their cents, so copy again as {EXACT}", 0
        else:
            self._trusts_feed, plan, resume = False, "rows differ, so take them from the old table, not the feed", 1
        self._world.journal(STEPS[step], f"blocked; {plan}")
        return min(resume, step)

    def _claim(self, figure: str) -> str:
        self._world.claimed(claim := statement(figure, self._source[figure]))
        return claim

    def _measure(self, figure: str) -> str:
        return statement(figure, figures(self._db.orders("orders_new"))[figure])

    def _snapshot(self) -> list[Order]:
        """One statement, so the rows and the last change agree while the shop goes on writing."""
        rows = self._db.run("SELECT id, customer, amount, (SELECT coalesce(max(n), 0) FROM changes) FROM orders")
        orders = list(map(order, rows))
        self._mark, self._source = rows[0][3], figures(orders)
        return orders

    def _reload(self) -> None:
        self._fill(self._snapshot())

    def _replay(self) -> None:
        applied = self._mark
        self._snapshot()
        changes = "SELECT id, customer, amount FROM changes WHERE n > ? AND n <= ? ORDER BY n"
        with self._db.transaction():
            for row in self._db.run(changes, applied, self._mark):
                self._db.run("DELETE FROM orders_new WHERE id = ?", row[0])
                if row[2] is not None:
                    self._insert(order(row))

    def _fill(self, orders: Iterable[Order]) -> None:
        with self._db.transaction():
            self._db.run("DELETE FROM orders_new")
            for one in orders:
                self._insert(one)

    def _insert(self, one: Order) -> None:
        self._db.run(f"INSERT INTO orders_new VALUES (?, ?, CAST(? AS {self._type}))", *one)
