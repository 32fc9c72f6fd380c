"""API keys. Each has a name, and all that a name stores or caches is its own."""

import hashlib
import os
from itertools import chain
from pathlib import Path
from typing import Any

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
    except (yaml.YAMLError, RecursionError) as error:  # its message would quote a key
        raise _faulty(path, getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)) from None
    if not (isinstance(root, yaml.MappingNode) and root.value):
        raise _faulty(path, root and root.start_mark)
    for node in chain.from_iterable(root.value):
        if not (isinstance(node.value, str) and node.value.strip()):
            raise _faulty(path, node.start_mark)
    return [(name.value, key.value.strip()) for name, key in root.value]


def _faulty(path: Path, mark: Any) -> SetupError:
    where = f"{path}, line {mark.line + 1}" if mark else path
    return SetupError(f"{where}: each line must be a name, a colon, a plain space and a key.")
