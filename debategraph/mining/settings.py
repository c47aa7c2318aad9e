"""The settings of a learned argument miner, and where one is stored."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from debategraph.errors import DebateGraphError
from debategraph.settings import check_threshold
from debategraph.storage.formats import BUNDLED, MINER
from debategraph.text.settings import BUNDLED_MINER, BackboneSettings

ACCURATE_FOLDER, DIRECTION_FOLDER = BUNDLED / "accurate", BUNDLED / "direction"
LARGE_MINERS = ("accurate", "cascade")  # both run the bundled miner beside the large model
DIRECTIONS = ("pro", "neither", "con")  # in the order of the direction model's outputs
LONGEST_PROPOSITION = 250  # characters
_QUESTION_WORDS = ("who", "what", "when", "where", "why", "how", "which")


@dataclass(frozen=True)
class MinerSettings:
    """The shape of a miner that ``train_miner`` makes.

    Args:
        backbone: ``bundled`` or a miner's folder goes on from that miner; a checkpoint gets new heads.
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
        """Where none were recorded: English on the bundled miner's checkpoint, and else unknown."""
        if self.languages:
            return self.languages
        return ("en",) if self.backbone.name.endswith("/all-MiniLM-L6-v2") else None


def fast_miner(name: str) -> str:
    """The name of the ``ArgumentMiner`` that runs for the miner of this name."""
    return BUNDLED_MINER if name in LARGE_MINERS else name


def miner_folder(name: str) -> Path:
    """The folder of the miner of this name."""
    return BUNDLED / "miner" if name == BUNDLED_MINER else Path(name)


def is_miner_model(name: str) -> bool:
    """Whether this names a stored ``ArgumentMiner``, whose backbone can also give a graph's features."""
    folder = miner_folder(name)
    return MINER.describes(folder) and MINER.read(folder).get("gives_features", True)


def checked_proposition(text: str) -> str:
    """On one line. Refuses what nobody could be for or against, as "guns" or "Why vote?"."""
    words = text.split()
    if len(" ".join(words)) > LONGEST_PROPOSITION:
        raise DebateGraphError(
            f"the proposition is over the limit of {LONGEST_PROPOSITION} characters; state one thing"
        )
    # After a comma may come a yes-or-no question: "When fares fall, do more people ride?"
    asks = text.rstrip().endswith("?") and "," not in text
    is_open_question = asks and words[0].lower() in _QUESTION_WORDS
    if len(words) < 2 or is_open_question:
        raise DebateGraphError(
            f"{text!r} is no proposition; state one, such as 'Buses should be free'"
        )
    return " ".join(words)
