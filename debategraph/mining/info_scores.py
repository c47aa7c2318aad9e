"""Info scores: numbers about each comment, from classifiers over its sentences or from a column."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torch_geometric.utils import scatter
from transformers import AutoModelForSequenceClassification

from debategraph.devices import best_device
from debategraph.errors import DebateGraphError
from debategraph.ingestion.columns.values import parse_number
from debategraph.mining.miners import FrozenMiner
from debategraph.storage.weights import fingerprint
from debategraph.text.hub import PretrainedFiles
from debategraph.text.turns import Chunk
from debategraph.text.windows import batches_by_length
from debategraph.threads import STANCES

# The original's emotion model has TensorFlow weights only. This one has the same 28 labels.
CONTRADEBATE = (
    "SamLowe/roberta-base-go_emotions",
    "unitary/toxic-bert",
    "q3fer/distilbert-base-fallacy-classification",
)
# Stored graphs may name a converted copy of the original's model.
_COUNTED = ("emotion", CONTRADEBATE[0], "arpanghoshal/EmoRoBERTa")


class Scorer(Protocol):
    """Gives info scores.

    Attributes:
        columns: their names.
        source: the name and the fingerprint of the model behind them, if that can change.
    """

    columns: list[str]
    source: tuple[str, str] | None

    def __call__(self, chunk: Chunk) -> Tensor:
        """``[comments, columns]``"""


class SentenceStatistics:
    """The maximum, mean and variance of each class; for emotions, also how often it leads."""

    def __init__(self, name: str, classes: Sequence[str]) -> None:
        self.kinds = ["max", "mean", "variance"]
        if name in _COUNTED:
            self.kinds.append("count")
        self.columns = [f"{name}.{label}.{kind}" for kind in self.kinds for label in classes]

    def __call__(self, probabilities: Tensor, counts: Sequence[int]) -> Tensor:
        """``[comments, columns]`` from ``[sentences, classes]``, and each comment's number of those."""
        owner = torch.repeat_interleave(torch.tensor(counts))
        by_comment = partial(scatter, index=owner, dim_size=len(counts))
        mean = by_comment(probabilities, reduce="mean")
        variance = by_comment((probabilities - mean[owner]).square(), reduce="mean")
        parts = [by_comment(probabilities, reduce="max"), mean, variance]
        if "count" in self.kinds:
            parts.append(by_comment(one_hot(probabilities.argmax(1), mean.shape[1])))
        return torch.cat(parts, dim=1)


class MinerScorer:
    """One of a miner's own scores, from the pass that it makes anyway."""

    def __init__(self, name: str, frozen: FrozenMiner, miner_name: str) -> None:
        self.name = name
        self.frozen = frozen
        self.source: tuple[str, str] | None = miner_name, frozen.fingerprint
        classes = frozen.model.scores
        self.is_own_row = [score == name for score in classes for _ in classes[score]]
        self.statistics = SentenceStatistics(name, classes.get(name, ()))
        self.columns = self.statistics.columns or [f"{name}.{stance}" for stance in STANCES]

    @torch.no_grad()
    def __call__(self, chunk: Chunk) -> Tensor:
        output = self.frozen(chunk)
        if self.name == "stance":
            return output.stance_probabilities
        logits = self.frozen.model.heads.scores(output.encoded.sentence_means)[:, self.is_own_row]
        return self.statistics(logits.sigmoid().cpu(), output.encoded.sentences.counts)


class ClassifierScorer:
    """Any Hugging Face text classifier. An over-long sentence counts as several."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        files = PretrainedFiles(name, revision)
        self.revision = files.revision
        self.tokenizer = files.tokenizer()
        try:
            model = files.model(AutoModelForSequenceClassification)
        except DebateGraphError as error:
            raise DebateGraphError(f"{name} is not a text classifier: {error}") from error
        self.source: tuple[str, str] | None = name, fingerprint(model.state_dict())
        self.model, config = model.to(best_device()).eval(), model.config
        self.limit = min(getattr(config, "max_position_embeddings", 512) - 2, 510)
        self.exclusive = (
            config.num_labels > 1 and config.problem_type != "multi_label_classification"
        )
        self.statistics = SentenceStatistics(
            name, [config.id2label[i] for i in range(config.num_labels)]
        )
        self.columns = self.statistics.columns

    def __call__(self, chunk: Chunk) -> Tensor:
        sentences = [
            (i, t.comment.text[a:b]) for i, t in enumerate(chunk.turns) for a, b in t.sentences
        ]
        if not sentences:
            return torch.zeros(len(chunk.turns), len(self.columns))
        encoded = self.tokenizer(
            [text for _, text in sentences],
            truncation=True,
            max_length=self.limit,
            return_overflowing_tokens=True,
        )
        ids = encoded["input_ids"]
        logits = torch.zeros(len(encoded["input_ids"]), self.model.num_labels)
        for batch in batches_by_length([len(row) for row in ids], 2048):
            inputs = self.tokenizer.pad(
                {"input_ids": [ids[i] for i in batch]}, return_tensors="pt", verbose=False
            )
            with torch.no_grad():  # in float32, since in bf16 a score would depend on its batch
                logits[batch] = self.model(**inputs.to(self.model.device)).logits.cpu()
        owner = torch.tensor([sentences[i][0] for i in encoded["overflow_to_sample_mapping"]])
        probabilities = logits.softmax(1) if self.exclusive else logits.sigmoid()
        return self.statistics(probabilities, owner.bincount(minlength=len(chunk.turns)).tolist())


class ColumnScorer:
    """A numeric column of the dump, with a flag for the comments that lack it."""

    source: tuple[str, str] | None = None

    def __init__(self, name: str) -> None:
        self.name, self.columns = name, [f"column.{name}", f"column.{name}.missing"]

    def __call__(self, chunk: Chunk) -> Tensor:
        rows = []
        for turn in chunk.turns:
            try:
                value = parse_number(turn.comment.column(self.name))
            except ValueError as error:
                raise DebateGraphError(
                    f"comment {turn.comment.id}, column {self.name!r}: {error}"
                ) from error
            rows.append([value or 0.0, float(value is None)])
        return torch.tensor(rows)
