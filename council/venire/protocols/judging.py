"""What deliberate, decide and roundtable share: members enter alone and judge blind, and the chair concludes."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping
from typing import ClassVar, Generic, TypeVar

from venire import blocking
from venire.ledger.standings import Ballot, standings, ties
from venire.papers.contest import Opinion, Proposal
from venire.prompts.contest import Field, Prompts
from venire.protocols.panel import ARBITER
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session, each
from venire_serving.contract import Message

Entries = Mapping[int, str]  # what each member gave, by seat, as its judges read it
Entry = TypeVar("Entry", bound=Opinion | Proposal)


class Judged(Protocol, Generic[Entry]):
    scored: ClassVar[bool] = False  # so one entry can be judged alone, and ties stand

    @abstractmethod
    def first_call(self, session: Session, seat: int) -> tuple[type[Entry], list[Message]]: ...

    @abstractmethod
    async def judge(self, session: Session, entries: Entries, seat: int, labels: dict[str, int]) -> Ballot | None:
        """One seat's ballot on the entries that it has labels for."""

    @abstractmethod
    async def conclude(self, session: Session, field: Field, papers: dict[int, Entry]) -> None:
        """The chair's part."""

    async def rounds(self, session: Session) -> AsyncIterator[None]:
        papers = await each(session.funds.cheapest_first, lambda seat: self._enter(session, seat))
        if not session.quorate(1, len(papers)):
            return
        yield
        entries = {seat: paper.text for seat, paper in papers.items()}
        if (ballots := await self._ballots(session, entries)) is None:
            return
        ballots += [] if self.scored else await self._break_ties(session, entries, ballots)
        table = standings(session.blinding.labels(ARBITER, 3, entries).values(), ballots)  # a tie is in no seat order
        session.ledger.add("standings_set", 2, "system", {"standings": [one.model_dump() for one in table]})
        yield
        await self.conclude(session, Field(entries, len(session.panel.students), table, ballots), papers)

    async def _enter(self, session: Session, seat: int) -> Entry | None:
        if paper := await session.fill(1, seat, *self.first_call(session, seat)):
            parts = {"proposal": paper.model_dump()} if isinstance(paper, Proposal) else {}
            session.record("answer_submitted", 1, seat, {"text": paper.text, **parts})
        return paper

    async def _ballots(self, session: Session, entries: Entries) -> list[Ballot] | None:
        """None if too few judged. Where the money has run short the chair may go on, since the entries are paid for."""
        judges = list(entries) if len(entries) > (1 if self.scored else 2) else []
        labels = session.blind(2, {seat: entries.keys() - {seat} for seat in judges})
        cast = await each(judges, lambda seat: self._cast(session, entries, seat, labels[seat]))
        unpaid = any(event.payload.get("reason") == "no_money" for event in session.ledger.events)
        quorate = session.quorate(2, len(cast if judges else entries), least=0 if unpaid else 1)
        return list(cast.values()) if quorate else None

    async def _break_ties(self, session: Session, entries: Entries, ballots: list[Ballot]) -> list[Ballot]:
        """The chair judges each group that ties, unless its own model wrote one of them."""
        groups = [tied for tied in ties(standings(entries, ballots)) if not {*tied} & {*session.panel.chairs_own}]
        labels = [session.blind(2, {ARBITER: tied})[ARBITER] for tied in groups]
        cast = await blocking.together(self._cast(session, entries, ARBITER, some) for some in labels)
        return [ballot for ballot in cast if ballot]

    async def _cast(self, session: Session, entries: Entries, seat: int, labels: dict[str, int]) -> Ballot | None:
        if ballot := await self.judge(session, entries, seat, labels):
            session.record("ballot_cast", 2, seat, {"ballot": ballot.model_dump(mode="json")})
        return ballot


class OfOpinions(Judged[Opinion]):
    def first_call(self, session: Session, seat: int) -> tuple[type[Opinion], list[Message]]:
        return Opinion, session.prompts(Prompts).opinion(session.lens(seat))


def lettered(entries: Entries, labels: Mapping[str, int]) -> dict[str, str]:
    return {label: entries[seat] for label, seat in labels.items()}
