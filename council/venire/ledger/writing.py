"""Appends a deliberation's events to its file as they happen."""

import os
import secrets
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import orjson

from venire import home, storage
from venire.ledger.events import CALLS, FORMAT, PARTS, READS, REFERENCE, STORED_TEXT, Event, digest, link

LONG = 1000  # characters; a text of this length is stored once
MOST_QUOTED = 200  # stored texts that are looked for inside a new one

Watcher = Callable[[Event], None]


class Ledger:
    def __init__(self, watch: Watcher | None = None) -> None:
        self.id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"
        self.path = home.folder("ledgers") / f"{self.id}.jsonl"
        self.events: list[Event] = []
        self._watch, self._hash, self._size = watch, "", 0
        self._let_go: Callable[[], object] | None = None
        self._stored: dict[str, str] = {}
        self._quoted = deque[str](maxlen=MOST_QUOTED)

    def add(self, kind: str, round: int, actor: str, payload: dict[str, Any], **bill: Any) -> None:
        event = Event(
            ts=time.time(), session_id=self.id, round=round, actor=actor, event_type=kind, payload=payload, **bill
        )
        brief = len(orjson.dumps(payload)) < LONG  # as most are, and a gate's caller waits for each
        self._append(event if brief else event.model_copy(update={"payload": self._short(payload, event)}))
        self.events.append(event)
        if self._watch:
            self._watch(event)

    def _short(self, value: Any, event: Event) -> Any:
        if isinstance(value, dict):
            return {key: self._short(inner, event) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self._short(inner, event) for inner in value]
        if not isinstance(value, str) or len(value) < LONG:
            return value
        if value not in self._stored:
            self._store(value, event)
        return {REFERENCE: self._stored[value]}

    def _store(self, text: str, event: Event) -> None:
        """Every prompt holds the documents, so a text is cut round those that are stored, other than calls' own."""
        parts: list[Any] = [text]
        for known in sorted(self._quoted, key=len, reverse=True):
            parts = [piece for part in parts for piece in self._cut(part, known)]
        payload = {"sha256": (sha256 := digest(text)), PARTS: parts}
        unbilled = {"actor": "system", "tokens_in": 0, "tokens_out": 0, "cost_est": 0.0}
        self._append(event.model_copy(update={**unbilled, "event_type": STORED_TEXT, "payload": payload}))
        self._stored[text] = sha256
        if event.event_type not in CALLS + READS:
            self._quoted.append(text)

    def _cut(self, part: Any, known: str) -> Iterator[Any]:
        first, *rest = part.split(known) if isinstance(part, str) else [part]
        return filter(None, [first, *(one for piece in rest for one in ({REFERENCE: self._stored[known]}, piece))])

    def _append(self, event: Event) -> None:
        line = {"version": FORMAT, **vars(event)}
        line["hash"] = link(self._hash, line)
        with storage.saving(f"The ledger {self.path}"):
            if not self._let_go:  # it is held until it is closed, so that no purge takes half of it
                self._let_go = weakref.finalize(self, storage.claim(self.path).close)
            self._write(orjson.dumps(line) + b"\n", last=event.event_type == "session_closed")
        self._hash = line["hash"]

    def _write(self, line: bytes, last: bool) -> None:
        with self.path.open("r+b") as file:
            if file.seek(0, os.SEEK_END) != self._size:  # a full disk has left part of a line
                file.truncate(file.seek(self._size))
            file.write(line)
            if last and self._let_go:
                file.flush()
                os.fsync(file.fileno())
                self._let_go()
        self._size += len(line)
