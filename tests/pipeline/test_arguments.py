"""What the stages do with what they are given: flags win, no graph counts twice, nothing changes."""

import shutil
from copy import deepcopy
from functools import partial

import pytest
import torch
from pytorch_metric_learning.losses import ProxyAnchorLoss
from safetensors.torch import load_file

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


@pytest.mark.parametrize(
    "stage", ["init", "freeze", "fine-tune", "encoder", "embed", "show", "predict", "evaluate"]
)
def test_the_callers_encoder_stays_as_it_is(tmp_path, dataset, model, stage):
    labels, output = dg.LabelSettings("column:score", bins=(5,)), tmp_path / "out"
    if stage == "predict":
        dg.train(
            dataset, output=(model := tmp_path / "h"), labels=labels, settings=dg.TrainSettings(0)
        )
    encoder = dg.DebateEncoder.from_pretrained(model).train()
    weights, moved = deepcopy(encoder.state_dict()), []
    encoder.info._apply = partial(_watched_apply, encoder.info, moved, id(encoder.info))

    def train(role, **changes):
        settings = dg.TrainSettings(epochs=1, validation=0, **changes)
        dg.train(dataset[:2], output=output, labels=labels, settings=settings, **{role: encoder})

    {
        "init": lambda: train("init"),
        "freeze": lambda: train("init", freeze=True),
        "fine-tune": lambda: train("init", fine_tune=True),
        "encoder": lambda: train("encoder"),
        "embed": lambda: dg.embed(dataset, model=encoder, output=output),
        "show": lambda: dg.show(dataset, model=encoder),
        "predict": lambda: dg.predict(dataset, model=model, encoder=encoder, output=output),
        "evaluate": lambda: dg.evaluate(dataset, model=encoder, labels=labels, text_model=None),
    }[stage]()
    torch.testing.assert_close(encoder.state_dict(), weights, atol=0, rtol=0)
    assert encoder.training and not moved
    assert all(p.requires_grad and p.grad is None for p in encoder.parameters())


def _watched_apply(module, moved, watched, *args):
    """Behind ``to`` and ``cpu``. A copy has another id."""
    if id(module) == watched:
        moved.append(module)
    return type(module)._apply(module, *args)


def test_the_callers_loss_stays_as_it_is(tmp_path, dataset):
    shape = dg.EncoderSettings()
    loss = ProxyAnchorLoss(6, dg.DebateEncoder(dataset.features, shape).out_channels)
    proxies, settings = loss.proxies.detach().clone(), dg.TrainSettings(epochs=1, validation=0)
    objective = dg.Metric(loss, on="thread")
    dg.train(dataset, losses=[objective], encoder=shape, output=tmp_path / "m", settings=settings)
    [trained] = load_file(tmp_path / "m/objectives.safetensors").values()
    assert loss.proxies.equal(proxies) and not trained.equal(proxies)
