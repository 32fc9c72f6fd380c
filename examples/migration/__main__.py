"""Runs each trial with the gate off and on, and writes the page."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from examples.migration import page, results, trial
from venire import Gate, InputError, VenireError
from venire_cli import flags
from venire_cli.terminal import say, show, show_json

TOTALS = (
    "Sound migrations: {succeeded_gate_off} of {trials} with the gate off, {succeeded_gate_on} with it on",
    "False passes: {false_passes} of {false_claims}. False blocks: {false_blocks} of {true_claims}",
)


def main(
    url: Annotated[str | None, Option(help="Of a PostgreSQL database [a SQLite file].")] = None,
    trials: Annotated[int, Option(min=0, help="With 0, the page is made of the stored trials.")] = 1,
    first: Annotated[int, Option(min=0, help="The first trial's number, which fixes its orders and faults.")] = 0,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE")] = Path("migration.html"),
    explain: Annotated[bool, Option(help="A juror writes the root cause of each block.")] = True,
    seat: flags.Seats = None,
    config: flags.Config = None,
    json: flags.Json = False,
) -> None:
    try:
        if not output.parent.is_dir():
            raise InputError(f"The page {output} cannot be written: its folder does not exist.")
        with Gate(seat or (), config=config, explain=explain) as gate:
            done = [_run(n, one, url) for n in range(first, first + trials) for one in (None, gate)] or results.stored()
        if not done:
            raise InputError("No trial is stored yet.")
        page.write(done, output)
    except VenireError as error:
        say(str(error))
        raise typer.Exit(2) from None
    total = results.summary(done)
    if json:
        show_json({**total, "page": str(output)})
    else:
        for line in TOTALS:
            show(line.format(**total))
        show(f"{'FAKE jurors sat. ' * total['fake']}Page: {output}")
    raise typer.Exit(0 if total["succeeded_gate_on"] == total["trials"] else 1)


def _run(number: int, gate: Gate | None, url: str | None) -> results.Result:
    result = results.Result.read(trial.run(number, gate, url).path)
    say(f"{result.title()}: {result.verdict()}")
    return result


if __name__ == "__main__":
    typer.run(main)
