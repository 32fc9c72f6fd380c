"""What a deliberation must be able to pay before it starts, and what is kept back for its quorum and its chair."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from venire.budget import FLOOR
from venire.papers.verdicts import grading
from venire.prompts.frame import Frame
from venire.protocols.panel import ARBITER

if TYPE_CHECKING:
    from venire.protocols.session import Session

FRAME, LINE, TOKEN = 1500, 40, 6  # bytes in the chair's prompt: of its instructions, round a text, and for a token


class Funds:
    """The chair reads what the members write, so a member's reply has two prices: its own, and the chair's."""

    def __init__(self, session: "Session") -> None:
        self._session, self._purse, members = session, session.clerk.account.purse, session.panel.students
        self._priced = self._purse.max_usd is not None and any(j.tariff.price(1, 1) for j in session.panel.everyone)
        self._first = {
            seat: self._least_for(seat) + self._reading(FLOOR * TOKEN) if self._priced else 0 for seat in members
        }
        self._owed = {ARBITER: self._least_for_chair() + self._reading(FRAME) if self._priced else 0}
        quorum = session.quorum(1, min(session.protocol.least_members, len(members)))
        self._owed |= {seat: self._first[seat] for seat in self.cheapest_first[:quorum]}
        self._held, self._queue = ExitStack(), asyncio.Lock()
        self._holding = self._short = False

    @property
    def cheapest_first(self) -> list[int]:
        """The order in which members claim money."""
        return sorted(self._first, key=self._first.__getitem__)

    @property
    def ample(self) -> float:
        """Roughly what it may cost if nothing is squeezed."""
        session, rounds = self._session, len(self._session.protocol.stages)
        whole = FLOOR * TOKEN * len(self._first) * rounds
        replies = sum(juror.tariff.price(whole, juror.config.max_tokens) for juror in session.panel.seats.values())
        return rounds * (sum(self._first.values()) + self._owed.get(ARBITER, 0) + replies) * self._priced

    def claim(self) -> None:
        """Raises `BudgetError` unless the cheapest quorum and the chair can each be paid once, at the floor."""
        self._purse.require(sum(self._owed.values()) + self._later_quorums(), "reach a verdict")
        self._holding, self._short = self._priced, self.ample > self._purse.free
        self._hold()

    @asynccontextmanager
    async def turn(self, seat: int, least: Callable[[], float]) -> AsyncIterator[None]:
        """When money is short, members write one at a time, and only as much as the chair can also read."""
        if seat == ARBITER or not self._short:
            self._settle(seat)
            yield
            return
        async with self._queue:
            self._settle(seat)
            own, chairs = self._session.juror(seat).tariff.price(0, 1), self._reading(TOKEN)
            spare = max(self._purse.free - least() - FLOOR * chairs, 0)
            with self._purse.holding(FLOOR * chairs + (spare * chairs / (chairs + own) if own else 0)):
                yield

    def written(self, texts: list[str]) -> None:
        if self._holding:
            self._owed[ARBITER] += self._reading(sum(LINE + len(text.encode(errors="replace")) for text in texts))
            self._hold()

    def release(self) -> None:
        self._holding = False
        self._hold()

    def _settle(self, seat: int) -> None:
        """A member may now spend what was kept for it. The chair's share waits for the verdict."""
        if seat != ARBITER and self._owed.pop(seat, 0):
            self._hold()

    def _hold(self) -> None:
        self._held.close()
        if self._holding:
            self._held.enter_context(self._purse.holding(sum(self._owed.values())))

    def _reading(self, size: int) -> float:
        chair = self._session.panel.arbiter
        return chair.tariff.price(size, 0) if chair else 0

    def _later_quorums(self) -> float:
        """What the later stages need that were given a quorum: a first call again, with the members' entries in it."""
        session, entries = self._session, FLOOR * TOKEN * len(self._first)
        again = sorted(usd + session.juror(seat).tariff.price(entries, 0) for seat, usd in self._first.items())
        rounds = range(2, session.protocol.member_rounds + 1)
        return sum(sum(again[: session.quorum(round, 0)]) for round in rounds) * self._priced

    def _least_for(self, seat: int) -> float:
        turn = self._session.turn(1, seat)
        return turn.juror.least_to_fill(*self._session.protocol.first_call(self._session, seat), turn.policy)

    def _least_for_chair(self) -> float:
        session = self._session
        if session.panel.arbiter is None:
            return 0
        paper = grading([f"Student {seat}" for seat in session.panel.students], session.matter.schema)
        messages = session.prompts(Frame).answer(session.lens(ARBITER), session.matter.schema)
        return session.panel.arbiter.least_to_fill(paper, messages)
