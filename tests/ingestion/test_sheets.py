"""Label files and audit sheets, as they come back from the people who fill them in."""

import time
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font, PatternFill

import debategraph as dg
from debategraph.labels.files import read_labels, read_texts
from debategraph.storage.outputs import staged_file
from debategraph.studies.audit.sheets import Draw, Item, write_sheet


def drawn(path):
    write_sheet([Item("p", name, "Trams", "Yes?", "No.") for name in "ab"], Draw(0, 1, 9), path)
    return path


def edited(path, edit):
    book = openpyxl.load_workbook(drawn(path))
    edit(book)
    book.save(path)
    return path


def overwrite(path):
    with staged_file(path, overwrite=True) as stage:
        stage.write_text("new")


def assert_kept(path):
    before = path.read_bytes()
    with pytest.raises(dg.DebateGraphError, match=f"{path.name}: .* would be lost"):
        overwrite(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("suffix", ["xlsx", "csv", "tsv"])
def test_an_untouched_sheet_is_replaced(tmp_path, suffix):
    overwrite(path := drawn(tmp_path / f"sheet.{suffix}"))
    assert path.read_text() == "new"


WORK = {
    "label": lambda book: book["labels"].cell(2, 6, "agree"),
    "formula": lambda book: book["labels"].cell(2, 6, '="agree"'),
    "note": lambda book: book["labels"].cell(3, 7, "hard"),
    "second coder": lambda book: book["labels"].cell(3, 9, 0),
    "line below": lambda book: book["labels"].cell(9, 1, "stopped here"),
    "own sheet": lambda book: book.create_sheet("mine").cell(1, 1, "agree"),
    "guide": lambda book: book["guide"].cell(9, 1, "Sarcasm is disagree"),
    "remark": lambda book: setattr(book["labels"]["E2"], "comment", Comment("hm", "me")),
    "colour": lambda book: setattr(book["labels"]["E2"], "fill", PatternFill("solid", "FF0000")),
}


@pytest.mark.parametrize("work", WORK)
def test_a_workbook_that_was_worked_on_is_kept(tmp_path, work):
    assert_kept(edited(tmp_path / "sheet.xlsx", WORK[work]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("old", "new"),
    [(",,,", ",agree,,"), (",,,", ",,hm,"), ('9"\n', '9",agree\n'), ('"No."', '"No.')],
)
def test_a_text_sheet_that_was_worked_on_is_kept(tmp_path, old, new, encoding):
    path = drawn(tmp_path / "sheet.csv")
    path.write_text(path.read_text("utf-8-sig").replace(old, new, 1), encoding)
    assert_kept(path)


def test_audit_keeps_a_filled_sheet(tmp_path, graphs):
    before = (path := edited(tmp_path / "sheet.xlsx", WORK["label"])).read_bytes()
    with pytest.raises(dg.DebateGraphError, match="holds labels"):
        dg.draw_audit(graphs, output=path, overwrite=True)
    assert path.read_bytes() == before


def test_a_damaged_workbook_is_named_and_kept(tmp_path):
    content = bytearray((path := edited(tmp_path / "sheet.xlsx", WORK["label"])).read_bytes())
    with ZipFile(path) as archive:
        part = archive.getinfo("xl/worksheets/sheet1.xml")
    content[part.header_offset + 30 + len(part.filename)] = 0xFF  # no kind of deflate block
    path.write_bytes(content)
    with pytest.raises(dg.DebateGraphError, match=r"sheet\.xlsx: .* cannot be read"):
        read_labels(path)
    assert_kept(path)


def test_a_far_formatted_cell_costs_nothing(tmp_path):
    def edit(book):
        book["labels"]["F2"], book["labels"]["A1048576"].font = "agree", Font(bold=True)

    path, started = edited(tmp_path / "sheet.xlsx", edit), time.process_time()
    assert [label.value for label in read_labels(path)] == ["agree", ""]
    assert time.process_time() - started < 5


@pytest.mark.parametrize("header", ["label,Label", "Label,label"])
def test_the_label_column_is_the_one_that_is_spelt_so(tmp_path, header):
    (path := tmp_path / "l.csv").write_text(f"id,text,{header}\na,x,{header}\n")
    for name in ("label", "Label"):
        assert read_labels(path, name)[0].value == read_texts(path, ["text"], name)[0].value == name
    assert read_labels(path)[0].value == "label"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, ["Yes", "No"]) for name in ("text", "Body", "title", "author", "date", "notes")),
        ("said", ["Trams cost far too much.", "No, they last for decades."]),
        ("who", [f"user{n}" for n in range(20)]),
    ],
)
def test_a_column_that_is_plainly_no_label_is_not_guessed(tmp_path, name, cells):
    rows = "".join(f"c{n};{cell}\n" for n, cell in enumerate(cells))
    (path := tmp_path / "l.csv").write_text(f"id;{name}\n{rows}")
    with pytest.raises(dg.DebateGraphError, match=r"l\.csv: .*`LabelSettings.column`"):
        read_labels(path)
    assert [label.value for label in read_labels(path, name)] == cells


@pytest.mark.parametrize(("name", "cells"), [("stance", ["pro", "con"]), ("score", range(30))])
def test_the_only_other_column_is_the_label(tmp_path, name, cells):
    rows = "".join(f"c{n},{cell}\n" for n, cell in enumerate(cells))
    (path := tmp_path / "l.csv").write_text(f"id,{name}\n{rows}")
    assert [label.value for label in read_labels(path)] == list(map(str, cells))
