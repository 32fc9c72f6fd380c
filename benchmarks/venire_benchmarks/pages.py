"""A sweep's result as JSON, and as one page with its plot."""

import io
import json
from base64 import b64encode
from html import escape
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from venire.errors import InputError
from venire.tables.writing import replacing

HEADER = ["callers", "verdicts/s", "p50 s", "p95 s", "p99 s", "answered", "refused", "failed"]
STYLE = (
    "body{font:16px system-ui;max-width:48rem;margin:2rem auto;padding:0 1rem}img{max-width:100%}"
    "td,th{padding:.2rem .6rem;text-align:right}"
)


def check_destination(path: Path) -> None:
    if path.suffix != ".json" or not path.parent.is_dir():
        raise InputError(f"The output {path} must end in .json, in a folder that exists.")


def rows(result: dict[str, Any]) -> list[list[str]]:
    return [
        [
            str(level["callers"]), f"{level['verdicts_per_second']:.1f}",
            *("" if value is None else f"{value:.2f}" for value in level["latency_seconds"].values()),
            *(f"{level[name]:,}" for name in HEADER[-3:]),
        ]
        for level in result["levels"]
    ]  # fmt: skip


def write(result: dict[str, Any], path: Path) -> Path:
    """Returns the page's path."""
    table = "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows(result))
    page = (
        '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Venire under load</title><style>{STYLE}</style><h1>Venire under load</h1>"
        f"<p>Single votes on {escape(result['text'])} text, at {escape(result['url'])}. "
        "Latency is that of answered votes."
        f'<p><img alt="Latency against throughput" src="data:image/svg+xml;base64,{_plot(result)}">'
        f"<table><tr><th>{'<th>'.join(HEADER)}{table}</table>"
    )
    for destination, text in ((path, json.dumps(result, indent=2)), (path.with_suffix(".html"), page)):
        with replacing(destination) as file:
            file.write(f"{text}\n".encode())
    return path.with_suffix(".html")


def _plot(result: dict[str, Any]) -> str:
    levels, figure, image = [level for level in result["levels"] if level["answered"]], Figure((7, 4.2)), io.BytesIO()
    axes, rates = figure.subplots(), [level["verdicts_per_second"] for level in levels]
    for name in ("p50", "p95", "p99"):
        axes.plot(rates, [level["latency_seconds"][name] for level in levels], marker="o", label=name)
    for rate, level in zip(rates, levels, strict=True):
        axes.annotate(
            str(level["callers"]), (rate, level["latency_seconds"]["p50"]), (6, -10), textcoords="offset points"
        )
    axes.set(xlabel="verdicts a second (labelled by callers at once)", ylabel="seconds to a verdict", xlim=0, ylim=0)
    axes.legend()
    figure.savefig(image, format="svg", bbox_inches="tight")
    return b64encode(image.getvalue()).decode()
