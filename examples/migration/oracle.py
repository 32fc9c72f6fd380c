"""Says what is really so, from the shop's own book. Neither the decider nor a juror ever hears from it."""

from collections.abc import Mapping
from typing import Any

from examples.migration.database import Connection, Order, figures
from examples.migration.decider import statement


def reconcile(db: Connection, book: Mapping[int, Order]) -> dict[str, Any]:
    found = {one.id: one for one in db.orders("orders")}
    should, does = figures(book.values()), figures(found.values())
    return {
        "sound": should == does,
        "missing": len(book.keys() - found.keys()),
        "extra": len(found.keys() - book.keys()),
        "mismatched": sum(found[id] != book[id] for id in found.keys() & book.keys()),
        "revenue_off": f"{sum(o.amount for o in found.values()) - sum(o.amount for o in book.values()):.2f}",
    }


def holds(db: Connection, claim: str) -> bool:
    return claim in [statement(*figure) for figure in figures(db.orders("orders_new")).items()]
