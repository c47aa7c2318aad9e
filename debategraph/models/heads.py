"""Heads: from a node's or a text's vector to the probabilities of its classes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self, cast

import msgspec
import torch
from torch import Tensor, nn

from debategraph.data.features import Features
from debategraph.data.scales import stance_numbers
from debategraph.data.settings import Labelled
from debategraph.errors import DebateGraphError
from debategraph.losses import CoralLayer
from debategraph.models.items import Items
from debategraph.storage.formats import HEAD
from debategraph.storage.weights import load_weights, save_tensors

MATCHING_ROUNDS = 20


@dataclass(frozen=True)
class HeadConfig:
    """The shape of a head.

    Attributes:
        parts: the sizes of the text, argument and context inputs; a text head has the first alone.
        additive: the parts add up to one vector, and so share a layer.
        probe, probe_share: the input size of a linear probe, and its share of the probabilities.
        probe_vectors: it reads the encoder's vectors too.
        ordered: the classes are known to be in their order.
        parentless: most of its labels were of comments that answer no parent.
        miner_weights: from ``miner_inputs`` to logits, if the miner's stances predict where there are any.
    """

    classes: tuple[str, ...]
    parts: tuple[int, ...]
    node: Labelled | Literal["text"] = "comment"
    coral: bool = False
    hidden: int = 128
    dropout: float = 0.1
    additive: bool = False
    probe: int = 0
    probe_share: float = 0.0
    probe_vectors: bool = False
    ordered: bool = False
    parentless: bool = False
    miner_weights: tuple[tuple[float, ...], ...] = ()

    @property
    def gives_stances(self) -> bool:
        """Whether it labels a reply's stance towards its parent, which other comments lack."""
        return self.node == "comment" and bool(stance_numbers(self.classes)) and not self.parentless


@dataclass
class _Stored:
    head: HeadConfig


class Head(nn.Module):
    """One hidden layer over the parts of a node's vector, then the classes' logits."""

    def __init__(self, config: HeadConfig) -> None:
        super().__init__()
        self.config, self.dropout = config, nn.Dropout(config.dropout)
        self.parts = nn.ModuleList(
            nn.Linear(size, config.hidden, bias=not i)
            for i, size in enumerate(config.parts[: 1 if config.additive else None])
            if size
        )
        self.output = (CoralLayer if config.coral else nn.Linear)(
            config.hidden, len(config.classes)
        )
        self.probe = nn.Linear(config.probe, len(config.classes)) if config.probe else None

    def with_probe(self, probe: nn.Linear, share: float, vectors: bool) -> None:
        self.probe = probe.to(next(self.parameters()).device)
        self.config = replace(
            self.config, probe=probe.in_features, probe_share=share, probe_vectors=vectors
        )

    def views(self, parts: list[Tensor]) -> list[Tensor]:
        """The hidden layer from the text alone, with each other part, and with all: SSLCL's views."""
        text, *others = (self.dropout(part) for part in parts if part.shape[1])
        first, *layers = cast(list[nn.Linear], self.parts)
        text = first(text[:, : first.in_features])  # older heads read fewer columns
        if self.config.additive:
            others = [part @ first.weight[:, : part.shape[1]].T for part in others]
        else:
            others = [layer(part) for layer, part in zip(layers, others, strict=True)]
        sums = [text, *(text + other for other in others)]
        if len(others) > 1:
            sums.append(text + sum(others))
        return [torch.tanh(total) for total in sums]

    def forward(self, view: Tensor) -> Tensor:
        return self.output(self.dropout(view))

    def probabilities(self, parts: list[Tensor]) -> Tensor:
        return self.classify(self.views(parts)[-1])

    def classify(self, view: Tensor) -> Tensor:
        """The probabilities of the classes, from the hidden layer."""
        logits = self(view)
        return CoralLayer.probabilities(logits) if self.config.coral else logits.softmax(1)

    def predict(self, items: Items, features: Features) -> Tensor:
        """The probabilities of the trained layers, mixed with the probe's if there is one."""
        config = self.config
        trained = self.probabilities(items.parts())
        if self.probe is None:
            return trained
        x = torch.cat([*items.groups(features, config.probe_vectors).values()], dim=1)
        return trained.lerp(self.probe(x).softmax(1), config.probe_share)

    def with_miner(self, probabilities: Tensor, mined: Tensor) -> Tensor:
        """Replace the head's ``probabilities`` by the adjusted ``mined`` ones, where those are not NaN."""
        adjusted = (miner_inputs(mined) @ mined.new_tensor(self.config.miner_weights)).softmax(1)
        return torch.where(adjusted.isnan(), probabilities, adjusted)

    def choose(self, probabilities: Tensor) -> Tensor:
        """The likeliest class; for CORAL, which counts the thresholds passed, the median."""
        if self.config.coral and self.config.probe_share < 1:
            return (probabilities.cumsum(1)[:, :-1] < 0.5).sum(1)
        return probabilities.argmax(1)

    @torch.no_grad()
    def match_shares(self, view: Tensor, labels: Tensor) -> None:
        """Shift the output's biases, so that each class is as common for ``view`` as in ``labels``.

        An ordinal loss is least when a head in doubt answers with the middle class. Such a head ranks
        its items well, but left alone it seldom names either end.
        """
        logits = self(view)
        shares = labels.bincount(minlength=len(self.config.classes)) / len(labels)
        if isinstance(self.output, CoralLayer):
            cuts = zip(logits.T, shares.cumsum(0).tolist(), strict=False)
            self.output.biases.sub_(torch.stack([_cut(column, below) for column, below in cuts]))
            return
        for _ in range(MATCHING_ROUNDS):
            for label, share in enumerate(shares.tolist()):
                rivals = torch.cat([logits[:, :label], logits[:, label + 1 :]], dim=1)
                shift = _cut(rivals.amax(1) - logits[:, label], share)
                logits[:, label] += shift
                self.output.bias[label] += shift

    def write(self, folder: Path) -> None:
        """Put the config and the weights into a folder that the caller is staging."""
        HEAD.write(folder, {"head": msgspec.to_builtins(self.config)})
        save_tensors(self.state_dict(), folder / "head.safetensors")

    @classmethod
    def from_pretrained(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        if folder.is_dir() and not HEAD.describes(folder):
            raise DebateGraphError(f"{folder}: this model has no head; train it with --labels")
        head = cls(HEAD.read_as(folder, _Stored).head)
        load_weights(head, folder / "head.safetensors")
        return head.eval()


def _cut(values: Tensor, share: float) -> Tensor:
    """A number with this share of the values below it: 0 if that will do, or else the middle of the gap."""
    ordered = torch.cat([values.min()[None] - 2, values.sort().values, values.max()[None] + 2])
    count = round(share * len(values))
    if (values < 0).sum() == count:
        return values.new_zeros(())
    return ordered[count : count + 2].mean()


def miner_inputs(probabilities: Tensor) -> Tensor:
    """``[replies, 4]``: the centred logarithms of the miner's three probabilities, and 1."""
    logarithms = probabilities.clamp(min=1e-4).log()
    return nn.functional.pad(logarithms - logarithms.mean(1, keepdim=True), (0, 1), value=1)


def one_class(name: str) -> str:
    """The warning for a head that has learned nothing but the commonest class."""
    return f"the head predicts {name!r} for everything; it needs more labels, or more training"
