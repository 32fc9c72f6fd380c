"""`venire review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from venire_cli import flags
from venire_cli.terminal import say, show, show_json

if TYPE_CHECKING:
    from venire.ledger.review import Review

Threshold = Literal["critical", "high", "medium", "low", "none"]


def review(
    repo: Annotated[Path, Option(metavar="DIR", help="A git repository, or a folder in one.")] = Path(),
    rev: Annotated[str, Option("--rev", metavar="REV", help="The commit to review.")] = "HEAD",
    base: Annotated[str | None, Option(metavar="REV", help="Review only what changed since this.")] = None,
    path: Annotated[
        list[str] | None, Option("--path", metavar="PATH", help="A file, folder or pattern. Repeat it for more.")
    ] = None,
    exclude: Annotated[list[str] | None, Option(metavar="PATH", help="The same, to leave out.")] = None,
    focus: Annotated[str | None, Option(metavar="TEXT", help="What to look at above all.")] = None,
    test_cmd: Annotated[str | None, Option(metavar="COMMAND", help="Run on a copy; members see its output.")] = None,
    test_timeout: Annotated[float, Option(metavar="SECONDS", min=0.1, max=86_400, help="Its time limit.")] = 300,
    fail_on: Annotated[Threshold, Option(help="Exit with 1 on a verified finding this grave.")] = "medium",
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="The report: .html or .md.")] = None,
    sarif: Annotated[Path | None, Option(metavar="FILE", help="The verified findings, as SARIF.")] = None,
    seat: flags.Seats = None,
    chair: flags.Chair = None,
    seed: Annotated[int | None, Option(help="Fixes local seats' sampling [random].")] = None,
    budget: flags.Budget = None,
    config: flags.Config = None,
    fleet: flags.Fleet = None,
    precision: flags.Precision = None,
    json: flags.Json = False,
) -> None:
    """A council reviews a commit, or what it changed."""
    from venire import Council, blocking, reports
    from venire.protocols.review import CodeReview, check_panel
    from venire.reviewing import sarif as sarif_log
    from venire.reviewing import snapshot, testing
    from venire.reviewing.review import hear
    from venire_cli import rounds

    council = Council(seat or (), chair, config=flags.council(config, fleet), precision=precision)
    pinned = snapshot.take(repo, rev, path or (), base, exclude or ())
    check_panel(council.panel)
    council.hearing(protocol=CodeReview(pinned, None), budget=budget)  # a faulty set-up shows before the tests run
    if output:
        reports.check_destination(output)
    if sarif:
        sarif_log.check_destination(sarif)
    say(f"Commit {pinned.commit[:12]}. Files: {len(pinned.files):,} to review, {len(pinned.skipped):,} skipped.")
    if tests := test_cmd and testing.run_tests(pinned, test_cmd, test_timeout):
        say(f"The tests {tests.outcome}.")
    run = blocking.wait(hear(council, pinned, tests or None, focus, seed=seed, watch=rounds.Live(), budget=budget))
    report, passed = reports.write(run, output), run.passes(None if fail_on == "none" else fail_on)
    if sarif:
        sarif_log.write(run, sarif)
    if json:
        show_json({**reports.summary(run, report), "passed": passed})
    else:
        _show(run, report)
    raise typer.Exit(0 if passed else 1)


def _show(run: "Review", report: Path) -> None:
    from venire.reports.review import ReviewPhrases
    from venire_cli.replay import show_deliberation

    words = ReviewPhrases(run)
    for line in (line for finding in run.having("verified") for line in words.listed(finding)):
        show(line)
    show_deliberation(run)
    show(f"Report: {report}")
