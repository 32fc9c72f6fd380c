"""The decide protocol: proposals, blind comparisons of every pair, and one recommendation."""

import numpy as np

from venire.jury.pool import borda
from venire.jury.questions import Form
from venire.ledger.standings import Ballot, Duel
from venire.papers.contest import Proposal, recommendation
from venire.prompts.contest import Field, Prompts, member
from venire.protocols import wording
from venire.protocols.judging import Entries, Judged
from venire.protocols.panel import ARBITER
from venire.protocols.session import Session
from venire_serving.contract import Absence, Message, Reading


class Decide(Judged[Proposal]):
    name = "decide"
    stages = {"propose": "each member proposes alone", "pairwise": "blind comparisons", "recommend": "recommendation"}

    def first_call(self, session: Session, seat: int) -> tuple[type[Proposal], list[Message]]:
        return Proposal, session.prompts(Prompts).proposal(session.lens(seat))

    async def judge(self, session: Session, entries: Entries, seat: int, labels: dict[str, int]) -> Ballot | None:
        """Every pair is read in both orders. A judge that misses one casts no ballot, as the rest would be skewed."""
        form, texts = Form("rank", tuple(labels)), [entries[other] for other in labels.values()]
        prompts, lens, marker = session.prompts(Prompts), session.lens(seat), session.blinding.marker(seat, 2)
        outcomes = await session.read(2, seat, [prompts.duel(lens, texts[a], texts[b], marker) for a, b in form.pairs])
        if absence := next((one for one in outcomes if isinstance(one, Absence)), None):
            session.absent(2, seat, absence)
            return None
        return _ballot(seat, labels, form, [one for one in outcomes if isinstance(one, Reading)])

    async def conclude(self, session: Session, field: Field, papers: dict[int, Proposal]) -> None:
        seats, schema = {member(seat): seat for seat in papers}, session.matter.schema
        marker = session.blinding.marker(ARBITER, 3)
        messages = session.prompts(Prompts).recommendation(session.lens(ARBITER), field, marker, schema)
        if verdict := await session.conclude(3, recommendation(list(seats), schema), messages):
            _keep_minority(session, papers, seats[verdict.chosen])


def _ballot(seat: int, labels: dict[str, int], form: Form, readings: list[Reading]) -> Ballot:
    seats, read = list(labels.values()), dict(zip(form.pairs, readings, strict=True))
    shares = borda(form, np.array([[one.probabilities for one in readings]]))[0] * len(seats) / 2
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
