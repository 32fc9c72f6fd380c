"""The roundtable protocol: answers, blind scores on a rubric, a synthesis, and a ledger of what stayed in dispute."""

from collections.abc import AsyncIterator

from venire.ledger.standings import Ballot
from venire.papers import contest as papers
from venire.papers.verdicts import Verdict, answering
from venire.prompts.contest import Field, Prompts, member
from venire.protocols.judging import Entries, answer, judged, lettered, opinion_call
from venire.protocols.panel import ARBITER
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session, each


class Roundtable(Protocol):
    name = "roundtable"
    stages = {
        "generate": "each member answers alone", "score": "blind scoring", "synthesize": "synthesis",
        "dissent": "the dissent ledger",
    }  # fmt: skip
    first_call = staticmethod(opinion_call)

    async def rounds(self, session: Session) -> AsyncIterator[None]:
        answers = await each(session.funds.cheapest_first, lambda seat: answer(session, seat))
        if not session.quorate(1, len(answers)):
            return
        yield
        if (field := await judged(session, answers, _score, scored=True)) is None:
            return
        yield
        schema, marker = session.matter.schema, session.blinding.marker(ARBITER, 3)
        messages = session.prompts(Prompts).synthesis(session.lens(ARBITER), field, marker, schema, dissent=False)
        if (verdict := await session.conclude(3, answering(Verdict, schema), messages)) and len(answers) > 1:
            yield
            await _list_disputes(session, field, verdict.final_answer)


async def _score(session: Session, answers: Entries, seat: int, labels: dict[str, int]) -> Ballot | None:
    rubric, marker = session.panel.rubric, session.blinding.marker(seat, 2)
    messages = session.prompts(Prompts).scoring(session.lens(seat), lettered(answers, labels), marker, rubric)
    if (paper := await session.fill(2, seat, papers.scoring(list(labels), rubric), messages)) is None:
        return None
    given = paper.model_dump(by_alias=True)
    scores = {other: given[label] for label, other in labels.items()}
    return Ballot.ranked(seat, labels, given["ranking"], scores=scores, reason=given["reason"] or None)


async def _list_disputes(session: Session, field: Field, answer: str) -> None:
    """It keeps the synthesis's marker, so that a local chair does not compute the answers again."""
    seats = {member(seat): seat for seat in field.entries}
    marker = session.blinding.marker(ARBITER, 3)
    messages = session.prompts(Prompts).disputes(session.lens(ARBITER), field, marker, answer)
    if (paper := await session.fill(4, ARBITER, papers.disputes(list(seats)), messages)) is None:
        return
    listed = [
        {**one.model_dump(), "minority": seats[one.minority], "opposed": [seats[name] for name in one.opposed]}
        for one in paper.disputes
    ]
    capped = [{"field": "disputes"}] * (len(listed) == papers.MOST_DISPUTES)
    session.record("disputes_listed", 4, ARBITER, {"disputes": listed, "capped": capped})
    for one in paper.disputes:
        item = {"source": one.minority, "kind": "dispute", "substance": one.minority_view}
        session.dissent(4, item, seats[one.minority])
