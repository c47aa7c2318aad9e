"""A head: from an item's vector to its label and the probabilities of the classes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from debategraph.devices import seeded
from debategraph.labels.classes import Classes, stance_numbers
from debategraph.models.classifiers import (
    TEXT_GROUP,
    LinearClassifier,
    MinerClassifier,
    NetworkClassifier,
    NetworkShape,
    Sample,
    ridge_shift,
)
from debategraph.storage.formats import HEAD
from debategraph.storage.migrations import head_weights_3_to_4
from debategraph.storage.weights import load_tensors, load_weights, save_tensors

LEAST_TO_CALIBRATE = 5  # held-out labels of each class


@dataclass
class _HeadConfig:
    classes: tuple[str, ...]
    level: str
    ordered: bool
    parentless: bool
    network: NetworkShape | None
    linear_channels: int
    linear_share: float
    linear_reads_vectors: bool
    miner_weights: list[list[float]]
    class_factors: list[float]
    text_share: float = 0.0


class Head(nn.Module):
    """A network, a logistic regression or the mean of the two; for stances, perhaps the miner instead.

    Attributes:
        level: What it labels, such as ``comment``; ``text`` for the rows of a table.
        parentless: Whether most of its labels were of comments that answer no parent.
        linear_share: The share of the logistic regression in the scores.
        linear_reads_vectors: Whether that reads the encoder's vectors beside its inputs.
        text_share: The share of a text model in the scores, beside those two together.
        miner: If there is one, it predicts wherever the graphs have a miner's probabilities.
        class_factors: What turns the scores into probabilities for the classes' real shares.
    """

    def __init__(
        self,
        classes: Classes,
        level: str,
        network: NetworkClassifier | None,
        parentless: bool = False,
    ) -> None:
        super().__init__()
        self.classes, self.level, self.parentless = classes, level, parentless
        self.network = network
        self.linear: LinearClassifier | None = None
        self.linear_share = self.text_share = 0.0
        self.linear_reads_vectors = False
        self.miner: MinerClassifier | None = None
        self.class_factors = [1.0] * len(classes)

    @property
    def gives_stances(self) -> bool:
        """Whether it labels a reply's stance towards its parent, which other comments lack."""
        is_stance = bool(stance_numbers(self.classes.names))
        return self.level == "comment" and is_stance and not self.parentless

    def scores(self, sample: Sample) -> Tensor:
        """``[items, classes]``: the classifiers' probabilities, in which classes may have been weighed."""
        shares = (self.network, 1 - self.linear_share), (self.linear, self.linear_share)
        scores = [share * one.predict_proba(sample) for one, share in shares if one and share]
        own = torch.stack(scores).sum(0)
        if not self.text_share:
            return own
        return own.lerp(sample.groups[TEXT_GROUP].softmax(1).to(own), self.text_share)

    def choose(self, scores: Tensor) -> Tensor:
        """The class with the best score; for CORAL, which counts the thresholds passed, the median."""
        if self.network and self.network.shape.coral and self.linear_share < 1:
            return (scores.cumsum(1)[:, :-1] < 0.5).sum(1)
        return scores.argmax(1)

    @torch.no_grad()
    def predict(self, sample: Sample) -> tuple[Tensor, Tensor]:
        """Each item's class, and its probabilities ``[items, classes]``."""
        scores = self.scores(sample).float()
        chosen = self.choose(scores)
        probabilities = normalize(scores * scores.new_tensor(self.class_factors), p=1)
        if not self.miner:
            return chosen, probabilities
        mined = self.miner.predict_proba(sample)
        lacking = mined.isnan()
        return chosen.where(lacking[:, 0], mined.argmax(1)), probabilities.where(lacking, mined)

    def calibrate(
        self, learned: tuple[Tensor, Tensor], validation: tuple[Tensor, Tensor], weighed: bool
    ) -> None:
        """Set the ``class_factors``, so that each class's probabilities add up to its count.

        Args:
            learned: The scores and the true classes of all the labels, which give the shares.
            validation: The same of labels that the scores had not learned. They are used if there are
                enough of each class, since the others look surer than they are.
            weighed: Whether the scores are those of equally common classes. The factors then start
                from the shares, as Bayes' rule has it.
        """
        count = len(self.classes)
        shares = learned[1].bincount(minlength=count).numpy() / len(learned[1])
        enough = validation[1].bincount(minlength=count).numpy()[shares > 0] >= LEAST_TO_CALIBRATE
        scores, y = (x.numpy() for x in (validation if enough.all() else learned))
        start = np.log(shares.clip(1e-6)) if weighed else np.zeros(count)
        weight = len(y) * shares[y] / np.bincount(y)[y]
        logits = np.log(scores.astype(float).clip(1e-9)) + start
        [shift] = ridge_shift(logits, np.ones((len(y), 1)), y, weight)
        self.class_factors = np.exp(start + shift).tolist()

    def write(self, folder: Path) -> None:
        """Put the config and the weights into a folder that the caller is staging."""
        config = _HeadConfig(
            self.classes.names,
            self.level,
            self.classes.ranks is not None,
            self.parentless,
            self.network.shape if self.network else None,
            self.linear.layer.in_features if self.linear else 0,
            self.linear_share,
            self.linear_reads_vectors,
            self.miner.weights.tolist() if self.miner else [],
            self.class_factors,
            self.text_share,
        )
        HEAD.write(folder, msgspec.to_builtins(config))
        save_tensors(self.state_dict(), folder / "head.safetensors")

    @classmethod
    @seeded()
    def from_pretrained(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        config = HEAD.read_as(folder, _HeadConfig)
        network = NetworkClassifier(config.classes, config.network) if config.network else None
        head = cls(
            Classes(config.classes, config.ordered), config.level, network, config.parentless
        )
        if config.linear_channels:
            head.linear = LinearClassifier(len(config.classes), config.linear_channels)
        if config.miner_weights:
            head.miner = MinerClassifier(np.array(config.miner_weights))
        head.linear_share, head.text_share = config.linear_share, config.text_share
        head.linear_reads_vectors = config.linear_reads_vectors
        head.class_factors = config.class_factors
        path = folder / "head.safetensors"
        load_weights(head, path, head_weights_3_to_4(load_tensors(path)))
        return head.eval()


def one_class(name: str) -> str:
    """The warning for a head that has learned nothing but the commonest class."""
    return f"the head predicts {name!r} for everything; it needs more labels, or more training"
