"""The review protocol: members inspect a snapshot, check each other's findings, and the chair sums up."""

from collections.abc import AsyncIterator

from venire.errors import SetupError
from venire.ledger.review import Finding, TestRun, having
from venire.papers.parsing import Paper
from venire.papers.review import Summary
from venire.prompts.review import ReviewPrompts
from venire.protocols.cross_review import CrossReview
from venire.protocols.inspection import Inspection
from venire.protocols.panel import ARBITER, Panel
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session, each
from venire.protocols.shield import suspicious
from venire.reviewing import findings
from venire.reviewing.snapshot import Snapshot
from venire_serving.contract import Message

MOST_SUMMED = 12  # findings, so that they fit a small chair's context


class CodeReview(Protocol):
    name, least_members = "review", 1
    stages = {"inspect": "each member inspects the code", "cross_review": "cross-review", "report": "the chair sums up"}

    def __init__(self, snapshot: Snapshot, tests: TestRun | None) -> None:
        self._snapshot, self._tests = snapshot, tests

    def first_call(self, session: Session, seat: int) -> tuple[type[Paper], list[Message]]:
        inspection = Inspection(session, self._snapshot)
        piece = next(inspection.pieces(seat), None)
        return inspection.call(seat, piece) if piece else super().first_call(session, seat)

    async def rounds(self, session: Session) -> AsyncIterator[None]:
        """The first stage's quorum holds for each line. Short of it, what was found is still checked and shown."""
        inspection, checking = Inspection(session, self._snapshot), CrossReview(session, self._snapshot)
        files, members = self._snapshot.files, len(session.panel.students)
        self._pin(session)
        await each(session.funds.cheapest_first, inspection.by)
        quorum = session.quorum(1, min(2, members))
        unread = [place.model_dump() for place in findings.unread(files.values(), inspection.inspected, quorum)]
        session.ledger.add("code_inspected", 1, "system", {"quorum": quorum, "unread": unread})
        if files and not inspection.inspected and not session.quorate(1, 0, quorum):
            return
        yield
        await checking.hold(inspection.reports)
        if not session.quorate(2, members - len(checking.silent), 0):
            return
        yield
        await self._sum_up(session, having(checking.findings, "verified"), (len(inspection.inspected), members))

    def _pin(self, session: Session) -> None:
        """Paths are recorded in pairs, since a file may have any name, and the ledger gives some keys a meaning."""
        snapshot = self._snapshot
        session.ledger.add("snapshot_taken", 0, "system", {
            "commit": snapshot.commit, "base": snapshot.base, "tests": self._tests and self._tests.model_dump(),
            "files": [(path, len(file.numbered)) for path, file in snapshot.files.items()],
            "skipped": list(snapshot.skipped.items()), "unshown": snapshot.unshown,
        })  # fmt: skip
        for path, file in snapshot.files.items():
            for flag in suspicious("\n".join(line.text.lstrip(" \t#/*-") for line in file.lines)):
                session.ledger.add("injection_flagged", 0, f"document:{path}", flag._asdict())

    async def _sum_up(self, session: Session, verified: list[Finding], present: tuple[int, int]) -> None:
        """With nothing verified the chair is not asked, so it has no occasion to make something up."""
        for finding in verified:
            for seat, reason in ((one.seat, one.reason) for one in finding.checks if one.seat and not one.confirms):
                item = {"source": f"Member {seat}", "kind": f"against finding {finding.n}", "substance": reason}
                session.dissent(3, item, seat)
        if not verified:
            answer = "No finding was verified." if self._snapshot.files else "No text of this change was reviewed."
            session.ledger.add("verdict_delivered", 3, "system", {"verdict": {"final_answer": answer}})
            return
        lens, marker = session.lens(ARBITER), session.blinding.marker(ARBITER, 3)
        messages = session.prompts(ReviewPrompts).summary(lens, verified[:MOST_SUMMED], len(verified), present, marker)
        await session.conclude(3, Summary, messages)


def check_panel(panel: Panel) -> None:
    if len(panel.students) == 1 and panel.chairs_own:
        raise SetupError("The only member is the chair's model, so nobody could check its findings; seat another.")
