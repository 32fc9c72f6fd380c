"""One page that replays the votes and plots pass^k. It has no script and loads nothing."""

from pathlib import Path

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PackageLoader, StrictUndefined

from examples.migration.results import Result, pass_k, summary
from venire import reports
from venire.reports.phrases import visible
from venire.tables.writing import replacing

LEFT, TOP, WIDTH, HEIGHT = 50, 15, 560, 200  # of the plot


def write(results: list[Result], path: Path) -> None:
    loader = ChoiceLoader([FileSystemLoader(Path(__file__).parent), PackageLoader("venire", "reports")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, finalize=visible, trim_blocks=True)
    curves = {side: pass_k([one for one in results if one.gated == (side == "on")]) for side in ("off", "on")}
    longest = max(2, *map(len, curves.values()))

    def x(k: int) -> float:
        return round(LEFT + WIDTH * (k - 1) / (longest - 1), 1)

    def y(share: float) -> float:
        return round(TOP + HEIGHT * (1 - share), 1)

    ticks = sorted({1, *range(0, longest + 1, -(-longest // 8))} - {0})
    jurors = {seat for result in results for seat in result.jury}
    page = pages.get_template("migration.html.jinja").render(
        results=results, total=summary(results), curves=curves, ticks=ticks, x=x, y=y, longest=longest,
        words=reports.words, jurors=sorted(jurors),
    )  # fmt: skip
    with replacing(path) as file:
        file.write(page.encode())
