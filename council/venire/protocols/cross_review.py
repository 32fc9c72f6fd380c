"""The second stage of a review: seats that did not report a finding confirm it or reject it."""

import asyncio
from collections import Counter

from venire import blocking
from venire.ledger.review import Check, Finding
from venire.papers import review as papers
from venire.prompts.review import ReviewPrompts
from venire.protocols.inspection import AT_ONCE
from venire.protocols.panel import ARBITER
from venire.protocols.session import Session
from venire.reviewing import findings, pieces
from venire.reviewing.snapshot import Snapshot


class CrossReview:
    def __init__(self, session: Session, snapshot: Snapshot) -> None:
        self._session, self._snapshot, self._prompts = session, snapshot, session.prompts(ReviewPrompts)
        self._room = {seat: asyncio.Semaphore(AT_ONCE) for seat in session.panel.seats}
        self._answered = Counter[int]()
        self.findings: list[Finding] = []

    @property
    def silent(self) -> set[int]:
        """The members that were asked to check a finding, and checked none."""
        return {seat for seat, answered in self._answered.items() if seat != ARBITER and not answered}

    async def hold(self, reports: list[findings.Report]) -> None:
        """Only a finding's own words are checked. If it is rejected, what was merged into it is heard afresh."""
        panel = self._session.panel
        while merged := findings.merge(reports, len(self.findings) + 1):
            new = [finding for finding, _ in merged]
            for finding in new:
                finding.unanimous = bool(panel.chairs_own) and len(finding.authors) == len(panel.students) > 1
            self._session.ledger.add("findings_merged", 2, "system", {"findings": [one.model_dump() for one in new]})
            self.findings += new
            await blocking.together(map(self._settle, new))
            reports = [report for finding, others in merged if finding.status == "rejected" for report in others]

    async def _settle(self, finding: Finding) -> None:
        """The chair is asked if the others tie or none of them answers, unless its own model is an author."""
        panel = self._session.panel
        await blocking.together(self._check(seat, finding) for seat in panel.students if seat not in finding.authors)
        if finding.status == "undecided" and not {*panel.chairs_own} & {*finding.authors}:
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
