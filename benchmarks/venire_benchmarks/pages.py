"""A result as JSON and as one page with its plot, and a page that compares two."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader

from venire.errors import InputError
from venire.tables.writing import replacing
from venire_benchmarks import plots, results
from venire_benchmarks.plots import number
from venire_benchmarks.results import Change, Figures, Result

COUNT_HEADER = ["p50 s", "p95 s", "p99 s", "answered", "refused", "failed"]
CHANGE_HEADER = ["", "before", "after", "ratio"]
SIGNATURE = "venire bench"
Table = tuple[list[str], list[list[str]]]


def check_destination(path: Path, suffix: str = ".json") -> None:
    """The page beside a result is not the user's choice, so it replaces only an earlier one."""
    if path.suffix != suffix or not path.parent.is_dir():
        raise InputError(f"The output {path} must end in {suffix}, in a folder that exists.")
    if (page := path.with_suffix(".html")) != path and page.is_file() and SIGNATURE.encode() not in page.read_bytes():
        raise InputError(
            f"{page} would be replaced along with {path}, and is no benchmark's page; choose another name."
        )


def tables(result: Result) -> list[Table]:
    figures = Figures.of(result)
    if figures.kind == "serve":
        levels = [[str(one["callers"]), number(one["verdicts_per_second"]), *_counts(one)] for one in result["levels"]]
        return [(["callers", "verdicts/s", *COUNT_HEADER], levels)]
    if figures.kind == "soak":
        sizes = {name: [*one["quarters_bytes"], one["peak_bytes"]] for name, one in result["processes"].items()}
        held = [[name, *(number(size / 1e6) for size in row)] for name, row in sizes.items()]
        kinds = [[name, *_counts(one)] for name, one in result["kinds"].items()]
        return [(["MB, by quarter", "1st", "2nd", "3rd", "4th", "peak"], held), (["", *COUNT_HEADER], kinds)]
    if figures.kind == "features":
        return [_features(result["tasks"])]
    return [(["", figures.unit], [[f"{work}: {who}", number(rate)] for (work, who), rate in figures.rates.items()])]


def _features(tasks: list[Result]) -> Table:
    ways, rows = list({way: None for task in tasks for way in task["seconds"]}), []
    for task in tasks:
        seconds = task["floor_seconds"], *map(task["seconds"].get, ways)
        peak = number(task["peak_bytes"] / 1e6) if "peak_bytes" in task else ""
        rows.append(
            [
                f"{task['feature']}, x{task['size']}",
                f"{task['rows']:,}",
                *map(number, seconds),
                peak,
                str(sum(task["failed"].values()) or ""),
            ]
        )
    return ["seconds", "rows", "floor", *ways, "CLI's MB", "failed"], rows


def _counts(count: Result) -> list[str]:
    return [*map(number, count["latency_seconds"].values()), *(f"{count[name]:,}" for name in COUNT_HEADER[-3:])]


def change_rows(changes: list[Change]) -> list[list[str]]:
    return [[f"{work}: {who}", *map(number, numbers)] for work, who, *numbers in changes]


def write(result: Result, path: Path) -> Path:
    """Returns the page's path."""
    _save(path, json.dumps(result, indent=2))
    figures = Figures.of(result)
    notes = [f"{name}: {value}" for name, value in figures.settings.items()]
    draw = {"serve": plots.latency, "soak": plots.memory, "features": plots.over_floor}.get(figures.kind)
    return _page(
        path.with_suffix(".html"), title=f"Venire's speed: {figures.kind}", notes=notes,
        plot=draw(result) if draw else _bars(figures.rates.items(), figures.unit), tables=tables(result),
    )  # fmt: skip


def write_comparison(before: Figures, after: Figures, path: Path) -> Path:
    changes = results.compare(before, after)
    rates = [((one.work, f"{one.who}, {when}"), getattr(one, when)) for one in changes for when in ("before", "after")]
    return _page(
        path, title=f"Two results of {after.kind}, in {after.unit}", notes=results.differences(before, after),
        plot=_bars(rates, after.unit), tables=[(CHANGE_HEADER, change_rows(changes))],
    )  # fmt: skip


def _bars(rates: Iterable[tuple[tuple[str, str], float | None]], unit: str) -> str | None:
    groups: dict[str, dict[str, float]] = {}
    for (work, who), rate in rates:
        if rate is not None:
            groups.setdefault(work, {})[who] = rate
    return plots.bars(groups, unit) if groups else None


def _page(path: Path, **parts: Any) -> Path:
    loader = ChoiceLoader([PackageLoader("venire_benchmarks", "."), PackageLoader("venire", "reports")])
    template = Environment(loader=loader, autoescape=True).get_template("page.html.jinja")
    _save(path, template.render(signature=SIGNATURE, **parts))
    return path


def _save(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(f"{text}\n".encode())
