"""Which model reads the comments, and how."""

from dataclasses import dataclass, replace
from typing import Literal

from debategraph.settings import at_least

BUNDLED_MINER = "bundled"
NLI_BACKBONE = "longformer:cross-encoder/nli-MiniLM2-L6-H768@3"
Precision = Literal["fast", "full"]


@dataclass(frozen=True)
class BackboneSettings:
    """Which text encoder reads the comments, and how.

    Attributes:
        name: ``bundled`` or a reader's folder; or a Hugging Face name or folder. ``longformer:``
            before that widens a BERT or RoBERTa; ``@N`` after it keeps only the first N layers.
        context_tokens: how much of the parent's opening follows a reply in its window. By default
            128, but a reader keeps its own: the bundled one takes the parent from the parent's pass.
    """

    name: str = BUNDLED_MINER
    context_tokens: int | None = None

    def __post_init__(self) -> None:
        at_least(self, 0, "context_tokens")

    def for_checkpoint(self) -> "BackboneSettings":
        return replace(self, context_tokens=128) if self.context_tokens is None else self
