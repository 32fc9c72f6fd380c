"""`venire ask`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from venire_cli import flags
from venire_cli.terminal import show, show_json

if TYPE_CHECKING:
    from venire import DocketSummary


def ask(
    question: Annotated[str | None, Argument(metavar="[QUESTION]")] = None,
    file: Annotated[Path | None, Option("--file", metavar="FILE", help="Many questions: a table, or a .txt.")] = None,
    context: Annotated[list[Path] | None, Option(metavar="FILE", help="A document. Repeat it for more.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The report; with --file, a table of answers.")
    ] = None,
    rerun: Annotated[
        str | None, Option(metavar="ID_OR_FILE", help="Repeat a recorded deliberation, in place of a question.")
    ] = None,
    protocol: Annotated[
        Literal["quorum", "deliberate", "decide", "roundtable", "single"] | None,
        Option(help="How the council deliberates [the council's stages, or quorum]."),
    ] = None,
    budget: Annotated[float | None, Option(metavar="USD", help="The most that the whole command may spend.")] = None,
    if_worthwhile: Annotated[
        bool, Option("--if-worthwhile", help="Let one seat answer, unless the question is worth a council.")
    ] = False,
    task_type: Annotated[str | None, Option(metavar="TYPE", help="For --if-worthwhile, such as strategy.")] = None,
    complexity: Annotated[float | None, Option(metavar="0..1", help="For --if-worthwhile.")] = None,
    schema: Annotated[Path | None, Option(metavar="FILE", help="A JSON Schema that the answer must meet.")] = None,
    seat: flags.Seats = None,
    chair: flags.Chair = None,
    lenses: Annotated[
        str | None, Option(metavar="LENS,...", help="A lens for each member in turn: a name, or a .md file.")
    ] = None,
    rubric: Annotated[str | None, Option(metavar="NAME,...", help="What a roundtable scores.")] = None,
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
    from venire.council import Options
    from venire.reruns import Original
    from venire.tables.reading import read_json
    from venire_cli import rounds
    from venire_cli.replay import show_deliberation

    if sum(given is not None for given in (question, file, rerun)) != 1:
        raise InputError(
            "Give a question, a file of them with --file, or a record with --rerun, but only one of these."
        )
    worn = [Path(name) if name.lower().endswith(".md") else name for name in flags.listed(lenses) or ()]
    for source in [*(context or ()), *filter(None, [schema]), *(one for one in worn if isinstance(one, Path))]:
        if output and output.exists() and source.exists() and output.samefile(source):
            raise InputError(f"The output {output} is also an input; choose another.")
    seated = Original.of(rerun).config() if rerun and not config else flags.council(config, None)
    seated = seated.on_fleet(fleet) if fleet else seated
    council = Council(
        seat or (), chair, config=seated, precision=precision, skeptic=skeptic, strict=strict, lenses=worn,
        rubric=flags.listed(rubric) or (),
    )  # fmt: skip
    given = Options(
        protocol=protocol, context=context or (), schema=read_json(schema) if schema else None, seed=seed,
        budget=budget, if_worthwhile=if_worthwhile, task_type=task_type, complexity=complexity,
        watch=rounds.Counts() if file else rounds.Live(),
    )  # fmt: skip
    if file:
        summary = council.ask_file(file, output, fresh=fresh, **given)
        show_json(asdict(summary)) if json else _show_docket(summary)
        raise typer.Exit(1 if summary.failed else 0)
    if output:
        reports.check_destination(output)
    run = council.rerun(rerun, **given) if rerun is not None else council.ask(question or "", **given)
    report = reports.write(run, output)
    if json:
        show_json(reports.summary(run, report))
    else:
        show_deliberation(run)
        show(f"Report: {report}")
    raise typer.Exit(1 if run.answer is None else 0)


def _show_docket(summary: "DocketSummary") -> None:
    from venire.budget import dollars

    for row in summary.deliberations if not summary.output else ():
        show(f"{row['item']}: {row.get('question', '')}")
        for line in (*row.get("labels", [row["failed_reason"]]), row["answer"], row.get("report")):
            if line:
                show(f"  {line}")
        show()
    resumed = f", {summary.resumed:,} resumed" if summary.resumed else ""
    saved = f": {summary.output}" if summary.output else ""
    show(f"{summary.answered:,} answered, {summary.failed:,} failed{resumed}{saved}")
    calls = f"{summary.calls:,} calls in {summary.seconds:.1f} s" + f", {dollars(summary.cost)}" * bool(summary.cost)
    show(f"{calls}: {summary.invalid_calls:,} invalid, {summary.absences:,} absences")
