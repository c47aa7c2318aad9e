"""The settings of the training loop."""

from dataclasses import dataclass

from debategraph.errors import DebateGraphError
from debategraph.settings import at_least


@dataclass(frozen=True)
class TrainSettings:
    """The settings of the training loop, which uses AdamW and keeps the epoch that validates best.

    Args:
        epochs: The most passes over the training data.
        batch_size: The comments in a batch of threads, or the rows when training on a table.
        learning_rate: The peak rate. It warms up over 5% of the steps, then falls linearly to zero.
        weight_decay: AdamW's weight decay.
        validation: The share of threads that is held out to choose the epoch.
        patience: The number of epochs without a better validation loss after which training stops.
        seed: Equal seeds give equal models, except on a GPU when a backbone trains.
        freeze: Whether to leave the encoder as it is, and train a head alone.
        fine_tune: Whether to train the backbone too, which then reads the text at every step.
        probe: Whether validation may put the linear head in the place of the trained one. By default
            it may if no head is named.
        balanced: Whether a head weighs its classes, so that a rare one counts as much as a common one
            in the choice of labels.

    Example:
        >>> dg.TrainSettings(epochs=3, learning_rate=1e-3).patience
        3
    """

    epochs: int = 10
    batch_size: int = 512
    learning_rate: float = 2e-3
    weight_decay: float = 0.01
    validation: float = 0.1
    patience: int = 3
    seed: int = 0
    freeze: bool = False
    fine_tune: bool = False
    probe: bool | None = None
    balanced: bool = True

    def __post_init__(self) -> None:
        at_least(self, 1, "batch_size", "patience")
        at_least(self, 0, "epochs", "learning_rate", "weight_decay", "validation", "seed")
        if self.seed >= 2**32:
            raise DebateGraphError(f"seed must be below 2**32, not {self.seed}")
        if self.freeze and self.fine_tune:
            raise DebateGraphError("`freeze` trains a head alone, so it excludes `fine_tune`")
        if self.validation >= 1:
            raise DebateGraphError(f"validation is a share below 1, not {self.validation}")


@dataclass(frozen=True)
class TextModelSettings:
    """A language model that learns the labels in one pass, before the graph encoder does.

    Args:
        name: ``large``, or an encoder on the Hugging Face hub or in a folder.
        proposition: The statement that the labels are about, beside which each text is read. By
            default it is that of the graphs. Without one, a text is read beside its parent.
        batch_size: The labels in a batch.
        learning_rate: The peak rate of the adapter.

    Example:
        >>> dg.TextModelSettings(proposition="Cities should ban cars.").name
        'large'
    """

    name: str = "large"
    proposition: str | None = None
    batch_size: int = 16
    learning_rate: float = 5e-4

    def __post_init__(self) -> None:
        at_least(self, 1, "batch_size")
        at_least(self, 0, "learning_rate")

    @classmethod
    def of(cls, text_model: "str | TextModelSettings") -> "TextModelSettings":
        """Read the ``text_model`` of a stage.

        Args:
            text_model: Such settings, or a name alone.

        Returns:
            The settings.
        """
        return text_model if isinstance(text_model, TextModelSettings) else cls(str(text_model))


ADAPTER_TRAINING = TrainSettings(
    1, TextModelSettings.batch_size, TextModelSettings.learning_rate, weight_decay=0.0
)
TEXT_TRAINING = TrainSettings(epochs=4, batch_size=32, learning_rate=5e-5)
MINER_TRAINING = TrainSettings(
    epochs=4, batch_size=12, learning_rate=6e-4, weight_decay=0.05, validation=0.2
)
