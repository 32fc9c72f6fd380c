"""Measures how far positions disagree by having a seat read each pair. It runs last, and no round uses it."""

from itertools import combinations

from venire.errors import SetupError
from venire.papers.quorum import Sheet
from venire.prompts import agreement
from venire.protocols import yardstick
from venire.protocols.clerk import Clerk, Turn
from venire.protocols.session import Session
from venire_serving.contract import Reading

Pair = tuple[str, str, str]  # a question and two answers


class Gauge:
    def __init__(self) -> None:
        self._midpoints = yardstick.Midpoints()

    async def measure(self, session: Session, sheets: dict[int, Sheet], revised: dict[int, Sheet]) -> None:
        """By default the reader is the largest student on the premises, which leaves the arbiter its one call."""
        students = [session.juror(seat) for seat in sheets]
        juror = session.panel.reader or max(students, key=lambda juror: (not juror.outside, juror.cost))
        reader = _Reader(session.clerk, Turn(4, "reader", juror))
        held = {"opening": sheets, "final": {**sheets, **revised}}
        named = [(stage, (a, b), some[a], some[b]) for stage, some in held.items() for a, b in combinations(sheets, 2)]
        named += [("own", (seat, seat), sheets[seat], sheet) for seat, sheet in revised.items()]
        clean = session.shield.clean
        pairs = [(session.matter.question, clean(one.position), clean(other.position)) for *_, one, other in named]
        midpoint = await self._midpoints.of(juror.name, reader.controls)
        odds = {} if midpoint is None else await reader.odds([pair for pair in pairs if pair[1] != pair[2]])
        shares = {pair: yardstick.share(value, midpoint or 0) for pair, value in odds.items()}
        found = [
            {"stage": stage, "seats": seats, "disagreement": 0.0 if pair[1] == pair[2] else shares.get(pair)}
            for (stage, seats, *_), pair in zip(named, pairs, strict=True)
        ]
        payload = {"passed_controls": midpoint is not None, "pairs": [] if midpoint is None else found}
        session.clerk.record("positions_read", reader.turn, payload)


class _Reader:
    def __init__(self, clerk: Clerk, turn: Turn) -> None:
        self._clerk, self.turn = clerk, turn

    async def controls(self) -> yardstick.Controls | None:
        same, apart = ([(*control[:2], control[side]) for control in agreement.CONTROLS] for side in (2, 3))
        odds = await self.odds([*same, *apart])
        return ([odds[p] for p in same], [odds[p] for p in apart]) if len(odds) == len(same + apart) else None

    async def odds(self, pairs: list[Pair]) -> dict[Pair, float]:
        """The log-odds of disagreement, over both orders. A pair is left out unless both were read."""
        orders = list({(question, *both): None for question, a, b in pairs for both in ((a, b), (b, a))})
        try:
            outcomes = await self._clerk.read(self.turn, [agreement.read(*order) for order in orders]) if orders else []
        except SetupError:  # a reader that has gone leaves the pairs unmeasured, and the verdict standing
            return {}
        read = {order: one for order, one in zip(orders, outcomes, strict=True) if isinstance(one, Reading)}
        odds = {order: -yardstick.log_odds(reading) for order, reading in read.items()}
        return {
            (q, a, b): (odds[q, a, b] + odds[q, b, a]) / 2 for q, a, b in pairs if {(q, a, b), (q, b, a)} <= odds.keys()
        }
