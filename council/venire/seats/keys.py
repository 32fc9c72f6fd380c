"""Finds a seat's key, in the environment or in the working folder's `.env`."""

import os
from collections.abc import Mapping, Sequence
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values

from venire.config import SeatConfig
from venire.errors import InputError, MissingKeyError, SetupError
from venire.tables.text import TextFile

FILE = Path(".env")


def saved() -> dict[str, str | None]:
    """The file never reaches the environment, where it could set a proxy, and child processes would see it."""
    if not FILE.exists() or FILE.is_dir():  # a virtual environment may have that name
        return {}
    try:
        return dotenv_values(stream=StringIO(TextFile(FILE).read()), interpolate=False)
    except InputError as error:
        raise SetupError(str(error)) from None


def find(config: SeatConfig, *usual: str, needed: bool = False) -> str:
    """Empty if the seat needs no key and has none."""
    names = [config.api_key_env] if config.api_key_env else usual
    key = _first(names, os.environ) or (_first(names, saved()) if names else "")
    if not key and (needed or config.api_key_env):
        raise MissingKeyError(f"The seat {config.id} needs its key in {names[0]}, in the environment or in {FILE}.")
    if not (key.isascii() and key.isprintable()):
        raise MissingKeyError(f"The key in {names[0]} holds a line break or a character that no key has.")
    return key


def _first(names: Sequence[str], values: Mapping[str, str | None]) -> str:
    return next(filter(None, map(values.get, names)), "").strip()


def hidden(key: str, text: str) -> str:
    return text.replace(key, "[key]") if key else text
