"""The entry point."""

import atexit
import gc
import os
import sys
from contextlib import suppress

import typer

from venire_cli import (
    ask,
    bench,
    calibrate,
    check,
    evaluate,
    label,
    leaderboard,
    mcp,
    probe,
    pull,
    purge,
    recount,
    replay,
    review,
    serve,
    vote,
)
from venire_cli.terminal import say

INTERRUPTED = 130  # as Typer reports Ctrl-C

app = typer.Typer(
    help="Juries of open-weight models that vote on your data and deliberate on your questions, on your own hardware.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    vote.vote, label.label, calibrate.calibrate, recount.recount,
    ask.ask, review.review, replay.replay, replay.report, leaderboard.leaderboard, purge.purge,
    serve.serve, serve.plan, serve.node, mcp.mcp, pull.pull, check.check, probe.probe,
):  # fmt: skip
    app.command()(command)
app.command("eval")(evaluate.evaluate)
app.add_typer(bench.app, name="bench")


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # torch and transformers make millions of lasting objects; searching or freeing them costs seconds.
    gc.set_threshold(50_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status: list[int] = []
    atexit.register(_leave, status)  # registered first, so it runs last
    status.append(_run())
    if status == [INTERRUPTED]:
        say("Interrupted. A job over a file, or a download, goes on when the same command is run again.")
        _leave(status)  # without waiting for a download's threads
    sys.exit(status[0])


def _leave(status: list[int]) -> None:
    if status:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(status[0])


def _run() -> int:
    try:
        status = int(app(standalone_mode=False) or 0)
        with suppress(BrokenPipeError):
            sys.stdout.flush()
        return status
    except typer.TyperException as error:
        print(error.format_message(), file=sys.stderr)
    except MemoryError:
        say("The memory ran out; free some, or use smaller models or a smaller input.")
    except OSError as error:
        place = error.filename or "Reading or writing failed"
        say(f"{place}: {error.strerror or error}; put that right, and try again.")
    except Exception as error:
        from venire import VenireError

        if not isinstance(error, VenireError):
            raise
        say(str(error))
    return 2
