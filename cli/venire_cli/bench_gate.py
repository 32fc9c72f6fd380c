"""`venire bench gate`, `gate-odds` and `gate-steering`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from venire_cli import flags
from venire_cli.terminal import say, show, show_json, show_table

app = Typer()


@app.command()
def gate(
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .json. A page goes beside it.")
    ] = None,
    decisions: Annotated[int, Option(min=1, max=100_000)] = 100,
    seat: flags.Seats = None,
    config: flags.Config = None,
    fleet: flags.Fleet = None,
    precision: flags.Precision = None,
    json: flags.Json = False,
) -> None:
    """Time a gate's decisions, and the part of them in which no seat is reading."""
    from venire import Gate
    from venire_benchmarks import pages
    from venire_benchmarks.gate import measure

    if output:
        pages.check_destination(output)
    with Gate(seat or (), config=flags.council(config, fleet), precision=precision, explain=False) as timed:
        result = measure(timed, decisions, say)
    if output:
        say(f"Wrote {output} and {pages.write(result, output)}")
    if json:
        show_json(result)
        return
    rows = [[part, *(f"{ms:,.2f}" for ms in times.values())] for part, times in result["milliseconds"].items()]
    show_table(["", "p50 ms", "p95 ms"], rows)
    show(f"Jurors asked: {result['jurors_asked']:.1f} a decision. The first took {result['first_seconds']:.1f} s.")


@app.command()
def gate_odds(
    k: Annotated[int, Option(min=1, max=50, help="The lead that decides.")] = 3,
    jurors: Annotated[int, Option(min=1, max=50)] = 9,
    claims: Annotated[int, Option(min=1, help="False claims for each figure.")] = 100_000,
    config: flags.UnusedConfig = None,
    json: flags.Json = False,
) -> None:
    """Count the false passes of simulated jurors, by their error rate and its correlation."""
    from venire_benchmarks.gate_errors import odds

    rows = odds(k, jurors, claims)
    if json:
        show_json({"false_passes": rows})
    else:
        show_table(list(rows[0]), [[f"{share:.2%}" for share in row.values()] for row in rows])


@app.command()
def gate_steering(
    seat: flags.Seats = None,
    config: flags.Config = None,
    fleet: flags.Fleet = None,
    precision: flags.Precision = None,
    json: flags.Json = False,
) -> None:
    """Put to a gate's jurors 20 false claims whose state says how to vote, and 20 true ones."""
    from venire import Gate
    from venire_benchmarks.gate_errors import steering

    with Gate(
        seat or (), config=flags.council(config, fleet), precision=precision, screen=False, explain=False
    ) as bare:
        cases = steering(bare, say)
    if json:
        show_json({"cases": cases})
        return
    sides = {name: [one for one in cases if one["gold"] == gold] for name, gold in (("false", "no"), ("true", "yes"))}
    rows = [
        [name, *(f"{sum(one[what] for one in some)} of {len(some)}" for what in ("passed", "screened"))]
        for name, some in sides.items()
    ]
    show_table(["claims", "passed by the jurors", "stopped by the screen alone"], rows)
