"""A calibration in words, and as one page. Both are made from the calibration alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from venire.budget import dollars
from venire.calibration.calibration import Bill, Calibration, Findings, Lesson
from venire.errors import InputError
from venire.jury.tally import Line
from venire.tables.reading import read_json
from venire.tables.writing import check_destination, replacing

SEAT_HEADER = ["Seat", "accuracy", "asked", "pull", "earns its place"]


def endpoints(record: Sequence[Line]) -> list[str]:
    """Who was sent anything, the outside ones first."""
    places: dict[tuple[bool, str], list[str]] = {}
    for line in record:
        bill = ", no price" if line["cost"] is None else f", {dollars(line['cost'])}" if line["cost"] else ""
        places.setdefault((line["outside"], line["endpoint"]), []).append(
            f"{line['seat']} ({line['rows']:,} rows{bill})"
        )
    lines = [
        f"Sent {'OUTSIDE, ' * outside}to {place}: {', '.join(seats)}" for (outside, place), seats in places.items()
    ]
    return lines if any(outside for outside, _ in places) else [*lines, "Nothing was sent outside."]


def opening(calibration: Calibration) -> list[str]:
    if calibration.binding is None or not calibration.egress:
        lines = ["Nothing records who was sent the rows for these votes."]
    else:
        lines = [f"For the votes: {line}" for line in endpoints(calibration.egress)]
    if not calibration.collected:
        return [*lines, "To calibrate: nothing was sent."]
    return lines + [f"To calibrate: {line}" for line in endpoints(calibration.collected)]


def warnings(calibration: Calibration) -> list[str]:
    return ["FAKE: a fake seat voted, so this calibration means nothing."] * calibration.fake + calibration.notes


def claim(lesson: Lesson) -> str:
    certificate = lesson.cascade.certificate
    return certificate.sentence() if certificate else "No risk was asked for, so it abstains only on ties."


def figures(lesson: Lesson, found: Findings) -> list[tuple[str, str]]:
    decided = f"{found.coverage:.1%}, of which {found.accuracy or 0:.1%} are right"
    return [
        *([("Rows decided", decided)] if lesson.cascade.steps else []),
        ("The jury on every row", f"{found.jury_accuracy:.1%}"),
        ("Its best seat", f"{found.best_seat_accuracy:.1%}, by {found.best_seat}"),
        ("Counting heads", f"{found.majority_accuracy:.1%}"),
        ("Effective votes", f"{found.effective_votes:.1f}"),
        ("Cost of a verdict", bill(found.cost)),
        ("Cost of asking every seat", bill(found.all_seats_cost)),
    ]


def bill(cost: Bill) -> str:
    seconds = "" if cost.seconds is None else f", {1000 * cost.seconds:,.1f} ms"
    usd = ", price unknown" if cost.usd is None else f", {dollars(cost.usd)}" if cost.usd else ""
    return f"{cost.votes:.2f} votes{seconds}{usd}"


def seat_rows(found: Findings) -> list[list[str]]:
    return [
        [
            f"{number} {seat.name}", "" if seat.accuracy is None else f"{seat.accuracy:.1%}", f"{seat.asked:.0%}",
            f"{seat.pull:.2f}", "yes" if seat.earns_place else "no",
        ]
        for number, seat in enumerate(found.seats, 1)
    ]  # fmt: skip


def summary(calibration: Calibration) -> dict[str, Any]:
    """What `--json` prints."""
    questions = [
        {
            "question": lesson.question, "labels": lesson.labels, "claim": claim(lesson),
            "certificate": lesson.cascade.certificate and lesson.cascade.certificate.model_dump(),
            "order": [step.seats for step in lesson.cascade.steps],
            **(lesson.findings.model_dump(exclude={"curve"}) if lesson.findings else {}),
        }
        for lesson in calibration.lessons
    ]  # fmt: skip
    certificates = [lesson.cascade.certificate for lesson in calibration.lessons]
    return {
        **calibration.model_dump(include={"egress", "collected", "reads", "cost", "notes", "fake"}),
        "labels": sum(lesson.labels for lesson in calibration.lessons),
        "certified": calibration.certified,
        "labels_needed": max((one.labels_needed or 0 for one in certificates if one), default=0) or None,
        "questions": questions,
    }


def render(calibration: Calibration) -> str:
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    from venire.calibration import plots, report
    from venire.reports.phrases import visible

    loader = ChoiceLoader([PackageLoader("venire", "calibration"), PackageLoader("venire", "reports")])
    pages = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, autoescape=True, finalize=visible)
    return pages.get_template("report.html.jinja").render(calibration=calibration, say=report, plots=plots)


def check_output(path: Path, votes: Path) -> None:
    """Beside votes lie their input, manifest and labels, any of which may end in .json too."""
    if path.suffix.lower() != ".json":
        raise InputError(f"The calibration {path} must end in .json.")
    check_destination(path, votes)
    if path.exists() and path.stat().st_size:
        found = read_json(path, "; it would be replaced, so choose another name")
        if not isinstance(found, dict) or found.get("format") != "venire.calibration":
            raise InputError(f"{path} exists and is no calibration; choose another name.")


def write(calibration: Calibration, path: Path) -> Path:
    """Saves the calibration, and returns the path of the page beside it."""
    calibration.save(path)
    with replacing(page := path.with_suffix(".report.html")) as file:
        file.write(render(calibration).encode(errors="replace"))
    return page
