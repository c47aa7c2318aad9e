import json
import os
import subprocess
import sys

import pytest
import typer
from huggingface_hub import constants

import debategraph as dg
from debategraph.cli import app, main
from tests.helpers import SAMPLE


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs a command in a scratch folder; gives its output, or its error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["debategraph", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_help_shows_examples(command, name):
    assert f"debategraph {name}" in command(name, "--help").partition("Examples:")[2]


def test_help_imports_nothing_heavy():
    code = "import sys, debategraph.cli; print({'torch', 'numpy', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_demo_prints_no_warning(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "debategraph", "demo"],
        cwd=tmp_path,
        env={k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_"))}
        | {"HOME": str(tmp_path), "HF_HOME": constants.HF_HOME},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Embedded 66 posts and comments" in done.stdout
    assert "warn" not in done.stderr.lower()
    assert not list(tmp_path.rglob("Microsoft"))  # where ONNX Runtime would keep its telemetry
    assert "attacks" in (tmp_path / "debategraph-demo/threads/1.html").read_text()


def test_a_config_file_and_flags_combine(command, graphs, tmp_path):
    (tmp_path / "c.toml").write_text(
        '[encoder]\nhidden = 8\n[training]\nepochs = 9\n[[loss]]\nname = "hierarchical"\nweight = 0.5\n'
    )
    command(
        "train",
        graphs,
        "-o",
        "m",
        "--config",
        "c.toml",
        "--epochs",
        1,
        "--loss",
        "infonce",
        "--conv",
        "rgcn",
    )
    [_, epoch] = map(json.loads, (tmp_path / "m/metrics.jsonl").read_text().splitlines())
    assert list(epoch["train"]) == ["hierarchical", "infonce"]
    settings = dg.DebateEncoder.from_pretrained(tmp_path / "m").settings
    assert (settings.hidden, settings.conv) == (8, "rgcn")


def test_embed_search_and_show(command, graphs, model, tmp_path):
    assert "66 vectors" in command("embed", graphs, "--model", model, "-o", "e.parquet")
    assert (
        len(
            command(
                "neighbours", "e.parquet", "--id", "d1c01", "-k", 3, "--graphs", graphs
            ).splitlines()
        )
        == 3
    )
    command("show", graphs, "--thread", "demo2")
    assert "Homework should be" in (tmp_path / "thread-demo2.html").read_text()


def test_tables_and_an_audit(command, graphs, tmp_path):
    assert "comments: 66 rows" in command("tables", graphs, "-o", "t", "--format", "Parquet")
    assert "58 replies, which is all that there are" in command("audit", graphs, "-o", "a.xlsx")
    assert "already exists" in command("audit", graphs, "-o", "a.xlsx")
    (tmp_path / "mine.csv").write_text("id,label,second\nd1c01,,Disagree\nd1c05,,agree\n")
    said = command("audit", graphs, "--labels", "mine.csv", "--label-column", "second")
    assert "Your labels of 2 of 58 replies" in said


def test_threads_by_keyword_and_by_a_list(command, tmp_path):
    (tmp_path / "ids.txt").write_text("demo1\ndemo2\n")
    said = command("ingest", *SAMPLE, "-o", "c", "--thread-ids", "ids.txt", "--keyword", "homework")
    assert "in 1 thread\n" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ingest", "nope.zst", "-o", "c"], "nope.zst: no such file"),
        (
            ["ingest", SAMPLE[0], "-o", "c", "--column", "txt=a"],
            "unknown field 'txt'; choose from text",
        ),
        (["ingest", SAMPLE[0], "-o", "c", "--since", "soon"], "'soon' is not a date"),
        (
            ["build", SAMPLE[0], "-o", "g", "--miner", "rulez"],
            "unknown miner 'rulez'; choose from rules",
        ),
        (["run", SAMPLE[0], "-o", "o", "--loss", "hierarchcal"], "choose from hierarchical"),
        (["run", SAMPLE[0], "-o", "o", "--loss", "infonce:temperature=hot"], "must be a number"),
        (["run", SAMPLE[0], "-o", "o", "--loss", "supcon:chunk=x"], "must be a number"),
        (["run", SAMPLE[0], "-o", "o", "--loss", "hierarchical:weight=nan"], "must be a number"),
        (["run", SAMPLE[0], "-o", "o", "--lr", "nan"], "learning_rate must be a number"),
        (["run", SAMPLE[0], "-o", "o", "--validation", "nan"], "validation must be a number"),
        (["audit", "."], "give -o SHEET to draw a sample"),
        (["audit", ".", "--labels", "a.csv", "--seed", 0], "do not go with --labels"),
        (["audit", ".", "-o", "a.csv", "--width", 0.1], "need --labels"),
        (["audit", ".", "--labels", "a.csv", "--width", 10], "0.1 for ±5 points, not 10"),
        (["claims", ".", "--similarity", 75], "similarity must be above 0 and at most 1"),
        (["search", ".", " "], "the text to search for is empty"),
        (["embed", ".", "-o", "e.parquet"], "not a debategraph graphs folder"),
        (["train", ".", "-o", "m", "--head", "oll"], "--head needs --labels"),
        (["evaluate", ".", "--shots", 20], "--shots needs --labels"),
        (["train", ".", "-o", "m", "--freeze", "--fine-tune"], "it excludes --fine-tune"),
        (["train", ".", "-o", "m", "--labels", "links", "--bins", 1], "give --labels links alone"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(command, tmp_path, arguments, message):
    said = command(*arguments)
    assert said.startswith("error: ")
    assert message in said
    assert "\n" not in said
    assert not list(tmp_path.iterdir())


def test_an_unreachable_hub_is_one_sentence(command, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "huggingface.co is out of reach" in command(
        "build", SAMPLE[0], "-o", "g", "--backbone", "no-such/model"
    )


def test_a_build_imports_no_library_of_training():
    code = "import sys, debategraph.building.build; print({'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
