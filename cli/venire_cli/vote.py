"""`venire vote`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from venire_cli import flags, verdicts
from venire_cli.terminal import say, show_json

if TYPE_CHECKING:
    from venire.jury.sitting import Sitting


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
    calibration: verdicts.Calibration = None,
    budget: verdicts.Budget = None,
    local_only: Annotated[
        str | None, Option(metavar="COL", help="Marks the rows that no outside seat may see [local_only].")
    ] = None,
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
        calibration=calibration, budget=budget, local_only=local_only,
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
    verdicts.finish(summary, json)


def _announce(sitting: "Sitting") -> None:
    columns = sitting.columns
    if code_page := sitting.table.code_page:
        say(f"Read as {code_page}, which is a guess; if --dry-run shows wrong letters, save the file as UTF-8.")
    gold = f" (gold, never shown: {columns.gold})" if columns.gold else ""
    say(f"Evidence: {', '.join((*columns.evidence, *columns.compared))}{gold}")
    seats = [
        juror.name + " (outside)" * juror.outside + " (escalation only)" * juror.config.escalation_only
        for juror in sitting.charge.jurors
    ]
    say(f"Seats: {', '.join(seats)}")
    if columns.local_only:
        say(f"Kept from outside seats: the rows marked in {', '.join(columns.local_only)}")
