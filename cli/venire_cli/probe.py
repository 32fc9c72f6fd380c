"""`venire probe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from venire_cli import flags
from venire_cli.terminal import say, show, show_json, show_table

if TYPE_CHECKING:
    from venire.evaluation.probe import Probe


def probe(
    ledgers: Annotated[list[str] | None, Argument(metavar="[ID_OR_FILE]...", help="Stored deliberations.")] = None,
    file: Annotated[Path | None, Option("--file", metavar="FILE", help="Questions to deliberate on first.")] = None,
    limit: Annotated[int | None, Option(min=1, help="With --file, only the first so many questions.")] = None,
    prober: Annotated[str | None, Option(metavar="ID", help="A seat that took no part, and guesses.")] = None,
    samples: Annotated[int, Option(min=0, help="Sheets of each author that the prober is shown first.")] = 1,
    protocol: Annotated[str | None, Option(metavar="NAME", help="With --file, how the council deliberates.")] = None,
    fresh: Annotated[bool, Option("--fresh", help="With --file, reuse no earlier deliberation.")] = False,
    seat: flags.Seats = None,
    chair: flags.Chair = None,
    budget: flags.Budget = None,
    config: flags.Config = None,
    fleet: flags.Fleet = None,
    precision: flags.Precision = None,
    json: flags.Json = False,
) -> None:
    """Measure whether an outsider can tell who wrote which sheet."""
    from dataclasses import asdict

    from venire import Council, InputError, blocking
    from venire.evaluation import probe as probing

    if bool(file and ledgers) or (not file and (seat or chair or limit or protocol)):
        raise InputError("Give stored deliberations, or questions with --file; the seat that guesses is --prober.")
    loaded = flags.council(config, fleet)
    guesser = loaded.seats([prober])[0].at(precision) if prober else None
    if file:
        council = Council(seat or (), chair, config=loaded, precision=precision)
        work = probing.probe_file(
            file, guesser, council, samples, limit, fresh, say, protocol=protocol, seed=0, budget=budget
        )
        found = blocking.wait(work)
    else:
        found = probing.probe(ledgers or (), guesser, config=loaded, samples=samples, budget=budget)
    show_json(asdict(found)) if json else _show(found)
    raise typer.Exit(0 if found.holds else 1)


def _show(found: "Probe") -> None:
    from venire_cli.evaluate import interval

    for label in found.labels:
        show(label)
    show(
        f"Deliberations: {found.deliberations:,}, and {found.skipped:,} left out as reviews or for lack of two sheets."
    )
    rows = [
        [
            one.name, f"{one.right:,} of {one.guesses:,}", f"{one.abstentions:,}", interval(one.accuracy),
            "" if one.chance is None else f"{one.chance:.2f}", one.verdict,
        ]
        for one in found.guessers
    ]  # fmt: skip
    show_table(["Outsider", "right", "abstained", "accuracy (95%)", "chance", "verdict"], rows)
