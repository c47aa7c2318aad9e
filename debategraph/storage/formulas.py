"""Keep spreadsheets from running users' text, and keep ids, names and offsets alike in all outputs.

An apostrophe before a cell does the first, but moves the offsets in a text and changes a key.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from debategraph.threads import bare_id

_LOOK_ALIKES = {"=": "═", "+": "✚", "-": "–", "@": "ⓐ", "\t": "␉", "\r": "␍"}
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-]\d+(\.\d+)?$"
# With no bracket, bar, quotation mark or exclamation mark, a cell can call or fetch nothing.
_HARMLESS_KEY = r"^[+\-@][0-9A-Za-z_.:/@+=\-]*$"
_HAS_OFFSETS = re.compile(r"(.*_)?text")
_PROSE = re.compile(r"(.*_)?(title|parent|reply|claim)")


def safe_key(key: str) -> str:
    """An id or a name as all outputs spell it: behind an apostrophe only if it could call something."""
    if key[:1] in _LOOK_ALIKES and not re.fullmatch(_HARMLESS_KEY, key):
        return f"'{key}"
    return key


def returned_key(cell: str) -> str:
    """The :func:`safe_key` that a user's ``cell`` means, with or without an apostrophe or a prefix."""
    name = bare_id(cell)
    return cell.removesuffix(name) + safe_key(unguarded(name))


def unguarded(cell: str) -> str:
    """``cell`` without the apostrophe that kept it from being a formula."""
    return cell[1:] if cell[:1] == "'" and cell[1:2] in _LOOK_ALIKES else cell


def for_spreadsheets(table: pa.Table) -> pa.Table:
    """``table`` with no cell that a spreadsheet could run."""
    for i, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if column.type in (pa.string(), pa.large_string()):
            table = table.set_column(i, name, _guarded(name, column))
    return table


def _guarded(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    has_offsets = _HAS_OFFSETS.fullmatch(name)
    exempt = _NUMBER if has_offsets or _PROSE.fullmatch(name) else _HARMLESS_KEY
    guarded = column
    if has_offsets:
        for sign, look_alike in _LOOK_ALIKES.items():
            guarded = pc.replace_substring_regex(guarded, rf"\A\x{ord(sign):02x}", look_alike)
    else:
        guarded = pc.replace_substring_regex(column, _FORMULA, r"'\0")
    return pc.if_else(pc.match_substring_regex(column, exempt), column, guarded)
