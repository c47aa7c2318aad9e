"""Training an encoder on batches of threads."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, Self, cast

import torch
import torch.distributed as dist
from accelerate import PartialState
from accelerate.utils import gather, pad_across_processes
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from debategraph.data.batching import Plan, ThreadBatches, on_device
from debategraph.data.dataset import DebateDataset
from debategraph.data.levels import LEVELS
from debategraph.data.schema import node_values
from debategraph.errors import DebateGraphError
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head
from debategraph.models.inputs import with_features
from debategraph.models.interface import EncodedBatch
from debategraph.training.loop import Task, Terms
from debategraph.training.objectives import Objective, Step, ViewEncoder, explained, weighted_terms
from debategraph.training.settings import TrainSettings


def gathered(step: Step) -> Step:
    """The rows of all the processes, in their order. Each gets the gradient of its own rows."""
    return Step(**{field.name: _join(getattr(step, field.name)) for field in fields(step)})


def _join(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _join(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_join(item) for item in value]
    return value if value is None else _join_rows(value)


def _join_rows(rows: Tensor) -> Tensor:
    state = PartialState()
    counts = gather(torch.tensor([len(rows)], device=rows.device)).tolist()
    padded = pad_across_processes(torch.cat([rows.detach(), rows.new_zeros(1, *rows.shape[1:])]))
    padded = padded.to(rows.dtype)  # padding turns a mask into integers, in some processes alone
    parts = [
        part[:count] for part, count in zip(gather(padded).chunk(len(counts)), counts, strict=True)
    ]
    # The processes' gradients are averaged, but those of separate rows should add up.
    if rows.requires_grad:
        parts[state.process_index] = rows.detach() + (rows - rows.detach()) * len(counts)
    return torch.cat(parts)


Batch = tuple[ThreadBatches, Plan]
ANCESTORS = 64  # of a piece of a thread that is larger than a batch
BACKBONE_RATE = 3e-5


class GraphTask(Task):
    """An encoder, and perhaps a head, under the weighted sum of some objectives."""

    def __init__(
        self,
        encoder: nn.Module,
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
        self.is_frozen = settings.freeze
        if not list(self.parameters()):
            raise DebateGraphError(f"{type(encoder).__name__} has no weights to train")
        whole = bool(head and LEVELS[head.level].whole_threads)
        self.train_set, self.validation_set = (
            ThreadBatches(part, settings.batch_size, whole, ANCESTORS, keep=True)
            for part in (training, validation)
        )
        self.groups = GroupNumbers(training, validation)
        self.blocks, self.masked_blocks = (
            {name for one in objectives if one.is_masked == is_masked for name in one.blocks}
            for is_masked in (False, True)
        )
        self.is_masked = not head and all(objective.is_masked for objective in objectives)
        self.backbone_share = min(1.0, BACKBONE_RATE / (settings.learning_rate or 1))

    def train(self, mode: bool = True) -> Self:
        """A frozen encoder stays in eval mode, where batch norm's statistics do not move."""
        super().train(mode)
        self.encoder.train(mode and not self.is_frozen)
        return self

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        if not (isinstance(self.encoder, DebateEncoder) and self.encoder.backbone):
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
        step = self._step(data)
        return weighted_terms(self.objectives, gathered(step) if ranks > 1 else step)

    def _step(self, loaded: HeteroData) -> Step:
        encoder, device = self.encoder, next(self.parameters()).device
        data = on_device(loaded, device)
        if isinstance(encoder, DebateEncoder) and encoder.backbone:  # once for all the views
            data = encoder.backbone(with_features(data, encoder.features))
        encode = ViewEncoder(encoder, data, self.groups.of(loaded), loaded, self.masked_blocks)
        if self.is_masked:
            encoded = encode.masked.encoded
        else:
            no_adus = torch.empty(0, dtype=torch.long, device=device)  # a head alone may read them
            encoded = EncodedBatch(encoder, data, self.blocks, None if self.head else no_adus)
        thread, author, user = map(encode.learned, encode.groups.values())
        step = Step(encode.learned(encoded.of("comment")), thread, author, user)
        step.blocks = {name: encode.learned(block) for name, block in encoded.blocks.items()}
        for number, objective in enumerate(cast(Iterable[Objective], self.objectives)):
            with explained(objective.name, objective.options):
                prepared = objective.prepare(data, encode)
            step.extra |= {f"{number}/{key}": tensor for key, tensor in prepared.items()}
        if self.head and (network := self.head.network):
            items = LEVELS[self.head.level](data)
            y = items.read()
            step.views = network.views([part[y >= 0] for part in encoded.network_inputs(items)])
            step.label, step.logits = y[y >= 0], network(step.views[-1])
        return step


class GroupNumbers:
    """Numbers the threads, their authors and the users of some graphs, alike in every batch and process."""

    def __init__(self, *datasets: DebateDataset) -> None:
        self.numbers: dict[str, dict[object, int]] = defaultdict(dict)
        for dataset in datasets:
            for index, thread in enumerate(dataset.thread_ids):
                authors = dataset.text(index)["comment/author"]
                self._number([thread] * len(authors), authors)

    def of(self, data: HeteroData) -> dict[str, Tensor]:
        """``thread``, ``author`` and ``user``, for each comment of a batch; -1 for no author."""
        graphs, ids = data["comment"].batch, data.thread_id
        threads = [ids[graph] for graph in graphs.tolist()]
        numbers = self._number(threads, node_values(data, "comment", "author"))
        return {name: graphs.new_tensor(column) for name, column in numbers.items()}

    def _number(self, threads: list[str], authors: list[str]) -> dict[str, list[int]]:
        users = [name.casefold() for name in authors]
        in_threads = [user and (thread, user) for thread, user in zip(threads, users, strict=True)]
        columns = {}
        for name, keys in (("thread", threads), ("author", in_threads), ("user", users)):
            known = self.numbers[name]
            columns[name] = [known.setdefault(key, len(known)) if key else -1 for key in keys]
        return columns
