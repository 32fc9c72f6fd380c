"""A code review as its record has it."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, computed_field

from venire.ledger.deliberation import Deliberation, by_seat
from venire.ledger.events import Event

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Status = Literal["verified", "rejected", "undecided"]


class TestRun(BaseModel):
    command: str
    status: int | None  # None if it was stopped at its limit
    limit: float
    output: str  # its end

    @property
    def outcome(self) -> str:
        if self.status is None:
            return f"were stopped at their limit of {self.limit:g} s"
        return f"failed with status {self.status}" if self.status else "passed"


class Place(BaseModel):
    path: str
    first_line: int
    last_line: int

    @property
    def where(self) -> str:
        return f"{self.path}:{self.first_line}" + f"-{self.last_line}" * (self.last_line != self.first_line)


class Defect(Place):
    """What a member reported. Once it has been checked, its quote and its lines are the commit's own."""

    quote: str
    problem: str
    severity: Severity


class Dropped(Defect):
    seat: int
    why: str


class Check(BaseModel):
    seat: int | None  # None for the chair
    confirms: bool
    reason: str


class Finding(Defect):
    n: int
    authors: list[int]
    also: list[str] = []  # the problem in other words, from the reports that were merged into it
    checks: list[Check] = []
    unanimous: bool = False  # every member reported it on its own, and the chair is one of them

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> Status:
        lead = self.unanimous + sum(1 if check.confirms else -1 for check in self.checks)
        return "verified" if lead > 0 else "rejected" if lead else "undecided"


def having(findings: list[Finding], status: Status) -> list[Finding]:
    """The gravest first."""
    return sorted((one for one in findings if one.status == status), key=lambda one: SEVERITIES.index(one.severity))


class Piece(Place):
    seat: int


class Review(Deliberation):
    commit: str = ""
    base: str | None = None
    files: dict[str, int] = {}  # the lines to review in each
    skipped: dict[str, str] = {}  # and why
    unshown: list[str] = []  # those of the skipped that may hold code
    tests: TestRun | None = None
    findings: list[Finding] = []
    dropped: list[Dropped] = []
    missed: list[Piece] = []  # for which a member was absent
    full: list[Piece] = []  # in which a member reported as many defects as it may
    quorum: int = 1
    unread: list[Place] = []  # lines that fewer members than that inspected

    @property
    def reduced(self) -> bool:
        return bool(self.files) and super().reduced

    @property
    def whole(self) -> bool:
        """Whether it came to its end, with every line inspected and every finding decided."""
        gaps = self.unread or self.unshown or self.having("undecided")
        return self.complete and self.answer is not None and not gaps

    def having(self, status: Status) -> list[Finding]:
        return having(self.findings, status)

    def passes(self, fail_on: Severity | None = "medium") -> bool:
        """Whether it is whole, any tests passed, and no verified finding is as grave as `fail_on`."""
        grave = SEVERITIES[: SEVERITIES.index(fail_on) + 1] if fail_on else ()
        tested = self.tests is None or self.tests.status == 0
        return self.whole and tested and not any(one.severity in grave for one in self.having("verified"))

    def multiples(self) -> dict[str, float | None]:
        """One call on one piece is no review to compare with."""
        return dict.fromkeys(super().multiples())

    def counts(self) -> dict[str, Any]:
        return {
            **self.model_dump(include={"commit", "base", "files", "skipped", "unshown", "tests", "unread"}),
            "findings": [finding.model_dump() for finding in self.having("verified")],
            **{status: len(self.having(status)) for status in get_args(Status)},
            "dropped": len(self.dropped),
            "whole": self.whole,
        }

    def absorb(self, event: Event) -> None:
        super().absorb(event)
        given = event.payload
        match event.event_type:
            case "snapshot_taken":
                self.commit, self.base = given["commit"], given["base"]
                self.files, self.skipped = dict(given["files"]), dict(given["skipped"])
                self.unshown = given["unshown"]
                self.tests = given["tests"] and TestRun(**given["tests"])
            case "piece_inspected":
                student = by_seat(self.students, given["seat"])
                student.first_text = student.first_text or " ".join(one["problem"] for one in given["kept"])
                self.dropped += [Dropped(**one) for one in given["dropped"]]
                self.full += [Piece(**given)] * given["full"]
            case "piece_missed":
                self.missed.append(Piece(**given))
            case "code_inspected":
                self.quorum, self.unread = given["quorum"], [Place(**one) for one in given["unread"]]
            case "findings_merged":
                self.findings += [Finding(**one) for one in given["findings"]]
            case "finding_checked":
                self.findings[given["n"] - 1].checks.append(Check(**given))
