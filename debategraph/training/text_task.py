"""Fine-tuning a text classifier on a table."""

from collections.abc import Sequence

import torch
from torch import nn

from debategraph.models.text_classifier import TextClassifier, Texts
from debategraph.text.windows import Window
from debategraph.training.loop import Task, Terms, shuffled_batches
from debategraph.training.objectives import Objective, Step, weighted_terms

Batch = list[tuple[list[Window], int]]
HEAD_RATE = 5.0  # a new head needs larger steps than a trained backbone


class TextTask(Task):
    def __init__(
        self,
        model: TextClassifier,
        objectives: Sequence[Objective],
        split: Sequence[Sequence[tuple[Texts, int]]],
        batch_size: int,
    ) -> None:
        super().__init__()
        self.model, self.objectives, self.batch_size = model, nn.ModuleList(objectives), batch_size
        self.train_set, self.validation_set = (
            list(zip(model.windows([t for t, _ in part]), [y for _, y in part], strict=True))
            if part
            else []
            for part in split
        )

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        new = [*self.model.head.parameters(), *self.objectives.parameters()]
        return [(list(self.model.backbone.parameters()), 1.0), (new, HEAD_RATE)]

    def training_batches(self, seed: int) -> list[Batch]:
        return shuffled_batches(self.train_set, self.batch_size, seed)

    def validation_batches(self) -> list[Batch]:
        return shuffled_batches(self.validation_set, self.batch_size, 0)

    def forward(self, batch: Batch) -> Terms:
        vectors = self.model([windows for windows, _ in batch])
        labels = torch.tensor([label for _, label in batch], device=vectors.device)
        network = self.model.head.network
        assert network
        views, nobody = network.views([vectors]), torch.full_like(labels, -1)
        step = Step(vectors, nobody, nobody, nobody, labels, views, network(views[-1]))
        return weighted_terms(self.objectives, step)
