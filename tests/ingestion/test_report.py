"""What report.json says of a reading, and what it keeps to itself."""

import json
from pathlib import Path

import pytest

import debategraph as dg
from tests.helpers import SAMPLE, comment, ndjson, post, write_rows


def dump(path, words="Trams?"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"id,parent_id,text\n1,,{words}\n2,1,Not {words}\n")
    return path


@pytest.mark.parametrize("relative", [False, True])
def test_the_report_does_not_say_where_the_inputs_live(tmp_path, monkeypatch, relative):
    folder = dump(tmp_path / "private/study/dumps/a.csv").parent
    (folder / "b.jsonl").write_bytes(ndjson([post(), comment("a")]) + b"{cut\n")
    (folder / "notes.md").write_text("To do")
    (here := tmp_path / "x/y").mkdir(parents=True)
    monkeypatch.chdir(here)
    report = dg.ingest(Path("../../private/study/dumps") if relative else folder, output="c")
    assert [file["path"] for file in report["files"]] == ["a.csv", "b.jsonl"]
    assert [note.split(":")[0] for note in report["notes"]] == ["notes.md", "b.jsonl, line 3"]
    assert report["warnings"][0].startswith("a.csv: no authors")
    assert "private" not in Path("c/report.json").read_text()


def test_files_of_one_name_are_told_apart_by_as_little_as_will_do(tmp_path):
    first = dump(tmp_path / "private/study/2023/a.csv")
    second = dump(tmp_path / "disk/2024/a.csv", "Elms?")
    report = dg.ingest(first, second, output=tmp_path / "c")
    assert [file["path"] for file in report["files"]] == ["2023/a.csv", "2024/a.csv"]
    assert [thread.id for thread in dg.read_threads(tmp_path / "c")] == ["1@2023", "1@2024"]


def test_the_home_folder_is_not_named(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "jdoe"))
    inputs = dump(tmp_path / "jdoe/a.csv"), dump(tmp_path / "disk/a.csv", "Elms?")
    assert "jdoe" not in json.dumps(dg.ingest(*inputs, output=tmp_path / "c"))


def test_each_reading_records_its_options(tmp_path):
    def selection(*inputs, output, **settings):
        report = dg.ingest(*inputs, output=tmp_path / output, settings=dg.ReadSettings(**settings))
        return report["selection"]

    assert selection(*SAMPLE, output="all") == [{}]
    listed = ["demo1", "demo2", "demo3"]
    first = {"sample": 2, "sample_seed": 0, "thread_ids": 3, "anonymised": True}
    assert selection(*SAMPLE, output="a", sample=2, thread_ids=listed, anonymise="pepper") == [
        first
    ]
    assert "pepper" not in (tmp_path / "a/report.json").read_text()
    assert selection(tmp_path / "a", output="b") == [first]
    assert selection(tmp_path / "b", output="c", keywords="the") == [first, {"keywords": ["the"]}]


def test_a_dropped_line_is_said_to_a_program_too(tmp_path, capsys):
    path = write_rows(tmp_path / "d.jsonl", [post(), comment("a"), comment("b")])
    assert len(next(dg.read_threads(path)).comments) == 3
    assert capsys.readouterr().err == ""
    path.write_bytes(path.read_bytes() + b'{"id": "c", "body": "No.",}\n')
    assert len(next(dg.read_threads(path)).comments) == 3
    said = capsys.readouterr().err
    assert "warning: dropped 1 row as broken line" in said
    assert "note: d.jsonl, line 4" in said
