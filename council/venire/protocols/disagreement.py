"""Measures how far positions disagree by having a seat read each pair. It runs last, and no round uses it."""

import asyncio
import math
from itertools import combinations
from statistics import mean
from typing import Any

from venire.dispatch import Juror
from venire.errors import SetupError
from venire.papers.quorum import Sheet
from venire.prompts import agreement
from venire.protocols.session import Session
from venire_serving.contract import Reading

Pair = tuple[str, str, str]  # a question and two answers
LEAST_GAP = 0.5  # in log-odds, between a control's opposite and its paraphrase


class Gauge:
    """Many small models answer the same whatever the pair, so each reader is first tried on known pairs."""

    def __init__(self) -> None:
        self._midpoints: dict[str, float | None] = {}
        self._trying = asyncio.Lock()

    async def measure(self, session: Session, sheets: dict[int, Sheet], revised: dict[int, Sheet]) -> None:
        """By default the reader is the largest student on the premises, which leaves the arbiter its one call."""
        students = [session.juror(seat) for seat in sheets]
        reader = _Reader(session.panel.reader or max(students, key=lambda juror: (not juror.outside, juror.cost)))
        held = {"opening": sheets, "final": {**sheets, **revised}}
        named = [(stage, (a, b), some[a], some[b]) for stage, some in held.items() for a, b in combinations(sheets, 2)]
        named += [("own", (seat, seat), sheets[seat], sheet) for seat, sheet in revised.items()]
        clean = session.shield.clean
        pairs = [(session.matter.question, clean(one.position), clean(other.position)) for *_, one, other in named]
        midpoint = await self._midpoint(reader)
        odds = {} if midpoint is None else await reader.odds([pair for pair in pairs if pair[1] != pair[2]])
        shares = {pair: round(1 / (1 + math.exp((midpoint or 0) - value)), 4) for pair, value in odds.items()}
        found = [
            {"stage": stage, "seats": seats, "disagreement": 0.0 if pair[1] == pair[2] else shares.get(pair)}
            for (stage, seats, *_), pair in zip(named, pairs, strict=True)
        ]
        reader.record(session, {"passed_controls": midpoint is not None, "pairs": [] if midpoint is None else found})

    async def _midpoint(self, reader: "_Reader") -> float | None:
        """The reader's log-odds halfway between agreement and disagreement, or None if it cannot tell them apart."""
        async with self._trying:
            if reader.juror.name not in self._midpoints:
                sides = [[(*control[:2], control[side]) for control in agreement.CONTROLS] for side in (2, 3)]
                odds = await reader.odds([*sides[0], *sides[1]])
                if len(odds) < 2 * len(agreement.CONTROLS):  # the next deliberation tries again
                    return None
                gaps = [odds[apart] - odds[same] for same, apart in zip(*sides, strict=True)]
                self._midpoints[reader.juror.name] = mean(odds.values()) if min(gaps) >= LEAST_GAP else None
        return self._midpoints[reader.juror.name]


class _Reader:
    def __init__(self, juror: Juror) -> None:
        self.juror, self._reads, self._tokens = juror, 0, 0

    async def odds(self, pairs: list[Pair]) -> dict[Pair, float]:
        """The log-odds of disagreement, over both orders. A pair is left out unless both were read."""
        orders = list({(question, *both): None for question, a, b in pairs for both in ((a, b), (b, a))})
        try:
            outcomes = await self.juror.read([agreement.read(*order) for order in orders]) if orders else []
        except SetupError:  # a reader that has gone leaves the pairs unmeasured, and the verdict standing
            return {}
        read = {order: one for order, one in zip(orders, outcomes, strict=True) if isinstance(one, Reading)}
        self._reads += len(orders)
        self._tokens += sum(reading.tokens_in for reading in read.values())
        odds = {order: _log_odds(reading) for order, reading in read.items()}
        return {
            (q, a, b): (odds[q, a, b] + odds[q, b, a]) / 2 for q, a, b in pairs if {(q, a, b), (q, b, a)} <= odds.keys()
        }

    def record(self, session: Session, found: dict[str, Any]) -> None:
        payload = {"model_id": self.juror.name, "reads": self._reads, **found}
        cost = self.juror.config.price(self._tokens, self._reads)
        session.ledger.add("positions_read", 4, "reader", payload, tokens_in=self._tokens, cost_est=cost)


def _log_odds(reading: Reading) -> float:
    yes, no = (max(share, 1e-4) for share in reading.probabilities)
    return math.log(no / yes)
