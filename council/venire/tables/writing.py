"""Writes results beside their destination, and moves them into place only when they are whole."""

import csv
import io
import os
import stat
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from venire import storage
from venire.errors import InputError

FORMATS = (".jsonl", ".json", ".csv", ".tsv")
FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def check_destination(path: Path, source: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"The output {path} must end in one of {', '.join(FORMATS)}.")
    if path.exists() and (not path.is_file() or (source.exists() and path.samefile(source))):
        raise InputError(f"The output {path} is {'the input' if path.is_file() else 'not a file'}; choose another.")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"The output {path} cannot be written: {error.strerror}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Writers of one file take turns on one draft, so what a killed one leaves goes with the next."""
    target = path.resolve()
    draft = target.with_name(f".{target.name[:40]}.{zlib.crc32(os.fsencode(target.name)):08x}.part")
    with storage.saving(path), storage.claim(draft, wait=True, mode=0o666) as file:
        try:
            file.truncate(0)
            if target.exists():
                draft.chmod(target.stat().st_mode | stat.S_IWUSR)
            yield file
            file.flush()
            os.fsync(file.fileno())
            draft.replace(target)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise


def write_rows(file: BinaryIO, suffix: str, rows: Iterable[bytes], columns: Sequence[str]) -> None:
    """Each row is a JSON object. In a sheet, the column `a.b` holds row["a"]["b"]."""
    if suffix == ".jsonl":
        file.writelines(row + b"\n" for row in rows)
    elif suffix == ".json":
        file.write(b"[")
        file.writelines((b",\n" if index else b"\n") + row for index, row in enumerate(rows))
        file.write(b"\n]\n")
    else:
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # Excel needs the mark to read UTF-8
        sheet = csv.writer(text, delimiter="," if suffix == ".csv" else "\t", quoting=csv.QUOTE_NONNUMERIC)
        sheet.writerow(columns)
        sheet.writerows([_cell(row, column) for column in columns] for row in map(orjson.loads, rows))
        text.detach()


def _cell(row: Mapping[str, Any], column: str) -> Any:
    name, _, key = column.partition(".")
    value = (row.get(name) or {}).get(key) if key else row.get(name)
    if isinstance(value, list | dict):
        return orjson.dumps(value).decode()
    runs = isinstance(value, str) and (value.lstrip().startswith(FORMULA_STARTS) or value.startswith(("\t", "\r")))
    return f"'{value}" if runs else value
