"""`venire bench`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from venire_cli import flags
from venire_cli.terminal import say, show, show_json, show_table

app = Typer(help="Measure speed on this machine.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def reads(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Take the text from this file [generated].")] = None,
    peer: Annotated[list[str] | None, Option(metavar="URL", help="An OpenAI-compatible server of the model.")] = None,
    seat: flags.Seats = None,
    config: flags.Config = None,
    precision: flags.Precision = None,
    repeats: Annotated[int, Option(min=1, max=100, help="Passes over each workload; the median counts.")] = 3,
    scale: Annotated[int, Option(min=1, max=1000, help="Multiplies the size of each workload.")] = 1,
    seed: Annotated[int, Option(help="Chooses the text.")] = 0,
    json: flags.Json = False,
) -> None:
    """Time four workloads on the tree engine, beside any peers and the machine's matrix floor."""
    from venire import CouncilConfig, InputError, blocking
    from venire_benchmarks.reads import Settings, measure

    council = CouncilConfig.load(config)
    seats = council.voters(seat or ())
    if seat and len(seat) > 1:
        raise InputError("The benchmark runs one seat at a time.")
    chosen = seats[0].model_copy(update={"precision": precision}) if precision else seats[0]
    result = blocking.wait(measure(Settings(chosen, peer or (), council.egress, file, str(seed), repeats, scale), say))
    if json:
        show_json(result)
    else:
        _show(result)


def _show(result: dict[str, Any]) -> None:
    show(f"{result['model']} in {result['precision']}, on {result['text']} text")
    rows = []
    for workload in result["workloads"]:
        rows.append(
            [f"{workload['name']} ({workload['distinct_tokens']:,} of {workload['tokens']:,} tokens)", *[""] * 6]
        )
        for index, (name, figures) in enumerate(workload["engines"].items()):
            latencies = [f"{seconds:.2f}" for seconds in figures["latency_seconds"].values()]
            ours = [_times(workload["ratio"]), f"{workload['floor_share']:.0%}"] if not index else ["", ""]
            rows.append([f"  {name}", f"{figures['reads_per_second']:.1f}", *latencies, *ours])
    rows.append(["geometric mean", *[""] * 4, _times(result["ratio"]), f"{result['floor_share']:.0%}"])
    show_table(["", "reads/s", "p50 s", "p95 s", "p99 s", "vs best peer", "of floor"], rows)
    for name, peak in result["peak_memory_bytes"].items():
        show(f"Peak memory of {name}: {f'{peak / 1e9:.1f} GB' if peak else 'not visible from here'}")


def _times(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else ""
