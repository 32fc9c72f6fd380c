"""Finds an Excel workbook's sheet of rows, and reads its cells."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from venire.errors import InputError
from venire.tables.text import check_size

LARGEST_UNPACKED = 1 << 31  # bytes
LONGEST_COVER = 20  # rows


def read_sheet(path: Path) -> list[list[Any]]:
    try:
        _check_unpacked(check_size(path))
        sheet = _first_sheet(path, CalamineWorkbook.from_path(path))
        cells = sheet.to_python(skip_empty_area=False) if sheet else []
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} cannot be read as an Excel workbook: {error}.") from error
    # Excel holds every number as a float.
    return [[int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in cells]


def _first_sheet(path: Path, book: CalamineWorkbook) -> CalamineSheet | None:
    """That is shown and has cells. A short one before a larger may be a cover, or the rows before their notes."""
    wanted = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
    names = [about.name for about in book.sheets_metadata if (about.typ, about.visible) == wanted]
    sheets = (sheet for name in names if _cells(sheet := book.get_sheet_by_name(name, load_merged_cells=False)))
    if (first := next(sheets, None)) is None or first.height > LONGEST_COVER:
        return first
    if larger := next((sheet for sheet in sheets if _cells(sheet) > _cells(first)), None):
        raise InputError(
            f"{path} opens with the short sheet {first.name!r}, and {larger.name!r} is larger; "
            "save the sheet that has the rows as a file of its own."
        )
    return first


def _cells(sheet: CalamineSheet) -> int:
    return sheet.height * sheet.width


def _check_unpacked(path: Path) -> None:
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(path) as archive:  # named later
        if sum(part.file_size for part in archive.infolist()) > LARGEST_UNPACKED:
            raise InputError(f"{path} unpacks to more than the limit of 2 GB; save it as CSV, which has none.")
