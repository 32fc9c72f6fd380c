"""The entry point."""

import atexit
import gc
import os
import sys

import typer

from venire_cli import bench, pull, vote
from venire_cli.terminal import say

app = typer.Typer(
    help="Juries of open-weight models that vote on your data, on your own hardware.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(vote.vote)
app.command()(pull.pull)
app.add_typer(bench.app, name="bench")


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # torch and transformers make millions of lasting objects; searching them for cycles costs seconds.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        sys.exit(app(standalone_mode=False))
    except typer.TyperException as error:
        print(error.format_message(), file=sys.stderr)
    except Exception as error:
        from venire import VenireError

        if not isinstance(error, VenireError):
            raise
        say(str(error))
    sys.exit(2)
