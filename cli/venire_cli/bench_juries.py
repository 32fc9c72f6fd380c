"""`venire bench calibration` and `venire bench verdicts`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from venire_cli import flags
from venire_cli.terminal import say, show, show_json, show_table
from venire_cli.verdicts import Calibration

app = Typer()


@app.command()
def calibration(
    votes: Annotated[Path | None, Argument(metavar="[VOTES]", help="Labelled votes of all seats [simulated].")] = None,
    risk: Annotated[float | None, Option(metavar="R", help="To certify [0.1 in simulations].")] = None,
    option: Annotated[str | None, Option(metavar="NAME", help="Bound only the verdicts of this option.")] = None,
    labels: Annotated[int | None, Option(min=1, help="Learn from this many of the rows [half].")] = None,
    trials: Annotated[int | None, Option(min=1, help="Splits [50], or simulations [1000].")] = None,
    config: flags.UnusedConfig = None,
    json: flags.Json = False,
) -> None:
    """Calibrate many times, and score each calibration on rows that it has not seen."""
    from venire_benchmarks.calibration import halves, simulations

    if votes:
        result = halves(votes, trials or 50, risk, option, labels)
    else:
        result = simulations(trials or 1000, 0.1 if risk is None else risk, option)
    if json:
        show_json(result)
    else:
        names = [name for name in list(result)[2:] if result[name] is not None]
        show_table(names, [[f"{result[name]:.4g}" for name in names]])


@app.command()
def verdicts(
    file: Annotated[Path, Argument(metavar="FILE", help="Rows with gold that the calibration has not seen.")],
    question: Annotated[str, Option("--question", "-q", metavar="TEXT")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Each run adds to this .json.")],
    options: Annotated[str | None, Option(metavar="A,B,C", help="The answers, in place of yes and no.")] = None,
    calibration: Calibration = None,
    peer: Annotated[
        list[str] | None, Option(metavar="MODEL@URL", help="Time this server of a seat's model, and not the jury.")
    ] = None,
    rows: Annotated[int, Option(min=1, max=100_000)] = 200,
    seat: flags.Seats = None,
    config: flags.Config = None,
    json: flags.Json = False,
) -> None:
    """Time a calibrated jury's verdicts, against asking every seat through a peer."""
    from functools import partial

    from venire import Jury, blocking
    from venire_benchmarks import contest, pages
    from venire_benchmarks.verdicts import measure

    pages.check_destination(output)
    jury = partial(Jury, question, options=flags.listed(options), config=config)
    served = [jury(seats=[{"id": f"compat:{one}", "concurrency": contest.PEER_CONCURRENCY}]) for one in peer or ()]
    peers = {one.charge.jurors[0].config.model: one for one in served}
    result = blocking.wait(measure(file, rows, jury(seats=seat or (), calibration=calibration), peers, output, say))
    if json:
        show_json({key: value for key, value in result.items() if key != "runs"})
        return
    lines = [
        [name, *(f"{x:.3f}" if x is not None else "" for x in side.values())] for name, side in result["sides"].items()
    ]
    show_table(["", "verdicts/s", "decided", "votes", "accuracy"], lines)
    show(f"Still to time: {', '.join(result['missing'])}" if result["missing"] else f"Ratio: {result['ratio']:.2f}x")
