"""`venire replay` and `venire report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from venire_cli import flags
from venire_cli.terminal import say, show, show_json

if TYPE_CHECKING:
    from venire import Deliberation

Ledger = Annotated[str, Argument(metavar="ID_OR_FILE", help="A deliberation's id, or a ledger file.")]


def replay(ledger: Ledger, json: flags.Json = False, config: flags.UnusedConfig = None) -> None:
    """Rebuild a deliberation from its record. No model is called."""
    import venire
    from venire import reports

    run = venire.replay(ledger)
    if json:
        show_json({**reports.summary(run), "record": run.model_dump()})
    else:
        for line in (f"Question: {run.question}", *reports.words(run).transcript()):
            show(line)
        show_deliberation(run)
    _end(run)


def report(
    ledger: Ledger,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help=".html or .md; both are made.")
    ] = None,
    json: flags.Json = False,
    config: flags.UnusedConfig = None,
) -> None:
    """Write a deliberation's report, as one HTML page and as Markdown."""
    import venire
    from venire import reports

    run = venire.replay(ledger)
    path = reports.write(run, output)
    paths = {"report": str(path.with_suffix(".html")), "markdown": str(path.with_suffix(".md"))}
    if json:
        show_json({"id": run.id, **paths, "complete": run.complete})
    else:
        for written in paths.values():
            show(written)
    _end(run)


def _end(run: "Deliberation") -> None:
    if not run.complete:
        say(f"{run.ledger} is cut short: it has no closing event, so it was truncated, or its run was killed.")
        raise typer.Exit(1)


def show_deliberation(run: "Deliberation") -> None:
    from venire import reports

    words = reports.words(run)
    show()
    for label in (*words.origin(), *(line for _, line in words.endpoints()), *words.warnings()):
        show(label)
    if run.answer is not None:
        show("Answer:")
        for line in words.answer().split("\n"):
            show(f"  {line}")
        if run.confidence_note:
            show(f"How sure: {words.text(run.confidence_note)}")
        if words.dissent():
            show(f"Dissent: {words.dissent()}")
    for parts in words.dissent_lines():
        for at, (name, text) in enumerate(parts):
            show(f"{'    ' if at else '  '}{name}: {text}")
    for absent in run.absences:
        show(f"Absent: {words.absence(absent)}")
    show()
    if words.outcome():
        show(words.outcome())
    show(words.bill())
    show(f"Ledger: {run.ledger}")
