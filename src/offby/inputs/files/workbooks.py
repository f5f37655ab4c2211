"""A workbook's sheet as lines of CSV, so that one set of rules reads both."""

import csv
import io
import math
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import IO, Any

from offby.inputs.schema import FileOptions
from offby.inputs.text import option, printable

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_BYTES = 2**30
MAX_CELLS = 100_000_000  # the reader has the same limit, but counts from the first filled cell


def lines(name: str, stream: IO[bytes], options: FileOptions) -> Iterator[str]:
    """A line for each row from the first, so that messages have the sheet's own numbers."""
    try:
        import python_calamine as calamine
    except ModuleNotFoundError:
        raise ValueError(f'{name} is a workbook: pip install "offby[excel]"') from None
    if _unpacked_size(stream) > MAX_BYTES:
        raise ValueError(f"{name} unpacks to more than the limit of 1 GiB: save the sheet as CSV")
    too_large = (
        f"{name} has a sheet that spans more than the limit of {MAX_CELLS:,} cells: "
        "clear any stray cell far from the table, or save the sheet as CSV"
    )
    try:
        with calamine.CalamineWorkbook.from_filelike(stream) as book:
            sheet = _chosen(name, book, options.sheet)
            if math.prod(last + 1 for last in sheet.end) > MAX_CELLS:
                raise ValueError(too_large)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except calamine.CalamineError as error:
        if "Cell limit exceeded" in str(error):
            raise ValueError(too_large) from error
        raise ValueError(
            f"{name} cannot be read as a workbook ({error}): "
            "save the sheet as CSV, or unpack it if it is a zip archive"
        ) from error
    for row in rows:
        writer = csv.writer(line := io.StringIO(), delimiter=options.delimiter or ",")
        writer.writerow([_text(cell, options.decimal or ".") for cell in row])
        yield line.getvalue()


def _unpacked_size(stream: IO[bytes]) -> int:
    size = stream.seek(0, io.SEEK_END)
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(stream) as archive:  # .xls is not packed
        size = sum(member.file_size for member in archive.infolist())
    stream.seek(0)
    return size


def _chosen(name: str, book: Any, wanted: str | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        visible = (sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
        found = [sheet for sheet in map(load, visible) if sheet.start]
    else:
        same = (sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold())
        found = list(map(load, same))
    if len(found) == 1 and found[0].start:
        return found[0]
    if len(found) == (wanted is not None):
        raise ValueError(f"{name} is empty" + (f" in the sheet '{wanted}'" if wanted else ""))
    problem = "several sheets" if wanted is None else f"no sheet '{wanted}'"
    known = ", ".join(printable(sheet.name, 40) for sheet in sheets[:50])
    raise ValueError(f"{name} has {problem}: name one of {known} with {option('sheet')}")


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(getattr(cell, "value", cell))  # an error's is such as #N/A
