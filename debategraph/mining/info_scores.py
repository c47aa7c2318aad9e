"""Info scores: numbers about each comment, from classifiers over its sentences or from a column."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from debategraph.errors import DebateGraphError
from debategraph.ingestion.values import parse_number
from debategraph.mining.frozen import FrozenReader
from debategraph.nn.spans import span_means
from debategraph.storage.weights import fingerprint
from debategraph.text.hub import Checkpoint, best_device, reduced_precision
from debategraph.text.turns import Chunk
from debategraph.text.windows import batches_by_length
from debategraph.threads import STANCES

# The original's emotion model has TensorFlow weights only. This one has the same 28 labels.
CONTRADEBATE = (
    "SamLowe/roberta-base-go_emotions",
    "unitary/toxic-bert",
    "q3fer/distilbert-base-fallacy-classification",
)
READER = "reader:"
# Stored graphs may name a converted copy of the original's model.
_COUNTED = ("emotion", CONTRADEBATE[0], "arpanghoshal/EmoRoBERTa")


class Scorer(Protocol):
    """``source`` is the name and the fingerprint of the model behind the scores, if that can change."""

    columns: list[str]
    source: tuple[str, str] | None

    def __call__(self, chunk: Chunk) -> Tensor:
        """``[comments, columns]``"""


class SentenceStatistics:
    """The maximum, mean and variance of each class; for emotions, also how often it leads."""

    def __init__(self, name: str, classes: Sequence[str]) -> None:
        self.kinds = ["max", "mean", "variance"] + ["count"] * (name in _COUNTED)
        self.columns = [f"{name}.{label}.{kind}" for kind in self.kinds for label in classes]

    def __call__(self, probabilities: Tensor) -> Tensor:
        if not len(probabilities):
            return torch.zeros(len(self.columns))
        parts = [probabilities.amax(0), probabilities.mean(0), probabilities.var(0, correction=0)]
        parts.append(probabilities.argmax(1).bincount(minlength=probabilities.shape[1]))
        return torch.cat(parts[: len(self.kinds)])


class ReaderScorer:
    """One of a reader's own scores, from the pass that it makes anyway."""

    def __init__(self, name: str, frozen: FrozenReader, reader_name: str) -> None:
        self.name, self.frozen, classes = name, frozen, frozen.reader.scores
        self.source: tuple[str, str] | None = READER + reader_name, frozen.fingerprint
        self.rows = [own == name for own in classes for _ in classes[own]]
        self.statistics = SentenceStatistics(name, classes.get(name, ()))
        self.columns = self.statistics.columns or [f"{name}.{stance}" for stance in STANCES]

    @torch.no_grad()
    def __call__(self, chunk: Chunk) -> Tensor:
        look = self.frozen.look(chunk)
        if self.name == "stance":
            return look.stance
        logits = self.frozen.reader.heads.scores(span_means(look.seen.states, look.seen.tokens))
        probabilities = logits[:, self.rows].sigmoid().cpu().split(look.seen.sentences.counts)
        return torch.stack([self.statistics(own) for own in probabilities])


class ClassifierScorer:
    """Any Hugging Face text classifier. An over-long sentence counts as several."""

    def __init__(self, name: str) -> None:
        checkpoint = Checkpoint(name)
        self.tokenizer = checkpoint.tokenizer()
        try:
            model = checkpoint.model(AutoModelForSequenceClassification)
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
        found = [
            (i, t.comment.text[a:b]) for i, t in enumerate(chunk.turns) for a, b in t.sentences
        ]
        if not found:
            return torch.zeros(len(chunk.turns), len(self.columns))
        encoded = self.tokenizer(
            [text for _, text in found],
            truncation=True,
            max_length=self.limit,
            return_overflowing_tokens=True,
        )
        ids = encoded["input_ids"]
        logits = torch.zeros(len(encoded["input_ids"]), self.model.num_labels)
        for batch in batches_by_length([len(own) for own in ids], 2048):
            inputs = self.tokenizer.pad(
                {"input_ids": [ids[i] for i in batch]}, return_tensors="pt", verbose=False
            )
            with torch.no_grad(), reduced_precision(self.model.device):
                logits[batch] = self.model(**inputs.to(self.model.device)).logits.float().cpu()
        owner = torch.tensor([found[i][0] for i in encoded["overflow_to_sample_mapping"]])
        probabilities = logits.softmax(1) if self.exclusive else logits.sigmoid()
        sizes = owner.bincount(minlength=len(chunk.turns)).tolist()
        return torch.stack([self.statistics(own) for own in probabilities.split(sizes)])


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
