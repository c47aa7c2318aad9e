"""Files that people open in a spreadsheet, and what they save from one."""

import codecs
import csv
import io
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import read_chunks, read_head
from debategraph.ingestion.tables import HEADER_WITHIN, Record, find_header, read_table
from debategraph.storage.spreadsheets import workbook_rows
from debategraph.storage.tables import write_tables

SHEET_SUFFIXES = (".xlsx", ".csv", ".tsv")
CELL_CHARACTERS = 32_767  # the most that Excel holds
IsHeader = Callable[[list[str]], bool]
Grid = Iterable[tuple[str, Sequence[Any]]]  # each row's place, and its cells


def write_for_spreadsheets(tables: Iterable[pa.Table], path: Path) -> int:
    """As ``write_tables``. Text gets the byte-order mark without which Excel garbles UTF-8."""
    if path.suffix.lower() not in SHEET_SUFFIXES:
        return write_tables(tables, path)
    rows = write_tables(tables, bare := path.with_stem(f"{path.stem}.bare"))
    with bare.open("rb") as source, path.open("wb") as target:
        target.write(codecs.BOM_UTF8)
        shutil.copyfileobj(source, target)
    bare.unlink()
    return rows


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


def read_sheet(path: Path, is_header: IsHeader, needs: str) -> Iterator[Record]:
    """As ``read_table``, but also of an Excel workbook, and of text that is not UTF-8.

    Such text is UTF-16 if it says so. Otherwise its encoding is not guessed: what is not UTF-8
    becomes U+FFFD, and whoever needs that cell must refuse it.
    """
    head = read_head(path) if path.is_file() else b""
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        grids = _worksheets(path)
    elif not head or head.startswith(b"PAR1") or _is_utf8(path):
        return read_table(path, is_header, needs)
    else:
        grids = [_lines(path, is_header)]
    found = [records for grid in grids if (records := _under_header(grid, is_header)) is not None]
    if not found:
        raise DebateGraphError(f"{path}: no header with {needs}")
    return (record for records in found for record in records)


def _is_utf8(path: Path) -> bool:
    try:
        return all(part is not None for part in codecs.iterdecode(read_chunks(path), "utf-8"))
    except UnicodeDecodeError:
        return False


def _worksheets(path: Path) -> list[Grid]:
    grids: dict[str, list[tuple[str, list[Any]]]] = {}
    for sheet, number, cells in workbook_rows(path):
        values = [cell.value for cell in cells]
        grids.setdefault(sheet, []).append((f"{path}, sheet {sheet}, row {number}", values))
    return list(grids.values())


def _lines(path: Path, is_header: IsHeader) -> Grid:
    content = b"".join(read_chunks(path))
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    lines = list(io.StringIO(text, newline=None))
    if header := find_header(lines, is_header):
        reader, line = csv.reader(lines, delimiter=header[1], strict=True), 1
        try:
            for cells in reader:
                yield f"{path}, line {line}", cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise DebateGraphError(f"{path}, line {line}: not UTF-8, and {error}") from error


def _under_header(grid: Grid, is_header: IsHeader) -> list[Record] | None:
    rows = ((place, ["" if cell is None else cell for cell in cells]) for place, cells in grid)
    for _, top in islice(rows, HEADER_WITHIN):
        if is_header(names := [str(cell).strip() for cell in top]):
            columns = {name: names.index(name) for name in dict.fromkeys(names)}
            return [
                (place, {name: cells[i] if i < len(cells) else "" for name, i in columns.items()})
                for place, cells in rows
                if any(str(cell).strip() for cell in cells) and cells != top
            ]
    return None
