"""Write and read files for spreadsheets, and tell whether a person has worked on one."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq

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
PAIR_COLUMNS = ["thread_id", "id", "title", "parent", "reply"]
AUDIT_COLUMNS = ["id", "thread_id", "title", "parent", "reply", "label", "notes", "audit_draw"]
# An audit sheet is known by any of these, whichever columns its coder removed.
_MARK = re.compile(rb"audit_draw|audit v\d+, seed|\bparent\W{1,4}reply\W{1,4}label")
_ROW_MARK = re.compile(r"audit v\d+, seed -?\d+, row \d+, from \d+(, by .+)?")
# Arrow quotes every name in a header. Spreadsheets and pandas do not, so their saving shows.
_OUR_HEADER = re.compile(r'"[^\r\n]*"\n')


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
    """Raise DebateGraphError if the file at ``path`` is a table that may hold a person's work.

    That is any workbook, and any table that another program has saved. An audit's sheet is
    judged by its content, whatever saved it.
    """
    if not path.is_file() or not (head := _head(path)):
        return
    is_workbook = path.suffix.lower() == ".xlsx" or head.startswith(b"PK\x03\x04")
    try:
        names, is_ours = ([], False) if is_workbook else _header(path)
        if is_workbook:
            untouched = _is_untouched_workbook(path)
        elif _is_text_table(path, head) and _MARK.search(head):
            untouched = _are_as_drawn(_file_rows(path))
        elif set(PAIR_COLUMNS) <= set(names):
            untouched = is_ours and names == PAIR_COLUMNS
        else:
            untouched = is_ours or not names
    except (ValueError, OSError, csv.Error) as error:
        raise DebateGraphError(
            f"{path}: cannot be read, and any labels in it would be lost; move or delete it, or "
            "choose another output"
        ) from error
    if not untouched:
        raise DebateGraphError(
            f"{path}: holds labels or other work, or was saved by another program, and that would "
            "be lost; move or delete it, or choose another output"
        )


def check_loses_no_column(path: Path, new: Path) -> None:
    """Raise DebateGraphError if the table at ``path`` goes on beyond the last column of ``new``."""
    before, after = (_header(file)[0] if file.is_file() else [] for file in (path, new))
    if after and after[-1] in before:
        beyond = before[before.index(after[-1]) + 1 :]
        # A model with more classes has left more probabilities.
        if added := [name for name in beyond if name not in after and not name.startswith("p_")]:
            raise DebateGraphError(
                f"{path}: its column {added[0]!r} would be lost; move or delete the file, or "
                "choose another output"
            )


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1 << 16).replace(b"\0", b"")  # so that UTF-16 reads like ASCII


def _is_text_table(path: Path, head: bytes) -> bool:
    is_other = head.startswith((b"PAR1", b"{", b"<"))  # Parquet, JSON or XML
    return path.suffix.lower() in (".csv", ".tsv", "") and not is_other


def _header(path: Path) -> tuple[list[str], bool]:
    """A table's columns, and whether it is saved in the way of ``write_tables``. Other files have none."""
    head = _head(path)
    if head.startswith(b"PAR1"):
        with pq.ParquetFile(path) as file:
            schema, writer = file.schema_arrow, file.metadata.created_by
        return schema.names, "arrow" in str(writer) and not schema.metadata
    if not _is_text_table(path, head):
        return [], False
    text = head.decode("utf-8-sig", errors="ignore")
    # A title may stand above the header.
    lines = list(dropwhile(lambda line: not re.search("[,\t;]", line), text.splitlines()))
    return next(_text_rows(lines), []), bool(_OUR_HEADER.match(text))


def _text_rows(lines: Sequence[str], strict: bool = False) -> Iterator[list[str]]:
    separator = max(",\t;", key="".join(lines[:1]).count)
    return filter(None, csv.reader(lines, delimiter=separator, strict=strict))


def _file_rows(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(_text_rows(file.readlines(), strict=True))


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


def _are_as_drawn(rows: list[list[str]]) -> bool:
    return rows[:1] == [AUDIT_COLUMNS] and all(
        len(row) == len(AUDIT_COLUMNS) and row[-3:-1] == ["", ""] and _ROW_MARK.fullmatch(row[-1])
        for row in rows[1:]
    )
