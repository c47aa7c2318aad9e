import os

import pytest
import torch

from debategraph import DebateGraphError, TrainSettings
from debategraph.training import loop
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.loop import Task, fit


class Line(Task):
    """Training pulls one number towards 1; validation wants it at ``wanted``."""

    def __init__(self, wanted):
        super().__init__()
        self.value, self.wanted = torch.nn.Parameter(torch.zeros(())), wanted

    def training_batches(self, seed):
        return [1.0, None]

    def validation_batches(self):
        return [self.wanted]

    def forward(self, target):
        return {"gap": None if target is None else (self.value - target).square()}


SETTINGS = TrainSettings(epochs=30, learning_rate=0.1, patience=2)


def test_stops_early_and_keeps_the_best_epoch():
    task = Line(0.3)
    history = fit(task, SETTINGS)
    losses = [epoch.validation["gap"] for epoch in history.epochs]
    assert len(losses) - 1 == history.best + 2 < 30
    assert task(0.3)["gap"].item() == min(losses) < 0.01
    assert history.epochs[1].idle_batches == {"gap": 1}


def test_a_pretrained_start_is_kept_if_training_only_harms():
    task = Line(-1.0)
    assert fit(task, SETTINGS, pretrained=True).best == 0
    assert task.value.item() == 0


def test_a_loss_that_is_not_finite_stops_training():
    task = Line(0.0)
    task.value.data.fill_(torch.inf)
    with pytest.raises(DebateGraphError, match="'gap' became inf"):
        fit(task, SETTINGS)


@pytest.fixture
def scalers(monkeypatch):
    """Accelerate gives a loss scaler on a GPU only; these are the same class on the CPU."""
    made, usual = [], loop.new_accelerator

    def with_scaler():
        accelerator = usual()
        accelerator.scaler = torch.amp.GradScaler("cpu", growth_interval=5)
        made.append(accelerator.scaler)
        return accelerator

    monkeypatch.setattr(loop, "new_accelerator", with_scaler)
    return made


def test_fp16_gradients_are_unscaled_and_an_overflow_skips_its_step(scalers, monkeypatch):
    task, clip, gradients = Line(0.3), torch.nn.utils.clip_grad_norm_, []
    monkeypatch.setattr(task, "training_batches", lambda seed: [1e34, 0.2, 0.3])
    monkeypatch.setattr(task, "forward", lambda target: {"gap": -task.value * target})

    def watched(*args, **options):
        gradients.append(task.value.grad.item())
        return clip(*args, **options)

    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", watched)
    fit(task, TrainSettings(epochs=1))
    assert gradients == pytest.approx([-torch.inf, -0.2, -0.3])
    assert 0 < task.value.item() < 0.01


def test_a_resumed_run_keeps_its_loss_scale(scalers, tmp_path):
    def interrupt(epoch):
        if epoch.epoch == 3:
            raise KeyboardInterrupt

    def task():
        made = Line(1.0)
        made.training_batches = lambda seed: [1.0, 2.0]
        return made

    settings, checkpoint = TrainSettings(epochs=5), Checkpoint(tmp_path / "c", "key")
    fit(task(), settings)
    with pytest.raises(KeyboardInterrupt):
        fit(task(), settings, checkpoint=checkpoint, log=interrupt)
    fit(task(), settings, checkpoint=checkpoint)
    unbroken, _, resumed = (scaler.state_dict() for scaler in scalers)
    assert resumed == unbroken and resumed["scale"] == 2**18


def test_a_gpu_trains_with_deterministic_kernels(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    with loop._repeatable(torch.device("cuda")):
        assert torch.are_deterministic_algorithms_enabled()
        assert os.environ == {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    assert not torch.are_deterministic_algorithms_enabled()
