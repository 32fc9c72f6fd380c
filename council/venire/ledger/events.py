"""The ledger's format: one JSON event a line, each hashed together with the hash of the one before."""

import hashlib
from typing import Any

import orjson
from pydantic import BaseModel, Field

FORMAT = 1
ID = r"[A-Za-z0-9][\w.-]{0,99}"
CALLS = ("call_made", "call_failed", "attempt_discarded")
READS = ("reads_made", "positions_read")
STORED_TEXT, PARTS, REFERENCE = "text_stored", "$parts", "$text"


class Event(BaseModel):
    ts: float = Field(allow_inf_nan=False)
    session_id: str = Field(pattern=f"^{ID}$")
    round: int
    actor: str
    event_type: str
    payload: dict[str, Any]
    tokens_in: int = Field(0, ge=0)
    tokens_out: int = Field(0, ge=0)
    cost_est: float = Field(0.0, ge=0, allow_inf_nan=False)


def link(previous: str, line: dict[str, Any]) -> str:
    """The hash of a line that follows another. The line's own `hash` is left out."""
    content = orjson.dumps({key: value for key, value in line.items() if key != "hash"}, option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(previous.encode() + content).hexdigest()


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
