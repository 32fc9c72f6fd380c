"""`venire calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from venire_cli import flags, verdicts
from venire_cli.terminal import show, show_json, show_table

if TYPE_CHECKING:
    from venire import Calibration


def calibrate(
    votes: verdicts.Votes,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .json; the report goes beside it.")],
    risk: Annotated[float | None, Option(metavar="R", help="Certify that at most this share of verdicts err.")] = None,
    option: Annotated[str | None, Option(metavar="NAME", help="Bound only the verdicts of this option.")] = None,
    labels: Annotated[int, Option(metavar="N", help="Use at most this many for each question, at random.")] = 5000,
    source: verdicts.Input = None,
    config: flags.Config = None,
    budget: verdicts.Budget = None,
    json: flags.Json = False,
) -> None:
    """Learn weights, an order and thresholds from labelled votes, and certify their error."""
    import venire
    from venire.calibration import report
    from venire_cli.progress import watching

    report.check_output(output, votes)
    with watching() as watch:
        calibration = venire.calibrate(
            votes, risk=risk, option=option, labels=labels, input=source, config=config, budget=budget, watch=watch
        )
    page = report.write(calibration, output)
    if json:
        show_json({**report.summary(calibration), "output": str(output), "report": str(page)})
    else:
        _show(calibration)
        show(f"{output}, {page}")
    raise typer.Exit(1 if calibration.certified is False else 0)


def _show(calibration: "Calibration") -> None:
    from venire.calibration import report

    for line in (*report.opening(calibration), *report.warnings(calibration), ""):
        show(line)
    for lesson in calibration.lessons:
        show(f"{lesson.question} ({lesson.labels:,} labels)" if lesson.question else f"{lesson.labels:,} labels")
        if found := lesson.findings:
            show_table(report.SEAT_HEADER, report.seat_rows(found))
            show()
            for name, value in report.figures(lesson, found):
                show(f"{name}: {value}")
        show(report.claim(lesson))
        show()
