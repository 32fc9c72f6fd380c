"""The roundtable protocol: answers, blind scores on a rubric, a synthesis, and a ledger of what stayed in dispute."""

from venire.ledger.standings import Ballot
from venire.papers.contest import MOST_DISPUTES, Opinion, disputes, scoring
from venire.papers.verdicts import Verdict, answering
from venire.prompts.contest import Field, Prompts, member
from venire.protocols.judging import Entries, OfOpinions, lettered
from venire.protocols.panel import ARBITER
from venire.protocols.session import Session


class Roundtable(OfOpinions):
    name, scored = "roundtable", True
    stages = {
        "generate": "each member answers alone", "score": "blind scoring", "synthesize": "synthesis",
        "dissent": "the dissent ledger",
    }  # fmt: skip

    async def judge(self, session: Session, entries: Entries, seat: int, labels: dict[str, int]) -> Ballot | None:
        rubric, marker = session.panel.rubric, session.blinding.marker(seat, 2)
        messages = session.prompts(Prompts).scoring(session.lens(seat), lettered(entries, labels), marker, rubric)
        if (paper := await session.fill(2, seat, scoring(list(labels), rubric), messages)) is None:
            return None
        given = paper.model_dump(by_alias=True)
        scores = {other: given[label] for label, other in labels.items()}
        return Ballot.ranked(seat, labels, given["ranking"], scores=scores, reason=given["reason"] or None)

    async def conclude(self, session: Session, field: Field, papers: dict[int, Opinion]) -> None:
        schema, marker = session.matter.schema, session.blinding.marker(ARBITER, 3)
        messages = session.prompts(Prompts).synthesis(session.lens(ARBITER), field, marker, schema, dissent=False)
        if (verdict := await session.conclude(3, answering(Verdict, schema), messages)) and len(papers) > 1:
            await _list_disputes(session, field, marker, verdict.final_answer)


async def _list_disputes(session: Session, field: Field, marker: str, answer: str) -> None:
    """It keeps the synthesis's marker, so that a local chair does not compute the answers again."""
    seats = {member(seat): seat for seat in field.entries}
    messages = session.prompts(Prompts).disputes(session.lens(ARBITER), field, marker, answer)
    if (paper := await session.fill(4, ARBITER, disputes(list(seats)), messages)) is None:
        return
    listed = [
        {**one.model_dump(), "minority": seats[one.minority], "opposed": [seats[name] for name in one.opposed]}
        for one in paper.disputes
    ]
    capped = [{"field": "disputes"}] * (len(listed) == MOST_DISPUTES)
    session.record("disputes_listed", 4, ARBITER, {"disputes": listed, "capped": capped})
    for one in paper.disputes:
        item = {"source": one.minority, "kind": "dispute", "substance": one.minority_view}
        session.dissent(4, item, seats[one.minority])
