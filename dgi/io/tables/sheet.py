"""One sheet of an Excel workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, time
from itertools import islice
from pathlib import Path
from typing import Any

from dgi.errors import DGIError, few, require_known
from dgi.io.tables.dialect import Dialect
from dgi.io.tables.files import flag, read_bytes
from dgi.io.tables.grid import Grid, Row
from dgi.memory import require_memory

_BYTES_PER_XML_BYTE = 10
_ROWS_OF_A_NOTE = 30


class Sheet(Grid):
    """One sheet of a workbook: the one whose name starts with `role`, or the only table."""

    unit = "row"

    def __init__(self, path: Path, dialect: Dialect, role: str) -> None:
        sheet, self._rows = _read(path, dialect, role)
        width = max((len(row.cells) for row in self._rows), default=0)
        require_memory(8 * width * len(self._rows), f"reading {path}", "clear its farthest cells")
        for row in self._rows:
            row.cells.extend([""] * (width - len(row.cells)))
        super().__init__(path, replace(dialect, sheet=sheet))

    def rows(self) -> Iterator[Row]:
        return iter(self._rows)


def _read(path: Path, dialect: Dialect, role: str) -> tuple[str, list[Row]]:
    import openpyxl  # it refuses XML entities, as defusedxml is installed

    content = io.BytesIO(read_bytes(path, 1))
    try:
        size = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
        require_memory(_BYTES_PER_XML_BYTE * size, f"reading {path}", "save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            for sheet in sheets.values():
                sheet.reset_dimensions()  # some programs record a wrong size
            if dialect.sheet is None:
                chosen = _only_sheet(path, sheets, role)
            else:
                chosen = require_known(f"sheet in {path}:", dialect.sheet, sheets)
            skipped = dialect.skip_rows or 0
            return chosen, [row for row in _filled(sheets[chosen]) if row.line > skipped]
    except DGIError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        cause = str(error).splitlines()[0]
        raise DGIError(f"{path} is damaged, locked, or not an .xlsx workbook: {cause}") from error


def _only_sheet(path: Path, sheets: dict[str, Any], role: str) -> str:
    starts = {name: [*islice(_filled(sheet), _ROWS_OF_A_NOTE)] for name, sheet in sheets.items()}
    filled = [name for name, rows in starts.items() if rows]
    tables = [name for name in filled if sum(len(row.cells) > 1 for row in starts[name]) > 1]
    fitting = [name for name in filled if name.lower().startswith(role)] or tables or filled
    if len(fitting) > 1:
        choice = flag(path, "sheet", fitting[0])
        raise DGIError(f"{path} has the sheets {few(fitting)}; choose one, as in {choice}")
    if not fitting:
        raise DGIError(f"{path} is empty")
    return fitting[0]


def _filled(sheet: Any) -> Iterator[Row]:
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_text(value) for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield Row(line, cells)


def _text(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, float):  # with a fourth decimal, 1.234 cannot be taken for thousands
        return str(int(value)) if value.is_integer() else re.sub(r"\.\d{3}$", r"\g<0>0", str(value))
    return "" if value is None else str(value)
