"""Which model reads the comments, and how."""

from dataclasses import dataclass
from typing import Literal

from debategraph.settings import at_least

DEFAULT_BACKBONE = "longformer:cross-encoder/nli-MiniLM2-L6-H768@3"


@dataclass(frozen=True)
class BackboneSettings:
    """Which text encoder reads the comments, and how.

    Attributes:
        name: a Hugging Face name or folder. ``longformer:`` before it widens a BERT or RoBERTa
            checkpoint; ``@N`` after it keeps only the first N layers.
        context_tokens: how much of the parent's opening follows a reply in its window.
    """

    name: str = DEFAULT_BACKBONE
    context_tokens: int = 128

    def __post_init__(self) -> None:
        at_least(self, 0, "context_tokens")


@dataclass(frozen=True)
class MinerSettings:
    """The shape of a learned miner.

    Attributes:
        form: ``one-window`` reads a parent's ADUs in the reply's window, as far as it holds them;
            ``two-text`` reads each text by itself, which suits a short-context backbone.
        decoding: ``marginal`` takes the likeliest spans one by one, which gets more of them
            exactly right; ``viterbi`` takes the likeliest sequence of tags.
        fine_tune: train the backbone too, and store it with the miner.
        threshold: the least confidence of a relation.
    """

    backbone: BackboneSettings = BackboneSettings()
    form: Literal["one-window", "two-text"] = "one-window"
    decoding: Literal["marginal", "viterbi"] = "marginal"
    fine_tune: bool = False
    threshold: float = 0.15
