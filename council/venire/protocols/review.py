"""The review protocol: members inspect a snapshot, check each other's findings, and the chair sums up."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator

from venire import blocking
from venire.ledger.review import Check, Defect, Dropped, Finding, TestRun
from venire.papers import review as papers
from venire.papers.parsing import Paper
from venire.prompts.review import ReviewPrompts
from venire.protocols.panel import ARBITER
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session, each
from venire.protocols.shield import suspicious
from venire.reviewing import findings, pieces
from venire.reviewing.snapshot import Excerpt, Snapshot
from venire_serving.contract import Absence, Message

AT_ONCE = 16  # calls to one seat
MOST_SUMMED = 12  # findings, so that they fit a small chair's context
OWN_GRAMMAR = ("local", "fleet", "fake")  # others are sent the schema, which would then repeat all of the code


class CodeReview(Protocol):
    name, least_members = "review", 1
    stages = {"inspect": "each member inspects the code", "cross_review": "cross-review", "report": "the chair sums up"}

    def __init__(self, snapshot: Snapshot, tests: TestRun | None) -> None:
        self._snapshot, self._tests = snapshot, tests

    def first_call(self, session: Session, seat: int) -> tuple[type[Paper], list[Message]]:
        for piece in _pieces(session, seat, self._snapshot):
            return _inspection(session, seat, piece)
        return super().first_call(session, seat)

    async def rounds(self, session: Session) -> AsyncIterator[None]:
        files, work = self._snapshot.files, _Work(session, self._snapshot)
        self._pin(session)
        await each(session.funds.cheapest_first, work.inspect)
        found = findings.merge(work.reports)
        unread = findings.unread(files.values(), (piece for some in work.inspected.values() for piece in some))
        merged = {"findings": [one.model_dump() for one in found], "unread": [one.model_dump() for one in unread]}
        session.ledger.add("findings_merged", 1, "system", merged)
        if files and not session.quorate(1, len(work.inspected), 1):
            return
        yield
        await blocking.together(map(work.settle, found))
        if not session.quorate(2, len(session.panel.students) - len(work.silent), 0):
            return
        yield
        await work.sum_up([one for one in found if one.status == "verified"])

    def _pin(self, session: Session) -> None:
        """Paths are recorded in pairs, since a file may have any name, and the ledger gives some keys a meaning."""
        snapshot = self._snapshot
        session.ledger.add("snapshot_taken", 0, "system", {
            "commit": snapshot.commit, "base": snapshot.base, "tests": self._tests and self._tests.model_dump(),
            "files": [(path, len(file.numbered)) for path, file in snapshot.files.items()],
            "skipped": list(snapshot.skipped.items()),
        })  # fmt: skip
        for path, file in snapshot.files.items():
            for flag in suspicious("\n".join(line.text.lstrip(" \t#/*-") for line in file.lines)):
                session.ledger.add("injection_flagged", 0, f"document:{path}", flag._asdict())


class _Work:
    def __init__(self, session: Session, snapshot: Snapshot) -> None:
        self._session, self._snapshot, self._prompts = session, snapshot, session.prompts(ReviewPrompts)
        self._room = {seat: asyncio.Semaphore(AT_ONCE) for seat in session.panel.seats}
        self._answered = Counter[int]()
        self.reports: list[tuple[int, Defect]] = []
        self.inspected: dict[int, list[Excerpt]] = defaultdict(list)

    @property
    def silent(self) -> set[int]:
        """The members that were asked to check a finding, and checked none."""
        return {seat for seat, answered in self._answered.items() if seat != ARBITER and not answered}

    async def inspect(self, seat: int) -> None:
        await blocking.together(self._inspect(seat, piece) for piece in _pieces(self._session, seat, self._snapshot))

    async def _inspect(self, seat: int, piece: Excerpt) -> None:
        session, place = self._session, findings.place(piece)
        async with self._room[seat]:
            paper = await session.attempt(1, seat, *_inspection(session, seat, piece), place.where)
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

    async def settle(self, finding: Finding) -> None:
        """No member checks its own finding. The chair is asked if the others tie, or none of them answers."""
        peers = [seat for seat in self._session.panel.students if seat not in finding.authors]
        await blocking.together(self._check(seat, finding) for seat in peers)
        if finding.status == "undecided":
            await self._check(ARBITER, finding)

    async def _check(self, seat: int, finding: Finding) -> None:
        session = self._session
        async with self._room[seat]:
            code = pieces.around(self._snapshot.files[finding.path], finding.first_line, finding.last_line)
            messages = self._prompts.cross_review(session.lens(seat), code, finding, session.blinding.marker(seat, 2))
            paper = await session.fill(2, seat, papers.CrossReview, messages, finding.n)
        self._answered[seat] += paper is not None
        if paper:
            check = Check(seat=None if seat == ARBITER else seat, confirms=paper.confirms, reason=paper.reason)
            finding.checks.append(check)
            session.record("finding_checked", 2, seat, {"n": finding.n, **check.model_dump()})

    async def sum_up(self, verified: list[Finding]) -> None:
        """With nothing verified the chair is not asked, so it has no occasion to make something up."""
        session = self._session
        for finding in verified:
            for check in (check for check in finding.checks if check.seat and not check.confirms):
                item = {"source": f"Member {check.seat}", "kind": f"against finding {finding.n}"}
                session.dissent(3, {**item, "substance": check.reason}, check.seat or ARBITER)
        if not verified:
            answer = (
                "No finding was verified." if self._snapshot.files else "There is no text to review in this change."
            )
            session.ledger.add("verdict_delivered", 3, "system", {"verdict": {"final_answer": answer}})
            return
        present, marker = (len(self.inspected), len(session.panel.students)), session.blinding.marker(ARBITER, 3)
        messages = self._prompts.summary(session.lens(ARBITER), verified[:MOST_SUMMED], len(verified), present, marker)
        await session.conclude(3, papers.Summary, messages)


def _pieces(session: Session, seat: int, snapshot: Snapshot) -> Iterator[Excerpt]:
    return (piece for file in snapshot.files.values() for piece in pieces.split(file, session.juror(seat).context))


def _inspection(session: Session, seat: int, piece: Excerpt) -> tuple[type[papers.Inspection], list[Message]]:
    config = session.juror(seat).config
    bound = config.constrain == "grammar" or (config.provider in OWN_GRAMMAR and config.constrain == "schema")
    lines = {number: text.strip() for number, text in piece.numbered.items() if bound and findings.quotable(text)}
    return papers.inspection(lines), session.prompts(ReviewPrompts).inspection(session.lens(seat), piece)
