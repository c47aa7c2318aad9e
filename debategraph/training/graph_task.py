"""Training an encoder on batches of threads."""

from collections.abc import Iterable, Sequence
from typing import cast

import torch.distributed as dist
from torch import nn
from torch_geometric.data import HeteroData

from debategraph.data.batching import Plan, ThreadBatches
from debategraph.data.dataset import DebateDataset
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head
from debategraph.models.items import WHOLE_THREADS, Items
from debategraph.training.gather import gathered
from debategraph.training.loop import Task, Terms
from debategraph.training.objectives import Encode, Objective, Step, explained, weighted_terms
from debategraph.training.settings import TrainSettings

Batch = tuple[ThreadBatches, Plan]
ANCESTORS = 64  # of a piece of a thread that is larger than a batch
BACKBONE_RATE = 3e-5


class GraphTask(Task):
    """An encoder, and perhaps a head, under the weighted sum of some objectives."""

    def __init__(
        self,
        encoder: DebateEncoder,
        objectives: Sequence[Objective],
        training: DebateDataset,
        validation: DebateDataset,
        settings: TrainSettings,
        head: Head | None = None,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head
        self.objectives = nn.ModuleList(objectives)
        whole = bool(head and head.config.node in WHOLE_THREADS)
        self.train_set, self.validation_set = (
            ThreadBatches(part, settings.batch_size, whole, ANCESTORS, keep=True)
            for part in (training, validation)
        )
        self.backbone_share = min(1.0, BACKBONE_RATE / (settings.learning_rate or 1))

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        if not self.encoder.backbone:
            return super().parameter_groups()
        backbone = dict.fromkeys(self.encoder.backbone.parameters())
        others = [parameter for parameter in self.parameters() if parameter not in backbone]
        return [(others, 1.0), (list(backbone), self.backbone_share)]

    def training_batches(self, seed: int) -> list[Batch]:
        return [(self.train_set, plan) for plan in self.train_set.plan(seed)]

    def validation_batches(self) -> list[Batch]:
        return [(self.validation_set, plan) for plan in self.validation_set.plan(0)]

    def forward(self, batch: Batch) -> Terms:
        source, plan = batch
        rank, ranks = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
        share = plan[len(plan) * rank // ranks : len(plan) * (rank + 1) // ranks]
        data = source.load(share or plan[:1])
        if not share:  # a process with nothing to do still takes part, with no rows
            data["comment"].owned.zero_()
        step = self._step(data.to(next(self.parameters()).device))
        return weighted_terms(self.objectives, gathered(step) if ranks > 1 else step)

    def _step(self, data: HeteroData) -> Step:
        data = self.encoder.read(data)
        encode = Encode(self.encoder, data)
        encoding = self.encoder.encode(data)
        rows = encode.rows
        thread, author, user = (codes[rows] for codes in encode.groups.values())
        step = Step(encoding.comment[rows], thread, author, user)
        step.blocks = {name: block[rows] for name, block in encoding.blocks.items()}
        for objective in cast(Iterable[Objective], self.objectives):
            with explained(objective.name, objective.options):
                step.extra |= objective.prepare(data, encode)
        if self.head:
            items = Items(self.head.config.node, data, encoding)
            known = items.labels >= 0
            step.views = self.head.views([part[known] for part in items.parts()])
            step.label, step.logits = items.labels[known], self.head(step.views[-1])
        return step
