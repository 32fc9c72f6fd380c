"""Lenses from Markdown files: a role for each member, which only that member is told."""

from collections.abc import Sequence
from pathlib import Path

from venire.config import SeatConfig
from venire.errors import InputError, nearest
from venire.tables.reading import read_text

BUILT_IN = Path(__file__).with_name("prompts") / "lenses"
LONGEST = 20_000  # characters
Lens = str | Path | None  # a name, a file, or none for this member


def known(folder: Path | None = None) -> dict[str, Path]:
    """The built-in lenses and a folder's, by name. The folder's win."""
    if folder and not folder.is_dir():
        raise InputError(f"The lens_dir {folder} is not a folder.")
    return {path.stem: path for one in (BUILT_IN, folder) if one for path in sorted(one.glob("*.md"))}


def assign(members: Sequence[SeatConfig], lenses: Sequence[Lens], folder: Path | None) -> list[SeatConfig]:
    """The first lens goes to the first member, and so on. A name is never taken for a path."""
    if len(lenses) > len(members):
        raise InputError(f"There are {len(lenses)} lenses for {len(members)} members; a model may sit once under each.")
    worn = [_wearing(seat, _find(lens, folder)) if lens else seat for seat, lens in zip(members, lenses, strict=False)]
    return [*worn, *members[len(lenses) :]]


def _find(lens: str | Path, folder: Path | None) -> Path:
    if isinstance(lens, Path):
        return lens
    if lens not in (files := known(folder)):
        raise InputError(f"There is no lens {lens!r}; {nearest(lens, files)}")
    return files[lens]


def _wearing(seat: SeatConfig, file: Path) -> SeatConfig:
    if len(text := read_text(file).strip()) > LONGEST:
        raise InputError(f"The lens {file} has {len(text):,} characters, and may have {LONGEST:,}.")
    return seat.model_copy(update={"lens": text, "name": f"{seat.name or seat.id}#{file.stem}"})
