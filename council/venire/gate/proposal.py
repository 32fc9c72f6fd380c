"""What a gate is asked, as text."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from venire.errors import InputError, SetupError
from venire.resident import Caller, Errand

MOST_CHARACTERS = 200_000  # of each part
MOST_PROBES = 50
Probes = Mapping[str, Errand] | Iterable[Errand]
Given = Any | Callable[..., Any]  # a value, or a plain or async function that returns it
_JSON = json.JSONEncoder(ensure_ascii=False, default=str)


class Proposal(NamedTuple):
    claim: str = ""
    state: str = ""
    action: str = ""


class Probe(NamedTuple):
    run: Errand
    purpose: str


def proposal(claim: Any, state: Any, action: Any) -> Proposal:
    if not isinstance(claim, str) or not claim.strip():
        raise InputError("The claim must be a text that is not empty.")
    return Proposal(shown(claim, "The claim"), shown(state, "The state"), shown(action, "The action"))


def outline(claim: Any, action: Any) -> Proposal:
    """What the record says of a proposal that could not be made."""
    claim, action = (shown(part[:1000], "") if isinstance(part, str) else "" for part in (claim, action))
    return Proposal(claim, "", action)


def shown(value: Any, what: str) -> str:
    """A mapping has a line for each key, which small models read better than JSON."""
    if isinstance(value, Mapping):
        lines = (f"{_line(key, what)}: {_line(inner, what)}" for key, inner in value.items())
        text = _joined(lines, what, "\n")
    else:
        text = "" if value is None else _joined([value if isinstance(value, str) else _line(value, what)], what)
    return text.encode(errors="replace").decode().strip()


def _line(value: Any, what: str) -> str:
    """A text that has line breaks is escaped, so that it cannot pass for another key."""
    if not isinstance(value, Mapping | list | tuple) and len((value := _joined([str(value)], what)).splitlines()) <= 1:
        return str(value).strip()
    try:
        return _joined(_JSON.iterencode(value), what)
    except TypeError:  # a key that JSON cannot hold
        return repr(value)


def _joined(pieces: Iterable[str], what: str, between: str = "") -> str:
    """It stops at the limit, as a small value that holds its parts many times over can be vast as text."""
    kept, size = [], -len(between)
    for piece in pieces:
        if (size := size + len(between) + len(piece)) > MOST_CHARACTERS:
            raise InputError(f"{what} is too long: a gate takes up to {MOST_CHARACTERS:,} characters.")
        kept.append(piece)
    return between.join(kept)


def labelled(probe: str, result: str) -> str:
    """A bare figure could pass for that of another probe."""
    return result if probe in result.casefold().replace("_", " ") else f"{probe}: {result}"


def named(probes: Probes, beside: Mapping[str, Probe] | None = None) -> dict[str, Probe]:
    """A function is known by its name, and described by the first line of its docstring."""
    pairs = probes.items() if isinstance(probes, Mapping) else [(getattr(p, "__name__", ""), p) for p in probes]
    found = dict(beside or {})
    for name, run in pairs:
        words = " ".join(name.replace("_", " ").split()).casefold()
        if not callable(run) or words in ("", "<lambda>", "state", *found) or len(found) == MOST_PROBES:
            raise SetupError(
                f"A gate takes up to {MOST_PROBES} probes, each a function with a name of its own other than "
                f"'state'; {name!r} is not one."
            )
        purpose = inspect.getdoc(run) if inspect.isroutine(run) else None
        found[words] = Probe(run, (purpose or "").partition("\n")[0])
    return found


async def gathered(caller: Caller, *parts: Given) -> list[Any]:
    return [await caller(part) if callable(part) else part for part in parts]


def bound(parts: Iterable[Given], /, *args: Any, **kwargs: Any) -> list[Given]:
    """The functions among them are to be called with these arguments."""
    return [partial(part, *args, **kwargs) if callable(part) else part for part in parts]
