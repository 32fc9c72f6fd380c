"""`venire recount`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from venire_cli import flags, verdicts


def recount(
    votes: verdicts.Votes,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help=".jsonl, .json, .csv or .tsv.")],
    calibration: verdicts.Calibration = None,
    config: flags.UnusedConfig = None,
    json: flags.Json = False,
) -> None:
    """Tally stored votes again, with no model."""
    import venire

    verdicts.finish(venire.recount(votes, output, calibration), json, recounted=True)
