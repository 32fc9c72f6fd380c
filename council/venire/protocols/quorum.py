"""The quorum protocol: sheets, blind critique, revision, and one call to the arbiter. The rounds are fixed."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from venire.papers import quorum as papers
from venire.papers.quorum import Sheet
from venire.papers.verdicts import grading
from venire.prompts.quorum import Account, Prompts, Revised, Shown, student
from venire.protocols import wording
from venire.protocols.disagreement import Gauge
from venire.protocols.panel import ARBITER
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session, each
from venire_serving.contract import Message


class Raised(NamedTuple):
    critic_seat: int
    target_seat: int
    claim_n: int
    argument: str


class Quorum(Protocol):
    name, member_rounds, least_quorum, chair_may_be_member = "quorum", 3, 2, False
    stages = {
        "sheets": "each student answers alone", "critique": "blind critique", "revise": "revision",
        "grade": "the arbiter decides",
    }  # fmt: skip

    def __init__(self) -> None:
        self._gauge = Gauge()

    def first_call(self, session: Session, seat: int) -> tuple[type[Sheet], list[Message]]:
        return Sheet, session.prompts(Prompts).sheet(session.lens(seat))

    async def rounds(self, session: Session) -> AsyncIterator[None]:
        sheets = await each(session.funds.cheapest_first, lambda seat: self._answer(session, seat))
        if not session.quorate(1, len(sheets)):
            return
        yield
        labels = session.blind(2, {seat: sheets.keys() - {seat} for seat in sheets})
        critiques = await each(sheets, lambda seat: _criticise(session, seat, labels[seat], sheets))
        if not session.quorate(2, len(critiques), least=0):
            return
        raised = [one for some in critiques.values() for one in some]
        against = {seat: [one for one in raised if one.target_seat == seat] for seat in sheets}
        yield
        labels = session.blind(3, {seat: {one.critic_seat for one in some} for seat, some in against.items() if some})
        revised = await each(labels, lambda seat: _revise(session, seat, sheets[seat], labels[seat], against[seat]))
        if not session.quorate(3, len(revised), least=0):
            return
        yield
        await _grade(session, sheets, against, revised)
        await self._gauge.measure(session, sheets, {seat: one.sheet for seat, one in revised.items()})

    async def _answer(self, session: Session, seat: int) -> Sheet | None:
        if sheet := await session.fill(1, seat, *self.first_call(session, seat)):
            session.record("sheet_submitted", 1, seat, _handed_in(sheet))
        return sheet


def _handed_in(sheet: Sheet) -> dict[str, object]:
    long = [claim.n for claim in sheet.claims if wording.has_several_sentences(claim.text)]
    return {"sheet": sheet.model_dump(), "claims_of_several_sentences": long}


async def _criticise(
    session: Session, seat: int, labels: dict[str, int], sheets: dict[int, Sheet]
) -> list[Raised] | None:
    shown = {label: sheets[other] for label, other in labels.items()}
    surest = max(shown, key=lambda label: shown[label].confidence) if seat == session.panel.skeptic else None
    messages = session.prompts(Prompts).critique(session.lens(seat), shown, session.blinding.marker(seat, 2), surest)
    paper = papers.critique(
        {label: [session.shield.clean(c.text) for c in sheet.claims] for label, sheet in shown.items()}
    )
    if (critique := await session.fill(2, seat, paper, messages)) is None:
        return None
    raised = [
        (label, Raised(seat, labels[label], one.claim_n, one.argument)) for label, some in critique for one in some
    ]
    for label, one in raised:
        claim = shown[label].claims[one.claim_n - 1].text
        notes = {"sheet_label": label, "claim_text": claim, "only_agrees": wording.only_agrees(one.argument, claim)}
        session.record("objection_raised", 2, seat, {**one._asdict(), **notes})
    return [one for _, one in raised]


async def _revise(
    session: Session, seat: int, own: Sheet, labels: dict[str, int], raised: list[Raised]
) -> Revised | None:
    label_of = {critic: label for label, critic in labels.items()}
    raised = sorted(raised, key=lambda one: label_of[one.critic_seat])  # or their order would give the seats away
    shown = [Shown(f"Critic {label_of[one.critic_seat]}", one.claim_n, one.argument) for one in raised]
    messages = session.prompts(Prompts).revision(session.lens(seat), own, shown, session.blinding.marker(seat, 3))
    if (revision := await session.fill(3, seat, papers.revision(len(shown)), messages)) is None:
        return None
    sheet = revision.sheet()
    diff = wording.diff(own, sheet, revision.changed_position)
    cited = [raised[number - 1] for number in revision.because]
    because = [{"critic_label": label_of[one.critic_seat], **one._asdict()} for one in cited]
    session.record("sheet_revised", 3, seat, {**_handed_in(sheet), "diff": diff, "because": because})
    if diff["position_changed"]:
        session.record("position_changed", 3, seat, {"from": own.position, "to": sheet.position})
    return Revised(sheet, diff)


async def _grade(
    session: Session, sheets: dict[int, Sheet], against: dict[int, list[Raised]], revised: dict[int, Revised]
) -> None:
    shown = {seat: [Shown(student(one.critic_seat), *one[2:]) for one in raised] for seat, raised in against.items()}
    accounts = {seat: Account(sheet, shown[seat], revised.get(seat)) for seat, sheet in sheets.items()}
    seats, schema = {student(seat): seat for seat in sheets}, session.matter.schema
    marker = session.blinding.marker(ARBITER, 4)
    messages = session.prompts(Prompts).grading(session.lens(ARBITER), accounts, marker, schema)
    await session.grade(4, grading(list(seats), schema), messages, seats)
