"""The sentences about a code review."""

from collections.abc import Iterator
from textwrap import dedent

from venire.ledger.review import SEVERITIES, Check, Finding, Review
from venire.reports.phrases import Phrases, count


class ReviewPhrases(Phrases):
    section, noun, contribution = "review", "Review", "inspected any code"
    _run: Review

    def labels(self) -> list[str]:
        run = self._run
        unread = sum(place.last_line - place.first_line + 1 for place in run.unread)
        skipped = [path for path, why in run.skipped.items() if why != "empty" and path not in run.unshown]
        undecided = run.having("undecided")
        found = {
            f"Incomplete: {count(unread, 'line')} fell short of the quorum of {run.quorum}.": run.unread,
            f"Incomplete: {count(len(run.unshown), 'file')} that may hold code could not be shown.": run.unshown,
            f"Incomplete: {count(len(undecided), 'finding')} could not be checked.": undecided,
            f"Absences: a member missed {count(len(run.missed), 'piece')} of the code.": run.missed,
            f"Tests: they {run.tests and run.tests.outcome}.": run.tests and run.tests.status != 0,
            f"Not reviewed: {count(len(skipped), 'file')} in scope had no text to show.": skipped,
            f"Full lists: {count(len(run.full), 'inspection')} reached the limit, so there may be more.": run.full,
        }
        return [*super().labels(), *(label for label, holds in found.items() if holds)]

    def author(self) -> str:
        if not self._run.having("verified"):
            return "The chair was not asked. This is no proof that the code is sound."
        return f"{super().author()}. The findings below are listed by code, from the record."

    def dissent(self) -> str:
        return "Members that were outvoted on a verified finding, in their own words." * bool(self._run.dissent)

    def outcome(self) -> str:
        run = self._run
        fates = [f"{len(run.having(status)):,} {status}" for status in ("verified", "rejected", "undecided")]
        return (
            f"{count(sum(run.files.values()), 'line')} in {count(len(run.files), 'file')}. Findings: "
            f"{', '.join(fates)}, and {len(run.dropped):,} dropped by the check of quotes."
        )

    def groups(self) -> list[tuple[str, list[Finding]]]:
        """The verified findings, by severity."""
        verified = self._run.having("verified")
        named = [(name.capitalize(), [one for one in verified if one.severity == name]) for name in SEVERITIES]
        return [(name, findings) for name, findings in named if findings]

    def unverified(self) -> list[Finding]:
        return [*self._run.having("undecided"), *self._run.having("rejected")]

    def authors(self, finding: Finding) -> str:
        alone = ", each on its own, which leaves no other seat to check it" * finding.unanimous
        return f"Reported by {', '.join(f'{self.member} {seat}' for seat in finding.authors)}{alone}"

    def checker(self, check: Check) -> str:
        who = f"{self.member} {check.seat}" if check.seat else self.chair
        return f"{who} {'confirms' if check.confirms else 'rejects'}"

    def block(self, text: str) -> list[tuple[range, str]]:
        """For Markdown, which would lose the indentation: each line's own, and its text."""
        lines = filter(str.strip, dedent(text.expandtabs(4)).split("\n"))
        return [(range(min(len(line) - len(line.lstrip()), 80)), line) for line in lines]

    def gaps(self) -> list[tuple[str, str]]:
        """What was in scope and was not reviewed, and why."""
        return [
            *((place.where, "too few members inspected it") for place in self._run.unread),
            *self._run.skipped.items(),
        ]

    def listed(self, finding: Finding) -> Iterator[str]:
        yield f"{finding.where}: {finding.severity}: {self.text(finding.problem)}"
        yield from (f"    {line.expandtabs(4)}" for line in finding.quote.split("\n"))

    def transcript(self) -> Iterator[str]:
        for finding in self._run.findings:
            yield from ("", f"Finding {finding.n}, {finding.status}. {self.authors(finding)}.", *self.listed(finding))
            yield from (f"  {self.checker(check)}: {self.text(check.reason)}" for check in finding.checks)
        for one in self._run.dropped:
            yield from ("", f"Dropped: {self.member} {one.seat} at {one.where}, because {one.why}.")
