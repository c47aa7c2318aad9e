"""Which model reads the comments, and how."""

from dataclasses import dataclass, field, replace
from typing import Literal

from debategraph.settings import at_least, check_threshold

BUNDLED_READER = "bundled"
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

    name: str = BUNDLED_READER
    context_tokens: int | None = None

    def __post_init__(self) -> None:
        at_least(self, 0, "context_tokens")

    def for_checkpoint(self) -> "BackboneSettings":
        return replace(self, context_tokens=128) if self.context_tokens is None else self


@dataclass(frozen=True)
class MinerSettings:
    """The shape of a reader that ``train_miner`` makes.

    Attributes:
        backbone: ``bundled`` goes on from the bundled reader; a checkpoint gets new heads.
        form: ``one-window`` reads the backbone's ``context_tokens`` of the parent beside a reply;
            ``two-text`` reads each text by itself. Links use the parent's own pass in both.
        decoding: ``marginal`` takes the likeliest spans one by one, which gets more of them
            exactly right; ``viterbi`` takes the likeliest sequence of tags.
        fine_tune: train the upper two thirds of the backbone too, not only the heads.
        threshold: the least confidence of a relation.
        languages: the ISO 639 codes of those that it has learned, which ``train_miner`` finds.
            Replies in others get no stance.
    """

    backbone: BackboneSettings = field(default_factory=BackboneSettings)
    form: Literal["one-window", "two-text"] = "one-window"
    decoding: Literal["marginal", "viterbi"] = "marginal"
    fine_tune: bool = True
    threshold: float = 0.05
    languages: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_threshold(self.threshold)

    @property
    def known_languages(self) -> tuple[str, ...] | None:
        """Where none were recorded: English on the bundled reader's checkpoint, and else unknown."""
        if self.languages:
            return self.languages
        return ("en",) if self.backbone.name.endswith("/all-MiniLM-L6-v2") else None
