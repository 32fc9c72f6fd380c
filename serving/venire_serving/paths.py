"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: Path | str) -> Path:
    """Unlike `Path.expanduser`, it leaves a slip such as `~models/a` as it is, to be named as a missing folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
