"""The deliberate protocol: answers, a blind ranking, and a synthesis that keeps the dissent."""

from venire.ledger.standings import Ballot
from venire.papers.contest import Opinion, ranking
from venire.papers.verdicts import grading
from venire.prompts.contest import Field, Prompts, member
from venire.protocols.judging import Entries, OfOpinions, lettered
from venire.protocols.panel import ARBITER
from venire.protocols.session import Session


class Deliberate(OfOpinions):
    name = "deliberate"
    stages = {"generate": "each member answers alone", "peer_review": "blind ranking", "synthesize": "synthesis"}

    async def judge(self, session: Session, entries: Entries, seat: int, labels: dict[str, int]) -> Ballot | None:
        shown, marker = lettered(entries, labels), session.blinding.marker(seat, 2)
        messages = session.prompts(Prompts).ranking(session.lens(seat), shown, marker)
        paper = await session.fill(2, seat, ranking(list(labels)), messages)
        return Ballot.ranked(seat, labels, paper.ranking, reason=paper.reason or None) if paper else None

    async def conclude(self, session: Session, field: Field, papers: dict[int, Opinion]) -> None:
        seats, schema = {member(seat): seat for seat in papers}, session.matter.schema
        marker = session.blinding.marker(ARBITER, 3)
        messages = session.prompts(Prompts).synthesis(session.lens(ARBITER), field, marker, schema, dissent=True)
        await session.grade(3, grading(list(seats), schema, "member", ("position", "claim")), messages, seats)
