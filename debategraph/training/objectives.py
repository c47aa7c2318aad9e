"""Objectives: losses together with the labels that they read from a batch."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from pytorch_metric_learning.losses import CrossBatchMemory
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from debategraph.data.schema import adu_owners, relation_ends
from debategraph.data.views import augmented, masked
from debategraph.errors import DebateGraphError, unknown
from debategraph.losses import HierarchicalLoss, InfoNCELoss, LabelEmbedding, LabelLoss, SSLCLLoss
from debategraph.models.classifiers import NetworkClassifier
from debategraph.models.interface import EncodedBatch
from debategraph.models.readouts import BLOCKS
from debategraph.nn.transfer import moved

GROUPINGS = ("thread", "author", "user", "label")
LEARNED_BLOCKS = ("text", "stance", "speaker")
MASKED_SHARE = 0.35
# NTXentLoss allocates positive pairs x negative pairs; the others, every triplet or more.
_CHUNKS = {"NTXentLoss": 96, "TripletMarginLoss": 256, "MarginLoss": 256, "AngularLoss": 96}
_CHUNKS |= {"LiftedStructureLoss": 96, "HistogramLoss": 256}


@dataclass
class Step:
    """One batch, as an :class:`Objective` sees it: ``n`` comments, and ``m`` items that have a label.

    Args:
        embeddings: ``[n, d]``, the comments' vectors.
        thread: ``[n]``, the number of each comment's thread. Like those below, these count from 0 over
            all the graphs, and are the same in every batch.
        author: ``[n]``, the number of its author within that thread; negative if unknown.
        user: ``[n]``, the number of its author in any thread; negative if unknown.
        label: ``[m]``, the classes of the labelled items, when a head is trained.
        views: The head's hidden layer ``[m, h]`` from ever more of its inputs, with the fullest last.
        logits: ``[m, classes]``, the head's output.
        blocks: By name, the projections ``[n, size]``, if the encoder has them.
        extra: The tensors that this objective returned from :meth:`Objective.prepare`.
    """

    embeddings: Tensor
    thread: Tensor
    author: Tensor
    user: Tensor
    label: Tensor | None = None
    views: list[Tensor] = field(default_factory=list)
    logits: Tensor | None = None
    blocks: dict[str, Tensor] = field(default_factory=dict)
    extra: dict[str, Tensor] = field(default_factory=dict)


def learned_rows(data: HeteroData) -> Tensor:
    """The comments of a batch that objectives see: no placeholder, and none twice."""
    return data["comment"].owned & ~data["comment"].placeholder


class ViewEncoder:
    """For one batch: ``encode(view)`` gives rows that match ``step.embeddings``.

    Attributes:
        encoder: The module that is being trained.
        rows: ``[comments]``, those that a :class:`Step` has.
        groups: ``thread``, ``author`` and ``user`` as in :class:`Step`, for all the comments.
        loaded: The batch as it was loaded, on the CPU, where work on its structure keeps no GPU waiting.
        masked_blocks: The projection heads that are computed for the ``masked`` view.
    """

    def __init__(
        self,
        encoder: nn.Module,
        data: HeteroData,
        groups: dict[str, Tensor],
        loaded: HeteroData,
        masked_blocks: Collection[str],
    ) -> None:
        self.encoder: Any = encoder
        self.masked_blocks = masked_blocks
        self.data, self.loaded, self.rows = data, loaded, learned_rows(data)
        index = learned_rows(loaded).nonzero()[:, 0]
        self.groups, self._index = moved((groups, index), self.rows.device)

    def __call__(self, view: HeteroData, block: str | None = None) -> Tensor:
        encoded = EncodedBatch(self.encoder, view, [block] if block else [])
        return self.learned(encoded.blocks[block] if block else encoded.of("comment"))

    def learned(self, values: Tensor) -> Tensor:
        """The ``rows`` of a tensor that has one for each comment."""
        return values.index_select(0, self._index)

    @cached_property
    def masked(self) -> "Masked":
        """The batch encoded without the relations and stances of some comments, drawn at random."""
        rows = learned_rows(self.loaded)
        hidden = rows & (torch.rand(len(rows)) < MASKED_SHARE)
        links = relation_ends(self.loaded)
        links = links[:, hidden[adu_owners(self.loaded)[links[0]]]]
        hidden, ends, links = moved((hidden, *links.unique(return_inverse=True)), self.rows.device)
        encoded = EncodedBatch(self.encoder, masked(self.data, hidden), self.masked_blocks, ends)
        return Masked(hidden, links, encoded)


class Masked(NamedTuple):
    """The ``hidden`` comments, their relations, and the batch encoded without those.

    ``links [2, e]`` are the relations' ends, as rows of ``encoded.wanted_adus()``.
    """

    hidden: Tensor
    links: Tensor
    encoded: EncodedBatch


class Objective(nn.Module):
    """A weighted term of the training loss. Subclass it, and pass it to :func:`train` in ``losses``.

    Its ``forward(step)`` takes a :class:`Step` and returns a scalar tensor, or None if that batch has
    no valid pairs. Its parameters are trained and saved with the encoder.

    Args:
        weight: What its loss is multiplied by.

    Attributes:
        needs_labels: Set it to True in a subclass that reads ``step.label``.
        needs_blocks: Set it to True in a subclass that reads ``step.blocks``.
        blocks: The blocks that it reads. Naming fewer than all spares computing the others.
        is_masked: Whether it reads the batch through ``encode.masked`` alone. If all the objectives
            do, the batch is encoded only that once.

    Example:
        >>> class Small(dg.Objective):
        ...     def forward(self, step):
        ...         return step.embeddings.square().mean()
        >>> nobody = torch.full((2,), -1)
        >>> Small()(dg.Step(torch.ones(2, 4), nobody, nobody, nobody))
        tensor(1.)
    """

    needs_labels = needs_blocks = is_masked = False
    blocks: Collection[str] = BLOCKS

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight
        self.name = type(self).__name__
        self.options: dict[str, Any] = {}  # as the user typed them, if it was made by name

    def attach(self, head: NetworkClassifier) -> None:
        """Called once before training with labels, to make parameters that depend on the head.

        Args:
            head: The head's network, with its ``classes`` and the size ``hidden`` of its views.
        """

    def prepare(self, data: HeteroData, encode: ViewEncoder) -> dict[str, Tensor]:
        """Called for each batch before ``forward``, to compute what a :class:`Step` lacks.

        Args:
            data: The batch of graphs.
            encode: ``encode(view)`` encodes a changed copy of the batch, and gives ``[n, d]`` in the
                order of ``step.embeddings``.

        Returns:
            Tensors by name, which ``forward`` finds in ``step.extra``.
        """
        return {}


@contextmanager
def explained(name: str, options: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Many losses check an option only by using it. With empty ``options`` no fault is the user's."""
    try:
        yield
    except (
        TypeError,
        ValueError,
        AssertionError,
        ImportError,
        AttributeError,
        LookupError,
        ArithmeticError,
        RuntimeError,
    ) as error:
        if isinstance(error, DebateGraphError) or options == {}:
            raise
        listed = "".join(f", {key}={value}" for key, value in (options or {}).items())
        raise DebateGraphError(f"loss {name!r}{listed}: {error}".partition("\n")[0]) from error


def by_name(objectives: Iterable[Any]) -> dict[str, Any]:
    """A name that is taken gets the objective's number."""
    named: dict[str, Any] = {}
    for number, one in enumerate(objectives, start=1):
        named[f"{one.name} ({number})" if one.name in named else one.name] = one
    return named


def weighted_terms(objectives: Iterable[Any], step: Step) -> dict[str, Tensor | None]:
    """Each one's loss. The keys of ``step.extra`` are ``NUMBER/key``, and each gets its own."""
    terms: dict[str, Tensor | None] = {}
    for number, (name, objective) in enumerate(by_name(objectives).items()):
        prefix = f"{number}/"
        own = {k.removeprefix(prefix): x for k, x in step.extra.items() if k.startswith(prefix)}
        with explained(objective.name, getattr(objective, "options", {})):
            loss = objective(replace(step, extra=own))
        terms[name] = None if loss is None else objective.weight * loss
    return terms


def _learned_block(block: str | None) -> str | None:
    if block and block not in LEARNED_BLOCKS:
        raise unknown("learned block", block, LEARNED_BLOCKS)
    return block


class Hierarchical(Objective):
    """:class:`~debategraph.losses.HierarchicalLoss` on threads and their authors."""

    blocks = ()

    def __init__(self, weight: float = 1.0, **options: float) -> None:
        super().__init__(weight)
        self.loss = HierarchicalLoss(**options)

    def forward(self, step: Step) -> Tensor | None:
        return (
            self.loss(step.embeddings, step.thread, step.author) if len(step.thread) > 1 else None
        )


class Metric(Objective):
    """An objective from any ``loss(embeddings, labels)``, such as those of pytorch-metric-learning.

    A batch that lacks a positive or a negative pair gives None, and is reported after training.

    Args:
        loss: It is called with embeddings ``[n, d]`` and integer labels ``[n]``. A class or
            a group has the same label in every batch, as losses with a weight for each class need.
        on: Which comments are positives: those of one ``thread``, of one ``author`` within a thread,
            or of one ``user`` anywhere; or with ``label``, the labelled items of one class.
        miner: A pytorch-metric-learning miner, whose pairs become the loss's third argument.
        weight: What the loss is multiplied by.
        chunk: Take the loss over chunks of this many rows, or with 0 over all. By default a loss of
            pytorch-metric-learning is chunked if its memory grows faster than n².
        block: The block to train, such as ``speaker``, instead of the whole vector.

    Example:
        >>> from pytorch_metric_learning.losses import SupConLoss
        >>> objective = dg.Metric(SupConLoss(), on="thread")
        >>> groups = torch.tensor([0, 0, 1, 1])
        >>> objective(dg.Step(torch.randn(4, 8), groups, groups, groups)).shape
        torch.Size([])
    """

    def __init__(
        self,
        loss: Callable[..., Tensor],
        on: str = "author",
        miner: Callable[..., Any] | None = None,
        weight: float = 1.0,
        chunk: int | None = None,
        block: str | None = None,
    ) -> None:
        super().__init__(weight)
        self.block = _learned_block(block)
        self.needs_blocks, self.blocks = bool(block), [block] if block else []
        if on not in GROUPINGS:
            raise unknown("labels", on, GROUPINGS)
        if block and on == "label":
            raise DebateGraphError("a loss on labels trains the head's view, so it takes no block")
        self.loss = loss
        self.on = on
        self.miner = miner
        self.chunk = _CHUNKS.get(type(loss).__name__) if chunk is None else chunk
        self.needs_labels = on == "label"
        self.name = getattr(loss, "__name__", type(loss).__name__)

    def forward(self, step: Step) -> Tensor | None:
        """Apply the loss to one batch.

        Args:
            step: The batch's embeddings, and the groups of its comments.

        Returns:
            The scalar loss, or None if the batch lacks a positive or a negative pair.
        """
        labels = getattr(step, self.on)
        vectors = step.blocks[self.block] if self.block else step.embeddings
        vectors = step.views[-1] if self.needs_labels else vectors
        rows = (labels >= 0).nonzero()[:, 0]
        parts = rows.tensor_split(math.ceil(len(rows) / self.chunk) or 1) if self.chunk else [rows]
        if self.chunk and self.on == "thread":  # a run would often hold one thread, and no negative
            parts = [rows[i :: len(parts)] for i in range(len(parts))]
        losses = [self._loss(vectors[part], labels[part]) for part in parts]
        taught = [loss for loss in losses if loss is not None]
        return torch.stack(taught).mean() if taught else None

    def _loss(self, embeddings: Tensor, labels: Tensor) -> Tensor | None:
        loss = self.loss
        if isinstance(loss, CrossBatchMemory) and not self.training:
            loss = deepcopy(loss)  # so that validation threads stay out of its memory
        classes = getattr(loss, "num_classes", None)  # it compares with classes, and needs no pairs
        if classes and len(labels) and labels.max() >= classes:
            raise DebateGraphError(
                f"the loss {self.name!r} has {classes} classes, but with on={self.on} there are at "
                f"least {int(labels.max()) + 1}"
            )
        # Without a positive and a negative pair the other losses return a silent zero.
        if not (len(labels) if classes else 1 < len(labels.unique()) < len(labels)):
            return None
        if self.miner is None:
            return loss(embeddings, labels)
        mined = self.miner(embeddings, labels)
        return loss(embeddings, labels, mined) if any(map(len, mined)) else None


class InfoNCE(Objective):
    """:class:`~debategraph.losses.InfoNCELoss` between two augmented views of the batch."""

    def __init__(
        self,
        weight: float = 1.0,
        temperature: float = 0.2,
        edge_drop: float = 0.3,
        feature_drop: float = 0.3,
        block: str | None = None,
    ) -> None:
        super().__init__(weight)
        self.block = _learned_block(block)
        self.needs_blocks, self.blocks = bool(block), ()
        self.loss, self.drops = InfoNCELoss(temperature), (edge_drop, feature_drop)

    def prepare(self, data: HeteroData, encode: ViewEncoder) -> dict[str, Tensor]:
        return {key: encode(augmented(data, *self.drops), self.block) for key in ("a", "b")}

    def forward(self, step: Step) -> Tensor | None:
        if not step.extra or len(step.embeddings) < 2:
            return None
        return self.loss(step.extra["a"], step.extra["b"])


class Supervised(Objective):
    """A head's own loss, on its logits, with a weight for each class if those are given."""

    needs_labels = True
    blocks = ()

    def __init__(
        self, loss: LabelLoss, weight: float = 1.0, class_weights: Tensor | None = None
    ) -> None:
        super().__init__(weight)
        self.loss = loss
        self.class_weights = class_weights

    def forward(self, step: Step) -> Tensor | None:
        if step.label is None or not len(step.label):
            return None
        return self.loss(step.logits, step.label, self.class_weights)


class SSLCL(Objective):
    """:class:`~debategraph.losses.SSLCLLoss` on a head's views, in chunks small enough to matter."""

    needs_labels = True
    blocks = ()

    def __init__(self, weight: float = 1.0, chunk_size: int | None = 16, **options: Any) -> None:
        super().__init__(weight)
        self.loss = SSLCLLoss(chunk_size=chunk_size, **options)

    def attach(self, head: NetworkClassifier) -> None:
        self.classes = LabelEmbedding(len(head.classes), head.hidden)

    def forward(self, step: Step) -> Tensor | None:
        if step.label is None or not len(step.label):
            return None
        return self.loss(step.views, self.classes(), step.label)
