"""API keys. Each has a name, and all that a name stores or caches is its own."""

import hashlib
import os
from pathlib import Path

import yaml

from venire.errors import SetupError
from venire.seats.fleet import KEY as VARIABLE
from venire.tables.reading import read_text

__all__ = ["VARIABLE", "Keys", "digest", "load", "tenant"]
Keys = dict[bytes, str]  # tenants by their key's digest, which leaves a lookup's timing nothing to tell
DEFAULT = "default"  # the name of the key in the environment, and of callers where there are no keys


def digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def tenant(name: str = DEFAULT) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def load(path: Path | None) -> Keys:
    named = _read(path) if path else []
    named += [(DEFAULT, key) for key in [os.environ.get(VARIABLE, "").strip()] if key]
    for name, key in named:
        if not (key.isascii() and key.isprintable()):
            raise SetupError(f"The key {name!r} must be printable ASCII.")
    if len({key for _, key in named}) < len(named):
        raise SetupError("Two names have the same key; give each its own.")
    return {digest(key): tenant(name) for name, key in named}


def _read(path: Path) -> list[tuple[str, str]]:
    try:
        given = yaml.load(read_text(path), yaml.BaseLoader)  # every value stays text
    except yaml.YAMLError:  # its message would quote a key
        given = None
    if not isinstance(given, dict) or not all(isinstance(key, str) and key.strip() for key in given.values()):
        raise SetupError(f"{path} must have a line of the form `name: key` for each key.")
    return [(name, key.strip()) for name, key in given.items()]
