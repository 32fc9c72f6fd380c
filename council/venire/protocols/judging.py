"""The stages that deliberate, decide and roundtable share: answering alone, and judging blind."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from venire.ledger.standings import Ballot, standings, ties
from venire.papers.contest import Opinion
from venire.prompts.contest import Field, Prompts
from venire.protocols.panel import ARBITER
from venire.protocols.session import Session, each
from venire_serving.contract import Message

Entries = Mapping[int, str]  # what each member gave, by seat, as its judges read it
Judge = Callable[[Session, Entries, int, dict[str, int]], Awaitable[Ballot | None]]  # given a seat and its labels


def opinion_call(session: Session, seat: int) -> tuple[type[Opinion], list[Message]]:
    return Opinion, session.prompts(Prompts).opinion(session.lens(seat))


async def answer(session: Session, seat: int) -> str | None:
    if (paper := await session.fill(1, seat, *opinion_call(session, seat))) is None:
        return None
    session.record("answer_submitted", 1, seat, {"text": paper.answer})
    return paper.answer


async def judged(session: Session, entries: Entries, judge: Judge, *, scored: bool = False) -> Field | None:
    """Each member judges the others' entries, in an order of its own. None if too few did.

    Of two members, each has one entry to judge, which can be `scored` but not ranked. The chair breaks ties between
    entries that were only ranked, unless its own model wrote one of them. Where the money has run short, the
    chair may go on without a ballot, since the entries are paid for.
    """
    cast = partial(_cast, session, entries, judge)
    judges = list(entries) if len(entries) > (1 if scored else 2) else []
    labels = session.blind(2, {seat: entries.keys() - {seat} for seat in judges})
    ballots = list((await each(judges, lambda seat: cast(seat, labels[seat]))).values())
    unpaid = any(event.payload.get("reason") == "no_money" for event in session.ledger.events)
    if not session.quorate(2, len(ballots if judges else entries), least=0 if unpaid else 1):
        return None
    for tied in [] if scored else ties(standings(entries, ballots)):
        if not set(tied) & set(session.panel.chairs_own):
            ballots += filter(None, [await cast(ARBITER, session.blind(2, {ARBITER: tied})[ARBITER])])
    table = standings(session.blinding.labels(ARBITER, 3, entries).values(), ballots)  # a tie is in no seat order
    session.ledger.add("standings_set", 2, "system", {"standings": [one.model_dump() for one in table]})
    return Field(entries, len(session.panel.students), table, ballots)


async def _cast(session: Session, entries: Entries, judge: Judge, seat: int, labels: dict[str, int]) -> Ballot | None:
    if ballot := await judge(session, entries, seat, labels):
        session.record("ballot_cast", 2, seat, {"ballot": ballot.model_dump(mode="json")})
    return ballot


def lettered(entries: Entries, labels: Mapping[str, int]) -> dict[str, str]:
    return {label: entries[seat] for label, seat in labels.items()}
