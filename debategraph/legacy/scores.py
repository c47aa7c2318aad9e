"""The bundled info scores: linear heads on states that the backbone has already computed."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import msgspec
from torch import Tensor
from torch.nn.functional import linear

from debategraph.reader.settings import BackboneSettings
from debategraph.storage import BUNDLED, SCORES
from debategraph.weights import load_tensors


@dataclass(frozen=True)
class HeadInfo:
    """``level``: whether it reads each sentence's mean state, or a reply's summary."""

    classes: tuple[str, ...]
    level: Literal["sentence", "reply"]
    exclusive: bool
    default: bool


@dataclass(frozen=True)
class Head:
    backbone: BackboneSettings
    info: HeadInfo
    weight: Tensor
    bias: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        logits = linear(x, self.weight, self.bias)
        return logits.softmax(1) if self.info.exclusive else logits.sigmoid()


@cache
def bundled_heads() -> dict[str, Head]:
    config = SCORES.read(BUNDLED / "scores")
    tensors = load_tensors(BUNDLED / "scores/model.safetensors")
    backbone = msgspec.convert(config["backbone"], BackboneSettings)
    return {
        name: Head(
            backbone,
            msgspec.convert(info, HeadInfo),
            tensors[f"{name}.weight"],
            tensors[f"{name}.bias"],
        )
        for name, info in config["heads"].items()
    }
