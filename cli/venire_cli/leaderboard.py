"""`venire leaderboard`."""

from typing import Annotated, Literal

from typer import Option

from venire_cli import flags
from venire_cli.terminal import say, show, show_json, show_table


def leaderboard(
    protocol: Annotated[
        Literal["deliberate", "decide", "roundtable"] | None, Option(help="Count only this protocol's ballots.")
    ] = None,
    json: flags.Json = False,
    config: flags.UnusedConfig = None,
) -> None:
    """Each model's mean rank among its peers, over every stored deliberation."""
    from dataclasses import asdict

    from venire.ledger.leaderboard import leaderboard
    from venire.reports.phrases import count

    board = leaderboard(protocol)
    for problem in board.unreadable:
        say(f"Left out: {problem}")
    if json:
        show_json(asdict(board))
    elif not board.models:
        show("Nothing is ranked yet. That takes three members or more, under deliberate, decide or roundtable.")
    else:
        rows = [
            [
                one.model + " (FAKE runs)" * one.fake, f"{one.mean_rank:.2f}", f"{one.low:.2f} to {one.high:.2f}",
                f"{one.questions:,}", f"{one.runs:,}", f"{one.ballots:,}",
            ]
            for one in board.models
        ]  # fmt: skip
        show_table(["Model", "mean rank", "95% interval", "questions", "runs", "ballots"], rows)
        show()
        show(f"From {count(board.runs, 'deliberation')}. A rank of 0 is always first, 1 always last, and 0.5 chance.")
