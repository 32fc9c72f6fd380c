"""What a deliberation must be able to pay before it starts, and the sum that is kept back for its chair."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from venire.papers.verdicts import grading
from venire.prompts.frame import Frame
from venire.protocols.panel import ARBITER

if TYPE_CHECKING:
    from venire.protocols.session import Session

FRAME, ENTRY = 1500, 1000  # bytes of the chair's prompt: its instructions, and what is allowed for each member's entry


class Funds:
    def __init__(self, session: "Session") -> None:
        self._session, self._purse, self._held = session, session.clerk.account.purse, ExitStack()
        members = session.panel.students
        self._quorum = session.quorum(1, min(session.protocol.least_members, len(members)))
        self._priced = self._purse.max_usd is not None and any(j.tariff.price(1, 1) for j in session.panel.everyone)
        self._first = {seat: self._least_for(seat) if self._priced else 0 for seat in members}
        self._chairs_floor = self._least_for_chair() if self._priced else 0
        self._written, self._holding = 0, False

    @property
    def cheapest_first(self) -> list[int]:
        """The order in which members claim money, so that a dear one cannot spend what the quorum needs."""
        return sorted(self._first, key=self._first.__getitem__)

    @property
    def ample(self) -> float:
        """Roughly what it may cost if nothing is squeezed."""
        session, whole = self._session, ENTRY * len(self._first) * len(self._session.protocol.stages)
        replies = sum(juror.tariff.price(whole, juror.config.max_tokens) for juror in session.panel.seats.values())
        return len(session.protocol.stages) * (sum(self._first.values()) + self._chairs() + replies) * self._priced

    def claim(self) -> None:
        """Raises `BudgetError` unless the cheapest quorum and the chair can each be paid once, at the floor."""
        self._purse.require(sum(sorted(self._first.values())[: self._quorum]) + self._chairs(), "reach a verdict")
        self._holding = self._priced
        self.written([])

    def written(self, texts: list[str]) -> None:
        """The chair will read what the members write, so its share grows with that."""
        self._written += sum(len(text.encode(errors="replace")) for text in texts)
        if self._holding:
            self._held.close()
            self._held.enter_context(self._purse.holding(self._chairs()))

    def release(self) -> None:
        self._holding = False
        self._held.close()

    def _chairs(self) -> float:
        chair, reads = self._session.panel.arbiter, FRAME + max(ENTRY * self._quorum, self._written)
        return self._chairs_floor + chair.tariff.price(reads, 0) if chair and self._priced else 0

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
