"""A user's file as text, in whatever encoding it was saved."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from venire.errors import InputError

LONGEST_LINE = 1 << 24  # characters
LARGEST_WHOLE_FILE = 1 << 28  # bytes, for the formats that cannot be streamed
EXAMINED_BYTES, PIECE = 1 << 26, 1 << 20
# Unicode, and the code pages in which Windows saves. Rarer ones would only be mistaken for these.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (*range(1250, 1257), 874, 932, 949)),
    *("gb18030", "big5hkscs"),
)
ADVICE = 'save it as UTF-8 (in Excel, "CSV UTF-8")'


class TextFile:
    def __init__(self, path: Path) -> None:
        import chardet

        self.path = path
        with self._explained(), path.open("rb") as file:
            start = file.read(min(path.stat().st_size, EXAMINED_BYTES))
        found = chardet.detect(start, max_bytes=EXAMINED_BYTES, include_encodings=ENCODINGS)["encoding"]
        self.encoding = "utf-8" if found in (None, "ascii") else str(found)  # other letters may come past `start`
        self.code_page = None if self.encoding.lower().startswith("utf") else self.encoding
        if self.code_page:
            self._refuse_a_mixture(start.decode(errors="replace"))

    def read(self) -> str:
        with self._open() as file:
            check_size(self.path)
            pieces = list(islice(iter(lambda: file.read(PIECE), ""), LARGEST_WHOLE_FILE // PIECE + 1))
        check_size(self.path, sum(map(len, pieces)))  # a pipe does not tell its size beforehand
        return "".join(pieces)

    def lines(self) -> Iterator[str]:
        with self._open() as file:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE + 1), ""), 1):
                if len(line) > LONGEST_LINE:
                    raise InputError(f"{self.path}, line {number} is past the limit of {LONGEST_LINE:,} characters.")
                if "\0" in line:
                    raise InputError(f"{self.path}, line {number} holds a null byte; {ADVICE}.")
                yield line

    def _refuse_a_mixture(self, as_utf8: str) -> None:
        """For one damaged character, all the others would be garbled."""
        if len(re.sub("[\0-\x7f]+", "", as_utf8)) > 2 * as_utf8.count("\ufffd"):
            line = as_utf8.count("\n", 0, as_utf8.find("\ufffd")) + 1
            raise InputError(f"{self.path} is UTF-8 text, but line {line} is not; mend that line.")

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        with self._explained(), self.path.open(encoding=self.encoding) as file:
            yield file

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise InputError(f"{self.path} is not text in any one encoding; {ADVICE}.") from error
        except OSError as error:
            raise InputError(f"{self.path} cannot be read: {error.strerror}.") from error


def check_size(path: Path, size: int = 0) -> Path:
    if (size or path.stat().st_size) > LARGEST_WHOLE_FILE:
        raise InputError(f"{path} is past the 256 MB limit for its format; CSV, JSONL and Parquet have no limit.")
    return path
