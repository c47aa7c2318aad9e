"""Heads: from a node's or a text's vector to the probabilities of its classes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import msgspec
import torch
from torch import Tensor, nn

from debategraph.errors import DebateGraphError
from debategraph.losses import CoralLayer
from debategraph.models.encoder import Encoding
from debategraph.storage import HEAD
from debategraph.weights import load_weights, save_tensors


@dataclass(frozen=True)
class HeadConfig:
    """``parts`` are the sizes of the text, argument and context inputs; a text head has the first alone."""

    classes: tuple[str, ...]
    parts: tuple[int, ...]
    node: Literal["comment", "adu", "text"] = "comment"
    coral: bool = False
    hidden: int = 128
    dropout: float = 0.1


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
            for i, size in enumerate(config.parts)
            if size
        )
        self.output = (CoralLayer if config.coral else nn.Linear)(
            config.hidden, len(config.classes)
        )

    def views(self, parts: list[Tensor]) -> list[Tensor]:
        """The hidden layer from the text alone, with each other part, and with all: SSLCL's views."""
        present = (part for part in parts if part.shape[1])
        text, *others = (
            layer(self.dropout(p)) for layer, p in zip(self.parts, present, strict=True)
        )
        sums = [
            text,
            *(text + other for other in others),
            *[text + sum(others)] * (len(others) > 1),
        ]
        return [torch.tanh(total) for total in sums]

    def forward(self, view: Tensor) -> Tensor:
        return self.output(self.dropout(view))

    def probabilities(self, parts: list[Tensor]) -> Tensor:
        logits = self(self.views(parts)[-1])
        return CoralLayer.probabilities(logits) if self.config.coral else logits.softmax(1)

    def choose(self, probabilities: Tensor) -> Tensor:
        """The likeliest class; for CORAL, which counts the thresholds passed, the median."""
        if self.config.coral:
            return (probabilities.cumsum(1)[:, :-1] < 0.5).sum(1)
        return probabilities.argmax(1)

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


def node_parts(encoding: Encoding, node: str) -> list[Tensor]:
    """A node's text, argument-graph and context parts."""
    if node == "adu":
        return [encoding.spans["adu"], encoding.adu, encoding.context[encoding.owner]]
    return [
        torch.cat([encoding.spans["comment"], encoding.info], 1),
        encoding.argument,
        encoding.context,
    ]
