"""`venire ask`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from venire_cli import flags
from venire_cli.terminal import say, show, show_json

if TYPE_CHECKING:
    from venire import DocketSummary


def ask(
    question: Annotated[str | None, Argument(metavar="[QUESTION]")] = None,
    file: Annotated[Path | None, Option("--file", metavar="FILE", help="Many questions: a table, or a .txt.")] = None,
    context: Annotated[list[Path] | None, Option(metavar="FILE", help="A document. Repeat it for more.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The report; with --file, a table of answers.")
    ] = None,
    protocol: Annotated[Literal["quorum"], Option(help="How the council deliberates.")] = "quorum",
    schema: Annotated[Path | None, Option(metavar="FILE", help="A JSON Schema that the answer must meet.")] = None,
    seat: flags.Seats = None,
    chair: Annotated[str | None, Option(metavar="ID", help="The arbiter, as provider:model.")] = None,
    skeptic: Annotated[str | None, Option(metavar="ID", help="This member attacks the most confident sheet.")] = None,
    strict: Annotated[bool, Option("--strict", help="Refuse a reply that the shield flags.")] = False,
    seed: Annotated[int | None, Option(help="Fixes the labels and local seats' sampling [random].")] = None,
    fresh: Annotated[bool, Option("--fresh", help="With --file, resume no earlier run.")] = False,
    config: flags.Config = None,
    fleet: flags.Fleet = None,
    precision: flags.Precision = None,
    json: flags.Json = False,
) -> None:
    """A council deliberates on a question, or on each of a file's."""
    from dataclasses import asdict

    from venire import Council, InputError, reports
    from venire.tables.reading import read_json
    from venire_cli import rounds
    from venire_cli.replay import show_deliberation

    if (question is None) == (file is None):
        raise InputError("Give a question, or a file of them with --file, but not both.")
    for source in [*(context or ()), *filter(None, [schema])]:
        if output and output.exists() and source.exists() and output.samefile(source):
            raise InputError(f"The output {output} is also an input; choose another.")
    council = Council(
        seat or (), chair, config=flags.council(config, fleet), precision=precision, skeptic=skeptic, strict=strict
    )
    given: dict[str, Any] = {"context": context or (), "schema": read_json(schema) if schema else None, "seed": seed}
    for title, juror in ((f"Seat {n}" if n else "Chair", one) for n, one in council.panel.seats.items()):
        say(f"{title}: {juror.name}{' (outside)' * juror.outside}")
    if file:
        summary = council.ask_file(file, output, **given, watch=rounds.Counts(), fresh=fresh)
        show_json(asdict(summary)) if json else _show_docket(summary)
        raise typer.Exit(1 if summary.failed else 0)
    if output:
        reports.check_destination(output)
    run = council.ask(question or "", **given, watch=rounds.Live())
    report = reports.write(run, output)
    if json:
        show_json(reports.summary(run, report))
    else:
        show_deliberation(run)
        show(f"Report: {report}")
    raise typer.Exit(1 if run.answer is None else 0)


def _show_docket(summary: "DocketSummary") -> None:
    for row in summary.deliberations if not summary.output else ():
        show(f"{row['item']}: {row.get('question', '')}")
        for line in (*row.get("labels", [row["failed_reason"]]), row["answer"], row.get("report")):
            if line:
                show(f"  {line}")
        show()
    resumed = f", {summary.resumed:,} resumed" if summary.resumed else ""
    saved = f": {summary.output}" if summary.output else ""
    show(f"{summary.answered:,} answered, {summary.failed:,} failed{resumed}{saved}")
    calls = f"{summary.calls:,} calls in {summary.seconds:.1f} s"
    show(f"{calls}: {summary.invalid_calls:,} invalid, {summary.absences:,} absences")
