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
    if key := os.environ.get(VARIABLE, "").strip():
        named.append((DEFAULT, key))
    for name, key in named:
        if not (key.isascii() and key.isprintable()):
            raise SetupError(f"The key {name!r} must be printable ASCII.")
    if len({key for _, key in named}) < len(named):
        raise SetupError("Two names have the same key; give each its own.")
    return {digest(key): tenant(name) for name, key in named}


def _read(path: Path) -> list[tuple[str, str]]:
    """As nodes, so that every value stays text, and a name can have two keys while one replaces the other."""
    try:
        root = yaml.compose(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):  # its message would quote a key
        root = None
    pairs = [(name.value, key.value) for name, key in root.value] if isinstance(root, yaml.MappingNode) else []
    if not pairs or not all(isinstance(part, str) and part.strip() for pair in pairs for part in pair):
        raise SetupError(f"{path} must have a line of the form `name: key` for each key.")
    return [(name, key.strip()) for name, key in pairs]
