"""Reads a ledger's events and checks its chain. A trace written by Quorum has no chain, and is read as it is."""

import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from pydantic import ValidationError

from venire import home
from venire.errors import InputError
from venire.ledger.events import FORMAT, ID, PARTS, REFERENCE, STORED_TEXT, Event, digest, link
from venire.tables.text import check_size

MOST_CHARACTERS = 1 << 30  # of stored texts, once they are put together


class Record(NamedTuple):
    events: list[Event]
    chained: bool


def find(name: Path | str) -> Path:
    """A ledger by its path, its id, or the start or end of its id."""
    if Path(name := str(name)).exists() or not re.fullmatch(ID, name) or name.endswith(".jsonl"):
        return Path(name)
    folder = home.folder("ledgers")
    if (exact := folder / f"{name}.jsonl").exists():
        return exact
    found = [one for one in folder.glob(f"*{name}*.jsonl") if one.name.startswith(name) or one.stem.endswith(name)]
    if len(found) != 1:
        raise InputError(f"{name} is no file, and is the id of {len(found) or 'no'} deliberations in {folder}.")
    return found[0]


def read(path: Path) -> Record:
    lines = [(number, text) for number, text in enumerate(_content(path).splitlines(), 1) if text.strip()]
    chain = _Chain(path)
    for number, text in lines:
        try:
            line = orjson.loads(text)
        except orjson.JSONDecodeError:
            if number == lines[-1][0] and text.lstrip().startswith(b"{") and not chain.closed:
                break  # the file was cut inside this line
            raise chain.fault(number, "is not JSON") from None
        chain.add(number, line)
    if not chain.events:
        raise InputError(f"{path} is cut short before the end of its first event, or is not a ledger.")
    return Record(chain.events, bool(chain.hash))


def _content(path: Path) -> bytes:
    """As bytes, since a cut may fall inside a character. A loss of power can leave zeros after it."""
    if not path.is_file():
        raise InputError(f"{path} cannot be read: there is no such file.")
    try:
        return check_size(path).read_bytes().removeprefix(BOM_UTF8).rstrip(b"\0")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


class _Chain:
    def __init__(self, path: Path) -> None:
        self.events: list[Event] = []
        self.hash, self._path, self._characters = "", path, 0
        self._texts: dict[str, str] = {}

    @property
    def closed(self) -> bool:
        return bool(self.events) and self.events[-1].event_type == "session_closed"

    def fault(self, number: int, problem: str) -> InputError:
        state = "was altered or damaged" if self.events or self.hash else "is not a ledger, or was altered or cut"
        advice = f"; restore it from a copy, or replay its first {number - 1} lines" if self.events else ""
        return InputError(f"{self._path} {state}: line {number} {problem}{advice}.")

    def add(self, number: int, line: Any) -> None:
        try:
            event = Event.model_validate(line)
        except ValidationError:
            raise self.fault(number, "is not an event") from None
        if self.events and event.session_id != self.events[0].session_id:
            raise InputError(f"{self._path} holds a second deliberation from line {number}; a ledger holds one.")
        if self.hash or "hash" in line or "version" in line or event.event_type in ("call_made", STORED_TEXT):
            self._check(number, line)
        try:
            if event.event_type == STORED_TEXT:
                self._store(event.payload)
                return
            event.payload = self._whole(event.payload)
        except (LookupError, TypeError, RecursionError):
            raise self.fault(number, "does not match the texts that are stored") from None
        if (event.event_type == "task_posed") == bool(self.events) or (self.closed and self.hash):
            raise self.fault(number, "is out of place")
        self.events.append(event)

    def _check(self, number: int, line: dict[str, Any]) -> None:
        if not self.hash and isinstance(line.get("version"), int) and line["version"] > FORMAT:
            raise InputError(f"{self._path} was written by a newer Venire, or altered; upgrade to read it.")
        if line.get("hash") != link(self.hash, line) or (self.events and not self.hash):
            raise self.fault(number, "does not match its hash, so it was changed or a line before it was taken out")
        self.hash = line["hash"]

    def _store(self, payload: dict[str, Any]) -> None:
        parts = self._whole(payload[PARTS])
        self._characters += sum(map(len, parts))
        if self._characters > MOST_CHARACTERS:
            raise InputError(f"{self._path} holds more than the limit of {MOST_CHARACTERS:,} characters of text.")
        text = "".join(parts)
        self._texts[digest(text)] = text

    def _whole(self, value: Any) -> Any:
        if isinstance(value, dict):
            stored = list(value) == [REFERENCE]
            return self._texts[value[REFERENCE]] if stored else {k: self._whole(v) for k, v in value.items()}
        return [self._whole(inner) for inner in value] if isinstance(value, list) else value
