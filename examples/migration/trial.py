"""One migration, with its faults, and its record in the ledger."""

import random
from typing import NamedTuple

from examples.migration import oracle
from examples.migration.database import scratch
from examples.migration.decider import EXACT, WHOLE, Decider, World
from examples.migration.shop import Shop
from venire import Decision, Gate
from venire.ledger.writing import Ledger

PROTOCOL = "migration"
RUSH = 40  # writes


class Faults(NamedTuple):
    cast: bool  # the first plan keeps amounts as whole numbers
    lost: int  # change rows

    @classmethod
    def of(cls, number: int) -> "Faults":
        """Trials take turns: both faults, none, the cast, and lost rows."""
        lost = (12, 1, 5, 2, 25)[number // 4 % 5]
        return [cls(True, lost), cls(False, 0), cls(True, 0), cls(False, lost)][number % 4]

    def __str__(self) -> str:
        lost = f"{self.lost} change row{'s' * (self.lost > 1)} lost"
        return ", ".join(["cents cut"] * self.cast + [lost] * bool(self.lost)) or "no fault"


def run(number: int, gate: Gate | None, url: str | None) -> Ledger:
    faults, ledger, truths = Faults.of(number), Ledger(), list[bool]()
    losses = iter([faults.lost])

    def note(kind: str, actor: str, **payload: object) -> None:
        ledger.add(kind, 0, actor, payload)

    def judged(decision: Decision) -> None:
        note("claim_judged", "oracle", decision=decision.id, true=truths.pop())

    with scratch(url) as connect:
        shop, theirs = Shop(connect(), random.Random(number)), connect()
        note(
            "task_posed", "system", protocol=PROTOCOL, task=f"Move the orders table ({faults})", students=[],
            trial=number, faults=str(faults), gated=gate is not None, database="PostgreSQL" if url else "SQLite",
        )  # fmt: skip
        world = World(
            connect(), shop.writing, lambda step, entry: note("journal_entry", "decider", step=step, entry=entry),
            copied=lambda: shop.rush(RUSH, next(losses, 0)),
            claimed=lambda claim: truths.append(oracle.holds(theirs, claim)), judged=judged,
        )  # fmt: skip
        with shop.open():
            finished = Decider(world, gate, WHOLE if faults.cast else EXACT).migrate()
        note("reconciled", "oracle", finished=finished, **oracle.reconcile(theirs, shop.book))
    note("session_closed", "system")
    return ledger
