"""The report's plots, as data URLs. Seats are shown by number, so no text of a user's reaches a drawing."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from venire.calibration.calibration import Findings
from venire.calibration.cascade import Certificate
from venire.reports.drawing import data_url

BLUE, GREY, RED = "#28558f", "#b4b8bf", "#b03a28"


def seats(found: Findings) -> str:
    axes = _by_seat(found, "seat, in the order of asking", "accuracy")
    for earns, colour, label in ((True, BLUE, "earns its place"), (False, GREY, "does not")):
        chosen = {at: seat.accuracy or 0 for at, seat in enumerate(found.seats, 1) if seat.earns_place == earns}
        if chosen:
            axes.bar(list(chosen), list(chosen.values()), color=colour, label=label)
    axes.axhline(found.jury_accuracy, color=RED, label="calibrated jury")
    axes.axhline(found.majority_accuracy, color="black", linestyle=":", label="counting heads")
    return _drawn(axes)


def error_against_coverage(found: Findings, certificate: Certificate | None) -> str:
    axes = _axes()
    axes.plot(
        [point[0] for point in found.curve], [point[1] for point in found.curve], ".-", color=BLUE, label="surest first"
    )
    if found.accuracy is not None and (not certificate or certificate.holds):
        axes.plot(found.coverage, 1 - found.accuracy, "o", color=RED, label="this calibration", clip_on=False)
    if certificate and not certificate.option:
        axes.axhline(certificate.risk, color=RED, linestyle="--", label="risk")
    axes.set(xlabel="rows decided", ylabel="wrong among the decided", xlim=(0, 1.02), ylim=(0, None))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return _drawn(axes)


def use(found: Findings) -> str:
    axes = _by_seat(found, "seat", "rows that it is asked")
    axes.bar(range(1, len(found.seats) + 1), [seat.asked for seat in found.seats], color=BLUE)
    return _drawn(axes)


def _by_seat(found: Findings, across: str, up: str) -> Axes:
    axes = _axes()
    axes.set(xlabel=across, ylabel=up, ylim=(0, 1.02), xlim=(0.4, len(found.seats) + 0.6))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return axes


def _axes() -> Axes:
    axes = Figure((7.5, 2.9)).add_axes((0.1, 0.16, 0.88, 0.71))  # to work out a layout takes a second drawing
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _drawn(axes: Axes) -> str:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    assert isinstance(axes.figure, Figure)
    return data_url(axes.figure)
