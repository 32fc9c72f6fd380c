"""What one run sent to each endpoint, and what that cost."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from venire.budget import Purse


@dataclass
class Sent:
    """What one seat was sent."""

    seat: str
    endpoint: str
    outside: bool
    calls: int = 0  # reads and writes, with every retry and repair
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float | None = 0  # None for an outside seat with no price
    estimated: int = 0  # calls that are billed at their worst case, as the seat did not say what they used


class Account:
    """Several accounts may draw on one purse, as the deliberations on a file of questions do."""

    def __init__(self, purse: Purse | None = None) -> None:
        self.purse = purse or Purse()
        self._lines: dict[tuple[str, str], Sent] = {}

    @property
    def cost(self) -> float:
        """Of the seats that have a price."""
        return sum(line.cost or 0 for line in self._lines.values())

    @property
    def unpriced(self) -> list[str]:
        return sorted(line.seat for line in self._lines.values() if line.cost is None)

    def record(self) -> list[dict[str, Any]]:
        """A `Sent` for each seat that received anything, as plain data, with the outside ones first."""
        lines = sorted(self._lines.values(), key=lambda line: (not line.outside, line.seat))
        return [vars(line).copy() for line in lines]

    def add(self, record: Iterable[Mapping[str, Any]]) -> None:
        """Takes in another account's record, or a stored one. The purse is not charged."""
        for line in record:
            self.enter(Sent(**line))

    def enter(self, sent: Sent) -> None:
        line = self._lines.setdefault((sent.seat, sent.endpoint), Sent(sent.seat, sent.endpoint, sent.outside))
        line.calls += sent.calls
        line.tokens_in += sent.tokens_in
        line.tokens_out += sent.tokens_out
        line.estimated += sent.estimated
        line.cost = None if line.cost is None or sent.cost is None else line.cost + sent.cost
