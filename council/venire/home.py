"""Where state lives."""

import os
from pathlib import Path

import platformdirs

from venire.storage import saving
from venire_serving.paths import expanded


def folder(name: str) -> Path:
    """A folder under VENIRE_HOME, which only its owner can read."""
    home = expanded(os.environ.get("VENIRE_HOME") or platformdirs.user_data_dir("venire"))
    with saving(f"The state folder {home}, which VENIRE_HOME sets,"):
        for path in (home, home / name):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home / name
