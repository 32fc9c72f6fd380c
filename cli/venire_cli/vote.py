"""`venire vote`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from venire_cli import flags
from venire_cli.terminal import say, show, show_json, show_table

if TYPE_CHECKING:
    from venire import Summary
    from venire.jury.sitting import Sitting

MOST_VERDICTS_SHOWN = 20


def vote(
    file: Annotated[Path, Argument(metavar="FILE", help="A CSV, TSV, JSONL, JSON, xlsx or Parquet file.")],
    question: Annotated[list[str], Option("--question", "-q", metavar="TEXT", help="Repeat it for several.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help=".jsonl, .json, .csv or .tsv.")
    ] = None,
    options: Annotated[str | None, Option(metavar="A,B,C", help="The answers, in place of yes and no.")] = None,
    score: Annotated[str | None, Option(metavar="1..5", help="Answer with an expected score.")] = None,
    pairwise: Annotated[str | None, Option(metavar="COL,COL", help="Choose between two columns.")] = None,
    rank: Annotated[str | None, Option(metavar="COL,COL,...", help="Put columns in order, best first.")] = None,
    evidence: Annotated[str | None, Option(metavar="COL,COL", help="What jurors see [all but id and gold].")] = None,
    gold: Annotated[str | None, Option(metavar="COL", help="The right answers, for accuracy [gold].")] = None,
    instructions: Annotated[Path | None, Option(metavar="FILE", help="A rubric or worked examples.")] = None,
    lens: Annotated[list[str] | None, Option(metavar="TEXT", help="Each seat sits once under each lens.")] = None,
    reason: Annotated[bool, Option("--reason", help="Each seat quotes the evidence and gives a reason first.")] = False,
    seat: flags.Seats = None,
    config: flags.Config = None,
    fleet: flags.Fleet = None,
    precision: flags.Precision = None,
    all_seats: Annotated[bool, Option("--all-seats", help="Ask every seat, even when the verdict is fixed.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Reuse no votes from an earlier run of this job.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print each prompt as JSON Lines; load no model.")] = False,
    json: flags.Json = False,
) -> None:
    """A jury votes on each row of a file."""
    from dataclasses import asdict

    from venire import InputError, Jury, blocking
    from venire.jury.job import Job
    from venire.tables.reading import read_text
    from venire_cli.progress import watching

    if output is None and not dry_run:
        raise InputError("Name the output file with -o, or use --dry-run.")
    if score is not None and not re.fullmatch(r"\d{1,9}\.\.\d{1,9}", score):
        raise InputError(f"--score takes a range such as 1..5, not {score!r}.")
    low, _, high = (score or "").partition("..")
    sitting = Jury(
        question, options=flags.listed(options), score=(int(low), int(high)) if score else None,
        pairwise=flags.listed(pairwise), rank=flags.listed(rank), evidence=flags.listed(evidence), gold=gold,
        instructions=read_text(instructions) if instructions else None, lenses=lens or (), seats=seat or (),
        config=flags.council(config, fleet), precision=precision, all_seats=all_seats, reason=reason,
    ).sitting(file)  # fmt: skip
    if dry_run or output is None:
        _announce(sitting)
        for prompt in sitting.prompts(lambda problem: say(f"Left out: {problem}")):
            show_json(prompt)
        return
    job = Job(sitting, file, output)
    _announce(sitting)
    with watching() as watch:
        summary = blocking.wait(job.run(fresh, watch))
    if json:
        show_json(asdict(summary))
    else:
        _show(summary)
    raise typer.Exit(1 if summary.failed else 0)


def _announce(sitting: "Sitting") -> None:
    columns = sitting.columns
    gold = f" (gold, never shown: {columns.gold})" if columns.gold else ""
    say(f"Evidence: {', '.join((*columns.evidence, *columns.compared))}{gold}")
    say(f"Seats: {', '.join(juror.name + ' (outside)' * juror.outside for juror in sitting.charge.jurors)}")


def _show(summary: "Summary") -> None:
    if summary.fake:
        show("FAKE: a fake seat voted, so these verdicts mean nothing.")
    for question in summary.questions:
        show()
        counts = list(question["verdicts"].items())[:MOST_VERDICTS_SHOWN]
        show_table([question["question"], "rows"], [[f"  {name}", f"{count:,}"] for name, count in counts])
        if question["accuracy"] is not None:
            show(f"Accuracy against gold: {question['accuracy']:.1%} of the decided")
    if summary.unknown_gold:
        show(f"Left out of accuracy: {summary.unknown_gold:,} gold labels that are not among the answers")
    show()
    _show_seats(summary)
    show()
    resumed = f", {summary.resumed:,} votes resumed" if summary.resumed else ""
    show(f"{summary.decided:,} decided, {summary.abstained:,} abstained, {summary.failed:,} failed: {summary.output}")
    show(f"{summary.reads:,} reads in {summary.seconds:.1f} s{resumed} (and {summary.load_seconds:.1f} s to load)")
    if summary.first_problem:
        show(f"First failure: {summary.first_problem}")


def _show_seats(summary: "Summary") -> None:
    shares = {frozenset(pair["seats"]): f"{pair['share']:.0%}" for pair in summary.agreement}
    earlier = list(summary.seats)[:-1]
    rows = []
    for number, (name, seat) in enumerate(summary.seats.items(), 1):
        absences = ", ".join(f"{count:,} {kind}" for kind, count in seat["absences"].items())
        agreement = [
            shares.get(frozenset((name, other)), "") if at < number else "" for at, other in enumerate(earlier, 1)
        ]
        rows.append([f"{number} {name}", f"{seat['votes']:,}", absences or "0", *agreement])
    show_table(["Seat", "votes", "absent", *(f"agrees with {at}" for at in range(1, len(earlier) + 1))], rows)
