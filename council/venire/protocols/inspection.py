"""The first stage of a review: each member reads each piece of the code alone, and code checks what it quotes."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from textwrap import wrap

from venire import blocking
from venire.ledger.review import Defect, Dropped
from venire.papers import review as papers
from venire.prompts.review import ReviewPrompts
from venire.protocols.session import Session
from venire.reviewing import findings, pieces
from venire.reviewing.snapshot import Excerpt, Snapshot
from venire_serving.contract import Absence, Message

AT_ONCE = 16  # calls to one seat
OWN_GRAMMAR = ("local", "fleet", "fake")  # others are sent the schema, which would then repeat all of the code
LONGEST_QUOTE = 240  # characters; under a grammar, a longer line is quoted by one of its parts


class Inspection:
    def __init__(self, session: Session, snapshot: Snapshot) -> None:
        self._session, self._snapshot = session, snapshot
        self._room = {seat: asyncio.Semaphore(AT_ONCE) for seat in session.panel.students}
        self.reports: list[findings.Report] = []
        self.inspected: dict[int, list[Excerpt]] = defaultdict(list)

    def pieces(self, seat: int) -> Iterator[Excerpt]:
        context = self._session.juror(seat).context
        return (piece for file in self._snapshot.files.values() for piece in pieces.split(file, context))

    def call(self, seat: int, piece: Excerpt) -> tuple[type[papers.Inspection], list[Message]]:
        session, config = self._session, self._session.juror(seat).config
        bound = config.constrain == "grammar" or (config.provider in OWN_GRAMMAR and config.constrain == "schema")
        quotes = [
            (number, part.strip())
            for number, text in (piece.numbered if bound else {}).items()
            for part in wrap(text, LONGEST_QUOTE, break_long_words=False, break_on_hyphens=False)
            if findings.quotable(part)
        ]
        return papers.inspection(quotes), session.prompts(ReviewPrompts).inspection(session.lens(seat), piece)

    async def by(self, seat: int) -> None:
        await blocking.together(self._inspect(seat, piece) for piece in self.pieces(seat))

    async def _inspect(self, seat: int, piece: Excerpt) -> None:
        session, place = self._session, findings.place(piece)
        async with self._room[seat]:
            paper = await session.attempt(1, seat, *self.call(seat, piece), place.where)
        if not isinstance(paper, Absence):
            self._take(seat, piece, paper)
        elif paper.kind in ("too_long", "truncated") and (halves := pieces.halves(piece)):
            await blocking.together(self._inspect(seat, half) for half in halves)
        else:
            session.absent(1, seat, paper._replace(detail=f"at {place.where}, {paper.detail}"))
            session.record("piece_missed", 1, seat, place.model_dump())

    def _take(self, seat: int, piece: Excerpt, paper: papers.Inspection) -> None:
        kept, dropped = [], []
        for report in paper.findings:
            given = Defect(path=piece.path, **dict(report.span), problem=report.problem, severity=report.severity)
            if isinstance(checked := findings.checked(given, piece), str):
                dropped.append(Dropped(**dict(given), seat=seat, why=checked).model_dump())
            else:
                kept.append(checked.model_dump())
                self.reports.append((seat, checked))
        self.inspected[seat].append(piece)
        outcome = {"kept": kept, "dropped": dropped, "full": len(paper.findings) == papers.MOST_FINDINGS}
        self._session.record("piece_inspected", 1, seat, findings.place(piece).model_dump() | outcome)
