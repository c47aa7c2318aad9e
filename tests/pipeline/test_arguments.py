"""What the stages do with what they are given: flags win, and no graph counts twice."""

import shutil

import pytest

import debategraph as dg
from debategraph.cli import app


@pytest.mark.parametrize(
    ("file", "flag", "expected"),
    [
        ("freeze = false", "--freeze", "freeze: `True`"),
        ("fine_tune = true", "--freeze", "fine_tune: `False`"),
        ("fine_tune = false", "--fine-tune", "fine_tune: `True`"),
        ("probe = true", "--no-probe", "probe: `False`"),
        ("probe = false", "--probe", "probe: `True`"),
        (
            "probe = false\nfreeze = true",
            "--seed=1",
            "freeze: `True`\n- fine_tune: `False`\n- probe: `False`",
        ),
    ],
)
def test_flags_win_over_the_config_file(tmp_path, graphs, model, file, flag, expected):
    (tmp_path / "c.toml").write_text(f"[training]\nepochs = 0\n{file}")
    options = ["--labels", "column:score", "--bins", "5", "--config", tmp_path / "c.toml", flag]
    command = ["train", graphs, "-o", tmp_path / "m", "--init", model, *options]
    app(list(map(str, command)), standalone_mode=False)
    assert expected in (tmp_path / "m/README.md").read_text()


@pytest.mark.parametrize("stage", ["embed", "predict", "export", "train", "evaluate", "compare"])
def test_the_same_graphs_twice_are_refused(tmp_path, graphs, dataset, model, stage):
    labels = dg.LabelSettings("column:score", bins=(5,))
    options = {
        "embed": {"model": model, "output": tmp_path / "e.npy"},
        "predict": {"model": tmp_path / "head", "output": tmp_path / "p.csv"},
        "export": {"output": tmp_path / "t.jsonl"},
        "train": {"output": tmp_path / "m"},
        "evaluate": {"model": model, "labels": labels, "text_model": None},
        "compare": {"labels": labels, "models": ["plain:epochs=0"]},
    }[stage]
    if stage == "predict":
        dg.train(graphs, output=tmp_path / "head", labels=labels, settings=dg.TrainSettings(0))
    with pytest.raises(dg.DebateGraphError, match=r"demo1 is in the graphs more than once.*copy"):
        getattr(dg, stage)(graphs, shutil.copytree(graphs, tmp_path / "copy"), **options)
    if stage != "export":
        with pytest.raises(dg.DebateGraphError, match="more than once"):
            getattr(dg, stage)(dataset.joined(dataset[:1]), **options)
