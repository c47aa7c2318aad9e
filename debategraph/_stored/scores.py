"""The info scores of format 1: linear heads on the states of its backbone."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import msgspec
import torch
from torch import Tensor
from torch.nn.functional import linear

from debategraph.mining.info_scores import SentenceStatistics
from debategraph.nn.spans import span_means
from debategraph.storage.formats import BUNDLED, SCORES
from debategraph.storage.weights import load_tensors
from debategraph.text.frozen import FrozenBackbone
from debategraph.text.settings import NLI_BACKBONE, BackboneSettings
from debategraph.text.turns import Chunk

BACKBONE = BackboneSettings(NLI_BACKBONE, 128)


@dataclass(frozen=True)
class HeadInfo:
    """``level``: whether it reads each sentence's mean state, or a reply's summary."""

    classes: tuple[str, ...]
    level: Literal["sentence", "reply"]
    exclusive: bool


@dataclass(frozen=True)
class Head:
    info: HeadInfo
    weight: Tensor
    bias: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        logits = linear(x, self.weight, self.bias)
        return logits.softmax(1) if self.info.exclusive else logits.sigmoid()


@cache
def bundled_heads() -> dict[str, Head]:
    config = SCORES.read(BUNDLED / "scores-1")
    tensors = load_tensors(BUNDLED / "scores-1/model.safetensors")
    return {
        name: Head(
            msgspec.convert(info, HeadInfo),
            tensors[f"{name}.weight"],
            tensors[f"{name}.bias"],
        )
        for name, info in config["heads"].items()
    }


class StoredScorer:
    source: tuple[str, str] | None = None

    def __init__(self, name: str, backbone: FrozenBackbone) -> None:
        self.head, self.backbone = bundled_heads()[name], backbone
        self.statistics = SentenceStatistics(name, self.head.info.classes)
        of_reply = [f"{name}.{label}" for label in self.head.info.classes]
        self.columns = of_reply if self.head.info.level == "reply" else self.statistics.columns

    def __call__(self, chunk: Chunk) -> Tensor:
        pairs = [(t, part.cpu()) for t, part in zip(chunk.turns, self.backbone(chunk), strict=True)]
        if self.head.info.level == "reply":
            replies = torch.tensor([bool(turn.parent and turn.comment.text) for turn, _ in pairs])
            return self.head(torch.stack([r.summary() for _, r in pairs])) * replies[:, None]
        sentences = (span_means(r.states, r.token_spans(turn.sentences)) for turn, r in pairs)
        return torch.stack([self.statistics(self.head(x)) for x in sentences])
