"""Training an encoder on batches of threads."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import cast

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from debategraph.graph.batching import Plan, ThreadBatches
from debategraph.graph.dataset import DebateDataset
from debategraph.graph.schema import node_values
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head, node_parts
from debategraph.training.gather import gathered
from debategraph.training.loop import Task, Terms
from debategraph.training.objectives import Objective, Step, explained, learned_rows, weighted_terms

Batch = tuple[ThreadBatches, Plan]


class GraphTask(Task):
    """An encoder, and perhaps a head, under the weighted sum of some objectives."""

    def __init__(
        self,
        encoder: DebateEncoder,
        objectives: Sequence[Objective],
        training: DebateDataset,
        validation: DebateDataset,
        batch_size: int,
        head: Head | None = None,
    ) -> None:
        super().__init__()
        self.encoder, self.head, self.objectives = encoder, head, nn.ModuleList(objectives)
        self.train_set = ThreadBatches(training, batch_size)
        self.validation_set = ThreadBatches(validation, batch_size)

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
        node = data["comment"]
        rows = learned_rows(data)
        users = node_values(data, "comment", "author")
        threads = [data.thread_id[graph] for graph in node.batch.tolist()]
        authors = [user and f"{thread} {user}" for thread, user in zip(threads, users, strict=True)]
        labels = (_codes(names).to(rows.device)[rows] for names in (threads, authors, users))
        encoding = self.encoder.encode(data)
        step = Step(encoding.comment[rows], next(labels), next(labels), next(labels))
        step.blocks = {name: block[rows] for name, block in encoding.blocks.items()}
        for objective in cast(Iterable[Objective], self.objectives):
            with explained(objective.name, objective.options):
                step.extra |= objective.prepare(
                    data, lambda view: self.encoder(view)["comment"][rows]
                )
        if self.head:
            kind = self.head.config.node
            known = (node.owned if kind == "comment" else node.owned[encoding.owner]) & (
                data[kind].y >= 0
            )
            step.views = self.head.views([part[known] for part in node_parts(encoding, kind)])
            step.label, step.logits = data[kind].y[known], self.head(step.views[-1])
        return step


def _codes(names: Sequence[str]) -> Tensor:
    """A number for each name that every process agrees on; -1 for no name."""
    digests = [hashlib.blake2b(name.encode(), digest_size=7).digest() for name in names]
    return torch.tensor(
        [int.from_bytes(d) if n else -1 for n, d in zip(names, digests, strict=True)]
    )
