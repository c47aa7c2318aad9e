import pytest
import torch

from debategraph import DebateGraphError, TrainSettings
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
