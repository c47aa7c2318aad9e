"""Which text encoder reads the comments, and how."""

from dataclasses import dataclass, replace
from typing import Literal

from debategraph.settings import at_least

BUNDLED_MINER = "bundled"
NLI_BACKBONE = "longformer:cross-encoder/nli-MiniLM2-L6-H768@3"
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CONTEXT_TOKENS = 128
Precision = Literal["fast", "full"]


@dataclass(frozen=True)
class BackboneSettings:
    """The backbone: the pretrained text encoder that turns comments into token states.

    Args:
        name: ``bundled`` or a miner's folder, or a Hugging Face name or folder. ``longformer:``
            before that widens a BERT or RoBERTa, and ``@N`` after it keeps the first N layers.
        context_tokens: how many tokens of the parent follow a reply in its window. By default a
            checkpoint reads 128, and a miner as many as it was trained with.
    """

    name: str = BUNDLED_MINER
    context_tokens: int | None = None

    def __post_init__(self) -> None:
        at_least(self, 0, "context_tokens")

    def for_checkpoint(self) -> "BackboneSettings":
        """Fill in a checkpoint's default for ``context_tokens``.

        Returns:
            The settings with it.
        """
        if self.context_tokens is None:
            return replace(self, context_tokens=CONTEXT_TOKENS)
        return self


def parse_backbone(name: str) -> tuple[str, bool, int | None]:
    """Split ``longformer:NAME@N`` into the checkpoint, whether to widen it, and the layers to keep."""
    checkpoint = name.removeprefix("longformer:")
    shorter, at, layers = checkpoint.rpartition("@")
    if at and layers.isdecimal():
        return shorter, checkpoint != name, int(layers)
    return checkpoint, checkpoint != name, None
