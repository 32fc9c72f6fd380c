"""A result's plots, as data URLs."""

from typing import Any

from matplotlib.figure import Figure

from venire.reports.drawing import data_url

LONGEST_LABEL = 48


def bars(groups: dict[str, dict[str, float]], unit: str) -> str:
    """A panel for each kind of work, as their rates lie far apart."""
    heights = [len(rates) + 1.5 for rates in groups.values()]
    figure = Figure((7.5, 0.28 * sum(heights) + 0.5), layout="constrained")
    panels = figure.subplots(len(groups), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (work, rates) in zip(panels, groups.items(), strict=True):
        axes.bar_label(axes.barh(range(len(rates)), list(rates.values()), color="#28558f"), fmt=number, padding=3)
        axes.set_yticks(range(len(rates)), [who[-LONGEST_LABEL:] for who in rates], parse_math=False)
        axes.set_title(work[: 2 * LONGEST_LABEL], loc="left", fontsize=10, parse_math=False)
        axes.set(xticks=[], ylim=(len(rates) - 0.5, -0.5), xmargin=0.12)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel(unit, fontsize=10)
    return data_url(figure)


def over_floor(result: dict[str, Any]) -> str:
    tasks = result["tasks"]
    figure = Figure((7.5, 0.25 * len(tasks) + 1.2), layout="constrained")
    axes = figure.subplots()
    for way, marker in zip({way: None for task in tasks for way in task["seconds"]}, "osD^x", strict=False):
        times = [task["seconds"].get(way, float("nan")) / task["floor_seconds"] for task in tasks]
        axes.plot(times, range(len(tasks)), marker, label=way, alpha=0.7)
    axes.set_yticks(range(len(tasks)), [f"{task['feature']}, x{task['size']}" for task in tasks])
    axes.set(xscale="log", xlabel="times the floor", ylim=(len(tasks) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=5)
    return data_url(figure)


def latency(result: dict[str, Any]) -> str:
    levels, figure = [level for level in result["levels"] if level["answered"]], Figure((7.5, 4), layout="constrained")
    axes, rates = figure.subplots(), [level["verdicts_per_second"] for level in levels]
    for name in ("p50", "p95", "p99"):
        axes.plot(rates, [level["latency_seconds"][name] for level in levels], marker="o", label=name)
    for rate, level in zip(rates, levels, strict=True):
        place = (rate, level["latency_seconds"]["p50"])
        axes.annotate(str(level["callers"]), place, (6, -10), textcoords="offset points")
    axes.set(xlabel="verdicts a second (labelled by callers at once)", ylabel="seconds to a verdict", xlim=0, ylim=0)
    axes.legend()
    return data_url(figure)


def memory(result: dict[str, Any]) -> str:
    """A panel for each process, as their sizes lie far apart."""
    samples, names = result["samples"], result["processes"]
    figure = Figure((7.5, 1.4 * len(names) + 0.5), layout="constrained")
    for axes, name in zip(figure.subplots(len(names), squeeze=False, sharex=True)[:, 0], names, strict=True):
        sizes = [sample["bytes"].get(name, 0) / 1e6 for sample in samples]
        axes.plot([sample["minutes"] for sample in samples], sizes, color="#28558f")
        axes.set_title(name, loc="left", fontsize=10, parse_math=False)
        axes.set(ylabel="MB", ylim=(0, 1.1 * max(sizes)))
    figure.supxlabel("minutes", fontsize=10)
    return data_url(figure)


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
