import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def printed(capsys, monkeypatch, graphs):
    def run(name):
        monkeypatch.setattr("sys.argv", [name, str(graphs)])
        runpy.run_path(str(EXAMPLES / name))
        return capsys.readouterr().out

    return run


def test_to_hetero(printed):
    assert "'comment': (66, 16)" in printed("to_hetero.py")


@pytest.mark.parametrize("name", ["custom_loss.py", "grace.py", "labelled_nodes.py"])
def test_the_loss_falls(printed, name):
    first, last = map(float, re.findall(r"\d+\.\d+", printed(name)))
    assert last < 0.9 * first


def test_hugging_face_trainer(printed):
    assert "predicted stars: [0, 1, 2, 3, 4]" in printed("hugging_face_trainer.py")


def test_own_stances(printed):
    counts = re.findall(r"(\d+) of (\d+) replies", printed("own_stances.py"))
    assert len(counts) == 3 and sum(int(count) for count, _ in counts) == int(counts[0][1]) > 50
