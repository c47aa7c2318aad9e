"""The commands that lead from graphs to a finding."""

import subprocess
import sys

import pytest

import debategraph as dg
from debategraph.cli import app, main

HEAVY = {"torch", "torch_geometric", "transformers", "accelerate", "onnxruntime", "sklearn"}
HEAVY |= {"scipy.stats", "debategraph.models.encoder", "debategraph.building.builder"}
_PRINT_MODULES = """
import sys
from debategraph.cli import app
app(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
"""


def printed(*words):
    """A command's lines, and last of all the modules that it has imported."""
    line = [sys.executable, "-c", _PRINT_MODULES, *words]
    return subprocess.check_output(line, text=True).splitlines()


@pytest.mark.parametrize(
    "command",
    [
        "tables -o {folder}/tables",
        "audit -o {folder}/sheet.xlsx",
        "audit --labels {folder}/labels.csv",
        "export -o {folder}/threads.graphml",
    ],
)
def test_no_model_library_is_imported(command, graphs, tmp_path):
    (tmp_path / "labels.csv").write_text("id,label\nd1c01,disagree\n")
    name, *options = (word.format(folder=tmp_path) for word in command.split())
    modules = set(printed(name, graphs, *options)[-1].split())
    assert "debategraph.data.store" in modules
    assert modules & HEAVY == set()


def test_neighbours_needs_no_model_library(graphs, model, tmp_path):
    dg.embed(graphs, output=tmp_path / "e.parquet", model=model)
    *lines, modules = printed(
        "neighbours", tmp_path / "e.parquet", "--id=d1c01", "--graphs", graphs
    )
    assert len(lines) == 10
    assert set(modules.split()) & HEAVY == set()


def test_an_error_names_the_argument_in_python_and_the_option_here(graphs, tmp_path, monkeypatch):
    output = str(tmp_path / "threads.graphml")
    with pytest.raises(dg.DebateGraphError, match=r"`keep` names .* needs `share=True`"):
        dg.export(graphs, output=output, keep=["flair"])
    monkeypatch.setattr(sys, "argv", ["", "export", str(graphs), "-o", output, "--keep", "flair"])
    with pytest.raises(SystemExit, match=r"--keep names .* needs --share$"):
        main()


def test_show_takes_a_least_confidence(graphs, tmp_path):
    def links(least):
        page = tmp_path / f"{least}.html"
        app(
            ["show", str(graphs), "-o", str(page), "--min-confidence", least], standalone_mode=False
        )
        return page.read_text().count('class="link ')

    assert links("0") > links("1")
