"""Write and read files for spreadsheets, and tell whether a person has worked on one."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pyarrow as pa

from debategraph.errors import DebateGraphError
from debategraph.storage.tables import write_tables

SHEET_SUFFIXES = (".xlsx", ".csv", ".tsv")
CELL_CHARACTERS = 32_767  # the most that Excel holds
GUIDE = (
    "In the column label, say how each reply stands towards its parent as a whole:",
    "  disagree: it contradicts, objects or corrects",
    "  neutral: it asks, answers, thanks, jokes or changes the subject",
    "  agree: it concurs, concedes or adds a reason",
    "Of a mixed reply, take the side that prevails. The model's answers are left out, so that they "
    "cannot sway yours.",
    "The rows are in random order: work from the top and skip none. You may stop early.",
)
AUDIT_COLUMNS = ["id", "thread_id", "title", "parent", "reply", "label", "notes", "audit_draw"]
# An audit sheet is known by any of these, whichever columns its coder removed.
_MARK = re.compile(rb"audit_draw|audit v\d+, seed|\bparent\W{1,4}reply\W{1,4}label")
_ROW_MARK = re.compile(r"audit v\d+, seed -?\d+, row \d+, from \d+(, by .+)?")


def write_for_spreadsheets(tables: Iterable[pa.Table], path: Path) -> int:
    """As ``write_tables``. Text gets the byte-order mark without which Excel garbles UTF-8."""
    return write_tables(tables, path, byte_order_mark=True)


def write_workbook(
    table: pa.Table,
    path: Path,
    widths: Mapping[str, int],
    choices: Mapping[str, Sequence[str]],
    guide: Sequence[str],
) -> None:
    """A table of text to fill in: some columns offer ``choices``, and a second sheet is the ``guide``."""
    from openpyxl import Workbook  # slow to import
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font
    from openpyxl.worksheet.datavalidation import DataValidation

    book, wrapped = Workbook(), Alignment(wrap_text=True, vertical="top")
    sheet, notes = book.active, book.create_sheet("guide")
    sheet.title, sheet.freeze_panes = "labels", "A2"
    for column, name in enumerate(table.column_names, start=1):
        head = sheet.cell(1, column, name)
        head.font, letter = Font(bold=True), head.column_letter
        sheet.column_dimensions[letter].width = widths.get(name, 14)
        for row, text in enumerate(table[name].to_pylist(), start=2):
            cell = sheet.cell(row, column)
            cell.alignment = wrapped
            if text:
                legal = ILLEGAL_CHARACTERS_RE.sub("\ufffd", text)
                cell.value = legal.translate({0xFFFE: 0xFFFD, 0xFFFF: 0xFFFD})
                cell.data_type, cell.quotePrefix = "s", True  # also if it opens with "="
        if name in choices:
            menu = DataValidation("list", formula1=f'"{",".join(choices[name])}"', allow_blank=True)
            menu.add(f"{letter}2:{letter}{len(table) + 1}")
            sheet.add_data_validation(menu)
    for line in guide:
        notes.append([line])
    book.save(content := io.BytesIO())  # on a full disk, openpyxl would leave its zip file open
    path.write_bytes(content.getvalue())


def workbook_rows(path: Path, formulas: bool = False) -> list[tuple[str, int, Sequence[Any]]]:
    """The rows of an Excel workbook that hold a value. Empty ones cost next to nothing.

    Args:
        path: the workbook.
        formulas: whether a cell gives its formula, and not the value that was last computed.

    Returns:
        For each row, the name of its sheet, its number, and its openpyxl cells up to the last with a value.
    """
    from openpyxl import load_workbook  # slow to import

    rows = []
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles
            for sheet in load_workbook(file, read_only=True, data_only=not formulas).worksheets:
                sheet.reset_dimensions()  # or every row is padded to the farthest formatted cell
                for number, cells in enumerate(sheet.rows, start=1):
                    if filled := [cell.column for cell in cells if cell.value not in (None, "")]:
                        rows.append((sheet.title, number, cells[: filled[-1]]))
    except Exception as error:  # damage surfaces from zip, zlib, XML and openpyxl, as many types
        raise DebateGraphError(
            f"{path}: a spreadsheet or zip file that cannot be read; save it as .xlsx or CSV"
        ) from error
    return rows


def check_holds_no_work(path: Path) -> None:
    """Raise DebateGraphError if the file at ``path`` is a sheet that may hold a person's work.

    That is any workbook, and any audit sheet in CSV or TSV, unless it is as ``audit`` drew it.
    """
    if not path.is_file():
        return
    with path.open("rb") as file:
        head = file.read(1 << 16)
    is_workbook = path.suffix.lower() == ".xlsx" or head.startswith(b"PK\x03\x04")
    is_table = path.suffix.lower() in (".csv", ".tsv", "") and not head.startswith(b"PAR1")
    is_marked = _MARK.search(head.replace(b"\0", b""))  # in UTF-16 too
    if not head or not (is_workbook or (is_table and is_marked)):
        return
    try:
        untouched = _is_untouched_workbook(path) if is_workbook else _is_untouched_text(path)
    except (ValueError, csv.Error) as error:
        raise DebateGraphError(
            f"{path}: cannot be read, and any labels in it would be lost; move or delete it, or "
            "choose another output"
        ) from error
    if not untouched:
        raise DebateGraphError(
            f"{path}: holds labels or other work, which would be lost; move or delete it, or choose "
            "another output"
        )


def _is_untouched_workbook(path: Path) -> bool:
    rows = []
    for sheet, _, cells in workbook_rows(path, formulas=True):
        values = [str("" if cell.value is None else cell.value) for cell in cells]
        if any(cell.fill and cell.fill.fill_type for cell in cells):  # some people code by colour
            return False
        if sheet != "guide" or len(values) > 1 or values[0] not in GUIDE:
            rows.append(values)
    with ZipFile(path) as archive:
        has_remarks = any("comment" in name.lower() for name in archive.namelist())
    return _are_as_drawn(rows) and not has_remarks


def _is_untouched_text(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", newline="") as file:
        separator = max(",\t;", key=file.readline().count)
        file.seek(0)
        return _are_as_drawn(
            [row for row in csv.reader(file, delimiter=separator, strict=True) if row]
        )


def _are_as_drawn(rows: list[list[str]]) -> bool:
    return rows[:1] == [AUDIT_COLUMNS] and all(
        len(row) == len(AUDIT_COLUMNS) and row[-3:-1] == ["", ""] and _ROW_MARK.fullmatch(row[-1])
        for row in rows[1:]
    )
