"""`venire label`."""

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from venire_cli import flags, verdicts
from venire_cli.terminal import say, show, show_json

if TYPE_CHECKING:
    from venire import Labelling

SKIP, UNDO, QUIT = "s", "u", "q"
KEYS = "123456789abcdefghijklmnoprtvwxyz"


def label(
    votes: verdicts.Votes,
    count: Annotated[int, Option("--count", "-n", min=1, max=5000, help="Items in the sample.")] = 300,
    source: verdicts.Input = None,
    config: flags.UnusedConfig = None,
    json: flags.Json = False,
) -> None:
    """Label a random sample of stored votes, with one key for each."""
    from venire import Labelling

    labelling = Labelling(votes, count, source)
    _ask(labelling, _keys(labelling.form.options))
    skipped, left = sum(label.gold is None for label in labelling.labels), len(labelling.tasks) - labelling.done
    done = len(labelling.labels) - skipped
    if json:
        show_json({"labelled": done, "skipped": skipped, "left": left, "labels": str(labelling.path)})
    else:
        show(f"{done:,} labelled, {skipped:,} skipped, {left:,} left: {labelling.path}")


def _keys(options: Sequence[str]) -> dict[str, str]:
    """First characters where they tell the options apart. Past the keys that there are, a number is typed."""
    for keys in ([option[0].lower() for option in options], list(KEYS[: len(options)])):
        if len(set(keys) & set(f"0{KEYS}")) == len(options):
            return dict(zip(keys, options, strict=True))
    return {str(number): option for number, option in enumerate(options, 1)}


def _ask(labelling: "Labelling", keys: dict[str, str]) -> None:
    legend = "  ".join(f"[{key}] {name}" for key, name in (keys | {SKIP: "skip", UNDO: "undo", QUIT: "quit"}).items())
    pressed = _pressed(by_line=len(keys) > len(KEYS))
    say("Each label is saved at once. A certificate counts a skipped item as an error.")
    while task := labelling.next():
        say("")
        say(f"--- {labelling.done + 1:,} of {len(labelling.tasks):,} (id {task.key[0]}) ---")
        for column, text in task.evidence.items():
            say(f"{column}:")
            for line in text.split("\n"):
                say(f"  | {line.expandtabs()}")
        say(task.question)
        say(legend)
        while (key := next(pressed, QUIT)) not in (*keys, SKIP, UNDO, QUIT):
            if not sys.stdin.isatty():  # the keys that follow would go to the wrong items
                raise typer.BadParameter(f"{key[:20]!a} is not one of the keys {legend}.")
        if key == QUIT:
            return
        labelling.undo() if key == UNDO else labelling.give(keys.get(key))


def _pressed(by_line: bool) -> Iterator[str]:
    """It ends with its input, and at Ctrl-C or Ctrl-D."""
    try:
        while sys.stdin.isatty() and not by_line:
            yield typer.getchar().lower()
        for line in sys.stdin:
            yield from line.lower().split() if by_line else "".join(line.lower().split())
    except (KeyboardInterrupt, EOFError):
        return
