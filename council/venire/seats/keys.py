"""Finds a seat's key, in the environment or in the working folder's `.env`."""

import os
from pathlib import Path

from dotenv import dotenv_values

from venire.config import SeatConfig
from venire.errors import MissingKeyError, SetupError

FILE = Path(".env")


def saved() -> dict[str, str | None]:
    """The file never reaches the environment, where it could set a proxy, and child processes would see it."""
    try:
        return dotenv_values(FILE, interpolate=False, encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise SetupError(f"{FILE} cannot be read as UTF-8 text ({type(error).__name__}).") from None


def find(config: SeatConfig, *usual: str, needed: bool = False) -> str:
    """Empty if the seat needs no key and has none."""
    names = [config.api_key_env] if config.api_key_env else usual
    key = next(filter(None, map(os.environ.get, names)), "").strip()
    key = key or (next(filter(None, map(saved().get, names)), "").strip() if names else "")
    if not key and (needed or config.api_key_env):
        raise MissingKeyError(f"The seat {config.id} needs its key in {names[0]}, in the environment or in {FILE}.")
    if not (key.isascii() and key.isprintable()):
        raise MissingKeyError(f"The key in {names[0]} holds a line break or a character that no key has.")
    return key


def hidden(key: str, text: str) -> str:
    return text.replace(key, "[key]") if key else text
