"""`venire bench`."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from venire_cli import bench_features, bench_gate, bench_juries, flags
from venire_cli.terminal import say, show, show_json, show_table

app = Typer(help="Measure speed on this machine.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(bench_features.app)
app.add_typer(bench_juries.app)
app.add_typer(bench_gate.app)

Peers = Annotated[list[str] | None, Option(metavar="URL", help="An OpenAI-compatible server of the model.")]
Repeats = Annotated[int, Option(min=1, max=100, help="Passes over each workload; the median counts.")]
Scale = Annotated[int, Option(min=1, max=1000, help="Multiplies the size of each workload.")]
Seed = Annotated[int, Option(help="Chooses the text.")]
Text = Annotated[Path | None, Argument(metavar="[FILE]", help="Take the text from this file [generated].")]
Url = Annotated[str, Option("--url", metavar="URL", help="A running gateway.")]
Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page goes beside it.")]
NEARBY = "http://127.0.0.1:8000"


def _command(name: str, about: str, source: str, shown: Callable[[dict[str, Any]], None]) -> None:
    """Adds the benchmark in the module of this name."""

    @app.command(name, help=about)
    def run(
        file: Annotated[
            Path | None, Argument(metavar="[FILE]", help=f"Take the {source} from this file [generated].")
        ] = None,
        output: Annotated[
            Path | None, Option("--output", "-o", metavar="FILE", help="A .json. A page goes beside it.")
        ] = None,
        peer: Peers = None,
        seat: flags.Seats = None,
        config: flags.Config = None,
        precision: flags.Precision = None,
        repeats: Repeats = 3,
        scale: Scale = 1,
        seed: Seed = 0,
        json: flags.Json = False,
    ) -> None:
        from venire import CouncilConfig, InputError, blocking
        from venire_benchmarks import pages
        from venire_benchmarks.contest import Settings

        if output:
            pages.check_destination(output)
        council = CouncilConfig.load(config)
        if seat and len(seat) > 1:
            raise InputError("The benchmark runs one seat at a time.")
        chosen = council.voters(seat or ())[0].at(precision)
        settings = Settings(chosen, peer or (), council.egress, file, str(seed), repeats, scale)
        result = blocking.wait(import_module(f"venire_benchmarks.{name}").measure(settings, say))
        if output:
            say(f"Wrote {output} and {pages.write(result, output)}")
        if json:
            show_json(result)
            return
        show(f"{result['model']} in {result['precision']}, on {result['text']} text")
        shown(result)
        for engine, peak in result["peak_memory_bytes"].items():
            show(f"Peak memory of {engine}: {f'{peak / 1e9:.1f} GB' if peak else 'not visible from here'}")


def _show_reads(result: dict[str, Any]) -> None:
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


def _show_sheets(result: dict[str, Any]) -> None:
    rows = []
    for load in result["loads"]:
        rows.append([f"{load['at_once']} at once", *[""] * 4])
        for index, (name, figures) in enumerate(load["engines"].items()):
            rates = [f"{figures[f'{unit}_per_second']:.0f}" for unit in ("characters", "tokens")]
            rows.append([f"  {name}", *rates, f"{figures['valid_share']:.0%}", "" if index else _times(load["ratio"])])
    show_table(["", "content characters/s", "tokens/s", "valid", "vs best peer"], rows)


def _times(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else ""


_command("reads", "Time four workloads of votes, beside any peers and the matrix floor.", "text", _show_reads)
_command("sheets", "Time answer sheets under their grammar, alone and 16 at once.", "questions", _show_sheets)


@app.command()
def serve(
    file: Text = None,
    url: Url = NEARBY,
    output: Output = Path("serve.json"),
    load: Annotated[list[int] | None, Option(min=1, max=1000, help="Callers at once [1, 2, 4 ... 64].")] = None,
    seconds: Annotated[float, Option(min=0, help="At each load.")] = 15,
    config: flags.Config = None,
    json: flags.Json = False,
) -> None:
    """Sweep the load on a fleet, and plot its throughput against its latency."""
    _load("serve", file, url, output, config, json, load or [2**power for power in range(7)], seconds)


@app.command()
def soak(
    file: Text = None,
    url: Url = NEARBY,
    output: Output = Path("soak.json"),
    minutes: Annotated[float, Option(min=0.01, max=1440, help="How long.")] = 20,
    pause: Annotated[float, Option(min=0, max=60, help="Seconds that a caller rests; more for a slow fleet.")] = 1,
    config: flags.Config = None,
    json: flags.Json = False,
) -> None:
    """Keep a fleet on this machine at every kind of work, and plot its memory."""
    _load("soak", file, url, output, config, json, minutes, pause)


def _load(name: str, file: Path | None, url: str, output: Path, config: Path | None, json: bool, *amount: Any) -> None:
    """Runs the benchmark in the module of this name on a gateway."""
    from venire import CouncilConfig, blocking
    from venire_benchmarks import pages
    from venire_benchmarks.callers import Callers

    pages.check_destination(output)
    callers = Callers(url, CouncilConfig.load(config).egress, file)
    result = blocking.wait(import_module(f"venire_benchmarks.{name}").measure(callers, *amount, say))
    page = pages.write(result, output)
    if json:
        show_json({**result, "output": str(output), "page": str(page)})
        return
    for header, rows in pages.tables(result):
        show_table(header, rows)
    show(f"{output}, {page}")


@app.command()
def compare(
    before: Annotated[Path, Argument(metavar="BEFORE", help="A benchmark's result file.")],
    after: Annotated[Path, Argument(metavar="AFTER", help="Another of the same benchmark.")],
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="An .html page with plots.")] = None,
    config: flags.UnusedConfig = None,
    json: flags.Json = False,
) -> None:
    """Set two results side by side."""
    from venire_benchmarks import pages, results

    old, new = results.Figures.read(before), results.Figures.read(after)
    changes, differences = results.compare(old, new), results.differences(old, new)
    if output:
        pages.check_destination(output, ".html")
        pages.write_comparison(old, new, output)
    if json:
        show_json({"unit": new.unit, "changes": [change._asdict() for change in changes], "differences": differences})
        return
    show_table([new.unit, *pages.CHANGE_HEADER[1:]], pages.change_rows(changes))
    for difference in differences:
        show(f"They differ in {difference}")
