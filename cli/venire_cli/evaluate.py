"""`venire eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from venire_cli import flags
from venire_cli.terminal import say, show, show_json, show_table

if TYPE_CHECKING:
    from venire.evaluation.intervals import Estimate
    from venire.evaluation.results import Evaluation

TITLES = {
    "gold": "Answers that match the gold",
    "neutral": "Neutral criteria met",
    "favours_deliberation": "Criteria met that favour deliberation",
}
AGAINST = "Of chair, members, self-critique, without, and protocols' names [all, with one other protocol]."


def evaluate(
    file: Annotated[Path, Argument(metavar="FILE", help="A table with question, and gold or rubric.")],
    judge: Annotated[str | None, Option(metavar="ID", help="A seat that takes no part, and scores.")] = None,
    options: Annotated[str | None, Option(metavar="A,B,C", help="The possible answers; needs no judge.")] = None,
    against: Annotated[str | None, Option(metavar="ARM,ARM", help=AGAINST)] = None,
    protocol: Annotated[str | None, Option(metavar="NAME", help="How the council deliberates.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first so many questions.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Every answer and score.")] = None,
    seed: Annotated[int, Option(help="Fixes the labels and local seats' sampling.")] = 0,
    fresh: Annotated[bool, Option("--fresh", help="Reuse no deliberation of an earlier run.")] = False,
    seat: flags.Seats = None,
    chair: flags.Chair = None,
    budget: flags.Budget = None,
    config: flags.Config = None,
    fleet: flags.Fleet = None,
    precision: flags.Precision = None,
    json: flags.Json = False,
) -> None:
    """Measure a council's answers against one model's, and what they cost."""
    from dataclasses import asdict

    from venire import Council, evaluate

    loaded = flags.council(config, fleet)
    found = evaluate(
        file, council=Council(seat or (), chair, config=loaded, precision=precision),
        judge=loaded.seats([judge])[0].at(precision) if judge else None, options=flags.listed(options),
        against=flags.listed(against), protocol=protocol, limit=limit, seed=seed, fresh=fresh, output=output,
        budget=budget, notice=say,
    )  # fmt: skip
    show_json(asdict(found)) if json else _show(found)
    raise typer.Exit(1 if found.failed else 0)


def interval(value: "Estimate | None", sign: str = "") -> str:
    return f"{value.mean:{sign}.2f} ({value.low:{sign}.2f} to {value.high:{sign}.2f})" if value else "not measured"


def _show(found: "Evaluation") -> None:
    for label in found.labels:
        show(label)
    show(f"Questions: {found.questions:,}, under {found.protocol}. Rows with nothing to score: {found.skipped:,}.")
    for part, name in [*enumerate(found.members, 1), ("Chair", found.chair), ("Judge", found.judge)]:
        if name:
            show(f"{part if isinstance(part, str) else f'Member {part}'}: {name}")
    for measure in found.measures:
        show()
        show_table(
            [TITLES[measure], "rows", "score (95%)", "pairs", "the council's lead (95%)"], _scores(found, measure)
        )
    show()
    units = ("tokens", "seconds", "cost")
    costs = [
        [arm.name, f"{arm.answered:,}", *(f"{times:.1f}x" if (times := arm.multiples[unit]) else "" for unit in units)]
        for arm in found.arms
    ]
    show_table(["Against the chair alone", "answered", "tokens", "seconds", "money"], costs)
    show()
    for text in found.favouring_criteria[:10]:
        show(f"Favours deliberation: {text}")
    show(f"Deliberations reused from earlier runs: {found.reused:,}.")


def _scores(found: "Evaluation", measure: str) -> list[list[str]]:
    rows = []
    for arm in found.arms:
        name, score = arm.name + " (best)" * (found.best_member.get(measure) == arm.name), arm.scores[measure]
        lead = arm.lead.get(measure)
        paired = [f"{lead.count if lead else 0:,}", interval(lead, "+")] if arm.lead else ["", ""]
        rows.append([name, f"{score.count if score else 0:,}", interval(score), *paired])
    control = found.control.get(measure)
    floor = [["a reply that says nothing", f"{control.count:,}", interval(control), "", ""]] if control else []
    return rows + floor
