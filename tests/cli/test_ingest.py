import pytest
from typer.testing import CliRunner

import debategraph as dg
from debategraph.cli import app
from debategraph.cli.messages import with_options
from debategraph.ingestion import reading as preview
from tests.helpers import SAMPLE

TABLE = "id,to,user,text,mood\n1,,ida,Elms?,calm\n2,1,jo,Yes\x1b.,calm\n3,2,kim,No.,sour\n"


def ingest(*arguments):
    result = CliRunner().invoke(app, ["ingest", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.output.splitlines()


def test_a_warning_comes_first_and_its_option_mends_it(tmp_path):
    (path := tmp_path / "t.csv").write_text(TABLE)
    _, lines = ingest(path, "-o", tmp_path / "a")
    assert lines[0].startswith("warning: no reply found")
    assert "--column parent_id=NAME" in lines[0]
    assert lines[2:4] == ["  t.csv: id=id, author=user, text=text", "    unread: to, mood"]
    _, lines = ingest(path, "-o", tmp_path / "b", "--column", "parent_id=to")
    assert lines[0] == "Read 3 rows: kept 2 comments and 1 post in 1 thread"


def test_a_dry_run_shows_a_thread_and_writes_nothing(tmp_path):
    (path := tmp_path / "t.csv").write_text(TABLE)
    code, lines = ingest(path, "--dry-run", "--column", "parent=to", "-o", tmp_path / "c")
    assert (code, list(tmp_path.iterdir())) == (0, [path])
    assert lines[1] == "  t.csv: id=id, parent_id=to, author=user, text=text"
    assert lines[4:8] == ["  1, by ida", "  | Elms?", "    2, by jo", "    | Yes ."]
    assert ingest(path)[0] == 2


def test_a_dry_run_reads_only_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(preview, "MOST_ROWS", 10)
    (path := tmp_path / "t.csv").write_text(
        "id,text\n" + "".join(f"{n},x\n" for n in range(3000)) + ",x"
    )
    code, lines = ingest(path, "--dry-run")
    assert code == 0
    assert "  note: only the start was read: at most 10 rows a file, and 50 files" in lines


@pytest.mark.parametrize("name", ["why?", "a*", "[x]", "it's", 'a"b', "a\\b?", "id=5", "~", "a:b"])
def test_any_name_will_do_for_the_output(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert ingest(*SAMPLE, "-o", name)[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert sum(len(thread.comments) for thread in dg.read_threads(name)) == 66


def test_any_name_will_do_for_the_temporary_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "it's [a] *?").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    assert len(list(dg.read_threads(*SAMPLE))) == 6
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("argument", "option"),
    [
        ('`columns={"text": "Said", "id": "Nr"}`', "--column text=Said --column id=Nr"),
        ('`columns={"parent_id": "Answer to"}`', "--column 'parent_id=Answer to'"),
        ("`day_first=True` or `day_first=False`", "--day-first or --month-first"),
        ("`keywords_in` needs `keywords`", "--keyword-in needs --keyword"),
        ('`timezone="Europe/Berlin"`', "--timezone Europe/Berlin"),
        ('`keep=["a", "b"]`, `seed=0`, `sample=N`', "--keep a --keep b, --seed 0, --sample N"),
        ("`text=False`, `LabelSettings.column`", "--no-text, --label-column"),
        ("`forward`, `share=False`, `seed=None`", "`forward`, `share=False`, `seed=None`"),
    ],
)
def test_an_argument_is_shown_as_the_option_to_type(argument, option):
    assert with_options(argument) == option


def test_a_logged_warning_names_an_option_only_on_the_command_line(tmp_path, capsys):
    (path := tmp_path / "t.csv").write_text(TABLE)
    result = CliRunner().invoke(app, ["export", str(path), "-o", str(tmp_path / "t.jsonl")])
    assert "--column parent_id=NAME" in result.stderr
    list(dg.read_threads(path))
    assert '`columns={"parent_id": "NAME"}`' in capsys.readouterr().err


def test_a_comment_that_looks_like_an_argument_is_shown_as_written(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,text\n1,warning: set `seed=0`\n")
    assert "  | warning: set `seed=0`" in ingest(path, "--dry-run")[1]
