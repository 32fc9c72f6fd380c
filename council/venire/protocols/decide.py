"""The decide protocol: proposals, blind comparisons of every pair, and one recommendation."""

from collections.abc import AsyncIterator

import numpy as np

from venire.jury.pool import borda
from venire.jury.questions import Form
from venire.ledger.standings import Ballot, Duel
from venire.papers.contest import Proposal, recommendation
from venire.prompts.contest import Prompts, member
from venire.protocols import wording
from venire.protocols.judging import Entries, judged
from venire.protocols.panel import ARBITER
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session, each
from venire_serving.contract import Absence, Message, Reading


class Decide(Protocol):
    name = "decide"
    stages = {"propose": "each member proposes alone", "pairwise": "blind comparisons", "recommend": "recommendation"}

    def first_call(self, session: Session, seat: int) -> tuple[type[Proposal], list[Message]]:
        return Proposal, session.prompts(Prompts).proposal(session.lens(seat))

    async def rounds(self, session: Session) -> AsyncIterator[None]:
        proposals = await each(session.funds.cheapest_first, lambda seat: _propose(session, seat))
        if not session.quorate(1, len(proposals)):
            return
        yield
        if (field := await judged(session, {seat: _text(one) for seat, one in proposals.items()}, _compare)) is None:
            return
        yield
        seats, schema = {member(seat): seat for seat in proposals}, session.matter.schema
        marker = session.blinding.marker(ARBITER, 3)
        messages = session.prompts(Prompts).recommendation(session.lens(ARBITER), field, marker, schema)
        if verdict := await session.conclude(3, recommendation(list(seats), schema), messages):
            _keep_minority(session, proposals, seats[verdict.chosen])


def _text(proposal: Proposal) -> str:
    return " ".join([proposal.option, proposal.rationale, *proposal.trade_offs, *proposal.risks])


async def _propose(session: Session, seat: int) -> Proposal | None:
    if proposal := await session.fill(1, seat, Proposal, session.prompts(Prompts).proposal(session.lens(seat))):
        session.record("answer_submitted", 1, seat, {"text": _text(proposal), "proposal": proposal.model_dump()})
    return proposal


async def _compare(session: Session, proposals: Entries, seat: int, labels: dict[str, int]) -> Ballot | None:
    """Every pair is read in both orders. A judge that misses one read casts no ballot, as the rest would be skewed."""
    form, seats = Form("rank", tuple(labels)), list(labels.values())
    prompts, lens, marker = session.prompts(Prompts), session.lens(seat), session.blinding.marker(seat, 2)
    reads = [prompts.duel(lens, proposals[seats[a]], proposals[seats[b]], marker) for a, b in form.pairs]
    outcomes = await session.read(2, seat, reads)
    if absence := next((one for one in outcomes if isinstance(one, Absence)), None):
        session.absent(2, seat, absence)
        return None
    read = {pair: one for pair, one in zip(form.pairs, outcomes, strict=True) if isinstance(one, Reading)}
    shares = borda(form, np.array([[one.probabilities for one in read.values()]]))[0] * len(seats) / 2
    points = dict(zip(seats, shares.tolist(), strict=True))
    duels = [
        Duel(seats=(seats[a], seats[b]), first_shown=(one.probabilities[0], read[b, a].probabilities[0]), hard=one.hard)
        for (a, b), one in read.items()
        if a < b
    ]
    return Ballot(judge=seat, shown=labels, ranking=sorted(seats, key=lambda s: -points[s]), points=points, duels=duels)


def _keep_minority(session: Session, proposals: dict[int, Proposal], chosen: int) -> None:
    """Code copies every other option word for word, so the chair can neither soften one nor leave it out."""
    session.record("proposal_chosen", 3, ARBITER, {"chosen_seat": chosen})
    for seat, proposal in proposals.items():
        if not wording.same(proposal.option, proposals[chosen].option):
            item = {"source": member(seat), "kind": "proposal", "substance": proposal.option}
            session.dissent(3, {**item, "grounds": proposal.rationale}, seat)
