"""Writes verdicts whole, with their manifest beside them."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from venire.errors import InputError
from venire.jury import manifest
from venire.tables import writing

EXTRAS = ("gold", "reasons", "fake", "local_only", "sent_to")  # a sheet has these columns only where they are used


def check_destination(path: Path, source: Path) -> None:
    """Labels, a manifest and a calibration end in .json, as verdicts may."""
    writing.check_destination(path, source)
    with suppress(OSError), path.open("rb") as file:
        if re.match(rb'\s*{\s*"format":\s*"venire\.', file.read(100)):
            raise InputError(f"The output {path} holds labels, a manifest or a calibration; choose another.")


def write_votes(path: Path, rows: Iterable[bytes], made: dict[str, Any], extras: Collection[str]) -> None:
    """Votes never lie beside another run's manifest: the old one goes only once both new files are written."""
    place = manifest.path_beside(path)
    with writing.replacing(place) as beside, writing.replacing(path) as file:
        _write(file, path, rows, made["form"]["options"], extras)
        file.flush()
        made = {**made, "output": {"sha256": manifest.digest(Path(file.name))}}
        beside.write(orjson.dumps(made, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
        beside.flush()
        place.resolve().unlink(missing_ok=True)


def write_rows(path: Path, rows: Iterable[bytes], options: Sequence[str], extras: Collection[str]) -> None:
    with writing.replacing(path) as file:
        _write(file, path, rows, options, extras)


def _write(file: BinaryIO, path: Path, rows: Iterable[bytes], options: Sequence[str], extras: Collection[str]) -> None:
    columns = ["id", "question", "status", "verdict", "reason", "gold"]
    columns += [*(f"probabilities.{option}" for option in options), "votes", "absences", "hard", *EXTRAS[1:]]
    writing.write_rows(file, path.suffix.lower(), rows, [c for c in columns if c in extras or c not in EXTRAS])
