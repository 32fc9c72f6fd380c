"""What the commands that make or read verdicts share: their options, and the summary."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from venire_cli.terminal import show, show_json, show_table

if TYPE_CHECKING:
    from venire import Summary

Votes = Annotated[Path, Argument(metavar="VOTES", help="The output of `venire vote`.")]
Input = Annotated[Path | None, Option("--input", metavar="FILE", help="The file that was voted on, if it has moved.")]
Calibration = Annotated[Path | None, Option(metavar="FILE", help="The output of `venire calibrate`.")]
Budget = Annotated[float | None, Option(metavar="USD", help="The most to spend, with earlier runs of this job.")]

MOST_VERDICTS_SHOWN = 20
MOST_SEATS_COMPARED = 10


def finish(summary: "Summary", json: bool, recounted: bool = False) -> None:
    if json:
        show_json(asdict(summary))
    else:
        _show(summary, recounted)
    raise typer.Exit(1 if summary.failed else 0)


def _show(summary: "Summary", recounted: bool) -> None:
    from venire.calibration.report import endpoints

    for line in endpoints(summary.egress) if summary.manifest else ["nothing records who was sent the rows."]:
        show("For the votes: " * recounted + line)
    if summary.fake:
        show("FAKE: a fake seat voted, so these verdicts mean nothing.")
    for question in summary.questions:
        show()
        counts = list(question["verdicts"].items())[:MOST_VERDICTS_SHOWN]
        show_table([question["question"] or "Verdict", "rows"], [[f"  {name}", f"{count:,}"] for name, count in counts])
        if question["accuracy"] is not None:
            show(f"Accuracy against gold: {question['accuracy']:.1%} of the decided")
    for certificate in summary.certificates:
        show(certificate)
    if summary.unknown_gold:
        show(f"Left out of accuracy: {summary.unknown_gold:,} gold labels that are not among the answers")
    show()
    _show_seats(summary)
    show()
    resumed = f", {summary.resumed:,} votes resumed" if summary.resumed else ""
    show(f"{summary.decided:,} decided, {summary.abstained:,} abstained, {summary.failed:,} failed: {summary.output}")
    show(f"{summary.reads:,} reads in {summary.seconds:.1f} s{resumed} (and {summary.load_seconds:.1f} s to load)")
    if "no_money" in summary.absences:
        show("The budget ran out. The same command with a larger one goes on from here.")
    if summary.first_problem:
        show(f"First failure: {summary.first_problem}")


def _show_seats(summary: "Summary") -> None:
    shares = {frozenset(pair["seats"]): f"{pair['share']:.0%}" for pair in summary.agreement}
    earlier = list(summary.seats)[:-1] if len(summary.seats) <= MOST_SEATS_COMPARED else []
    rows = []
    for number, (name, seat) in enumerate(summary.seats.items(), 1):
        absences = ", ".join(f"{count:,} {kind}" for kind, count in seat["absences"].items())
        agreement = [
            shares.get(frozenset((name, other)), "") if at < number else "" for at, other in enumerate(earlier, 1)
        ]
        rows.append([f"{number} {name}", f"{seat['votes']:,}", absences or "0", *agreement])
    show_table(["Seat", "votes", "absent", *(f"agrees with {at}" for at in range(1, len(earlier) + 1))], rows)
