"""The deliberate protocol: answers, a blind ranking, and a synthesis that keeps the dissent."""

from collections.abc import AsyncIterator

from venire.ledger.standings import Ballot
from venire.papers.contest import ranking
from venire.papers.verdicts import grading
from venire.prompts.contest import Prompts, member
from venire.protocols.judging import Entries, answer, judged, lettered, opinion_call
from venire.protocols.panel import ARBITER
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session, each


class Deliberate(Protocol):
    name = "deliberate"
    stages = {"generate": "each member answers alone", "peer_review": "blind ranking", "synthesize": "synthesis"}
    first_call = staticmethod(opinion_call)

    async def rounds(self, session: Session) -> AsyncIterator[None]:
        answers = await each(session.funds.cheapest_first, lambda seat: answer(session, seat))
        if not session.quorate(1, len(answers)):
            return
        yield
        if (field := await judged(session, answers, _rank)) is None:
            return
        yield
        seats, schema = {member(seat): seat for seat in answers}, session.matter.schema
        marker = session.blinding.marker(ARBITER, 3)
        messages = session.prompts(Prompts).synthesis(session.lens(ARBITER), field, marker, schema, dissent=True)
        if verdict := await session.conclude(
            3, grading(list(seats), schema, "member", ("position", "claim")), messages
        ):
            for item in verdict.minority_report:
                session.dissent(3, item.model_dump(), seats[item.source])


async def _rank(session: Session, answers: Entries, seat: int, labels: dict[str, int]) -> Ballot | None:
    shown, marker = lettered(answers, labels), session.blinding.marker(seat, 2)
    messages = session.prompts(Prompts).ranking(session.lens(seat), shown, marker)
    paper = await session.fill(2, seat, ranking(list(labels)), messages)
    return Ballot.ranked(seat, labels, paper.ranking, reason=paper.reason or None) if paper else None
