"""The quorum protocol: sheets, blind critique, revision, and one call to the arbiter. The rounds are fixed."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import NamedTuple, TypeVar

from venire import blocking
from venire.papers import quorum as papers
from venire.papers.quorum import Sheet
from venire.prompts.quorum import Account, Revised, Shown, student
from venire.protocols import wording
from venire.protocols.disagreement import Gauge
from venire.protocols.session import ARBITER, Session

LEAST_SHEETS = 2
Result = TypeVar("Result")


class Raised(NamedTuple):
    critic_seat: int
    target_seat: int
    claim_n: int
    argument: str


async def quorum(session: Session, gauge: Gauge) -> AsyncIterator[None]:
    """It pauses between rounds, so that many deliberations can go through each round together."""
    sheets = await _each(session.panel.students, lambda seat: _answer(session, seat))
    if len(sheets) < LEAST_SHEETS:
        session.failure = f"{len(sheets)} of {len(session.panel.students)} students gave a sheet, and review needs two"
        return
    yield
    labels = _blind(session, 2, {seat: sheets.keys() - {seat} for seat in sheets})
    critiques = await _each(sheets, lambda seat: _criticise(session, seat, labels[seat], sheets))
    against = {seat: [one for some in critiques.values() for one in some if one.target_seat == seat] for seat in sheets}
    yield
    labels = _blind(session, 3, {seat: {one.critic_seat for one in some} for seat, some in against.items() if some})
    revised = await _each(labels, lambda seat: _revise(session, seat, sheets[seat], labels[seat], against[seat]))
    yield
    await _grade(session, sheets, against, revised)
    await gauge.measure(session, sheets, {seat: one.sheet for seat, one in revised.items()})


async def _each(seats: Iterable[int], turn: Callable[[int], Awaitable[Result | None]]) -> dict[int, Result]:
    """What the seats that were present gave."""
    results = zip(seats, await blocking.together(map(turn, seats)), strict=True)
    return {seat: result for seat, result in results if result is not None}


def _blind(session: Session, round: int, others: dict[int, set[int]]) -> dict[int, dict[str, int]]:
    labels = {seat: session.blinding.labels(seat, round, seats) for seat, seats in others.items()}
    session.ledger.add("sheets_blinded", round, "system", {"mapping": {str(seat): to for seat, to in labels.items()}})
    return labels


def _handed_in(sheet: Sheet) -> dict[str, object]:
    long = [claim.n for claim in sheet.claims if wording.has_several_sentences(claim.text)]
    return {"sheet": sheet.model_dump(), "claims_of_several_sentences": long}


async def _answer(session: Session, seat: int) -> Sheet | None:
    if sheet := await session.fill(1, seat, Sheet, session.prompts.sheet(session.lens(seat))):
        session.record("sheet_submitted", 1, seat, _handed_in(sheet))
    return sheet


async def _criticise(
    session: Session, seat: int, labels: dict[str, int], sheets: dict[int, Sheet]
) -> list[Raised] | None:
    shown = {label: sheets[other] for label, other in labels.items()}
    surest = max(shown, key=lambda label: shown[label].confidence) if seat == session.panel.skeptic else None
    messages = session.prompts.critique(session.lens(seat), shown, session.blinding.marker(seat, 2), surest)
    paper = papers.critique(
        {label: [session.shield.clean(c.text) for c in sheet.claims] for label, sheet in shown.items()}
    )
    if (critique := await session.fill(2, seat, paper, messages)) is None:
        return None
    raised = []
    for label, objections in critique:
        for objection in objections:
            raised.append(Raised(seat, labels[label], objection.claim_n, objection.argument))
            claim = shown[label].claims[objection.claim_n - 1].text
            notes = {
                "sheet_label": label,
                "claim_text": claim,
                "only_agrees": wording.only_agrees(objection.argument, claim),
            }
            session.record("objection_raised", 2, seat, {**raised[-1]._asdict(), **notes})
    return raised


async def _revise(
    session: Session, seat: int, own: Sheet, labels: dict[str, int], raised: list[Raised]
) -> Revised | None:
    label_of = {critic: label for label, critic in labels.items()}
    raised = sorted(raised, key=lambda one: label_of[one.critic_seat])  # or their order would give the seats away
    shown = [Shown(f"Critic {label_of[one.critic_seat]}", one.claim_n, one.argument) for one in raised]
    messages = session.prompts.revision(session.lens(seat), own, shown, session.blinding.marker(seat, 3))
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
    messages = session.prompts.grading(session.lens(ARBITER), accounts, marker, schema)
    if (grading := await session.fill(4, ARBITER, papers.grading(list(seats), schema), messages)) is None:
        session.failure = "the arbiter was absent"
        return
    full = len(grading.minority_report) == papers.DISSENT_A_STUDENT * len(seats)
    verdict = {"verdict": grading.model_dump(), "capped": [{"field": "minority_report"}] * full}
    session.record("verdict_delivered", 4, ARBITER, verdict)
    for item in grading.minority_report:
        source = {"source_seat": seats[item.source], "source_model": session.juror(seats[item.source]).name}
        session.record("minority_recorded", 4, ARBITER, {**item.model_dump(), **source})
