"""Info scores: numbers about each comment, from classifiers over its sentences or from a column."""

from collections.abc import Collection, Sequence
from typing import Protocol

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from debategraph.errors import DebateGraphError
from debategraph.formats.values import parse_number
from debategraph.legacy.scores import bundled_heads
from debategraph.nn.spans import span_means
from debategraph.reader.hub import best_device, load_pretrained, reduced_precision
from debategraph.reader.settings import BackboneSettings
from debategraph.reader.turns import Chunk
from debategraph.reader.windows import batches_by_length

CONTRADEBATE = (
    "arpanghoshal/EmoRoBERTa",
    "unitary/toxic-bert",
    "q3fer/distilbert-base-fallacy-classification",
)
_COUNTED = ("emotion", CONTRADEBATE[0])


class Scorer(Protocol):
    columns: list[str]

    def __call__(self, chunk: Chunk) -> Tensor:
        """``[comments, columns]``"""


def load_scorers(names: Sequence[str], running: Collection[BackboneSettings]) -> list[Scorer]:
    """``auto`` is the default heads, provided that their backbone is ``running`` anyway."""
    scorers: list[Scorer] = []
    for name in dict.fromkeys(names):
        if name == "auto":
            heads = bundled_heads().items()
            scorers += [HeadScorer(n) for n, h in heads if h.info.default and h.backbone in running]
        elif name == "contradebate":
            scorers += map(ClassifierScorer, CONTRADEBATE)
        elif name.startswith("column:"):
            scorers.append(ColumnScorer(name.removeprefix("column:")))
        elif name != "none":
            scorers.append(HeadScorer(name) if name in bundled_heads() else ClassifierScorer(name))
    return list({tuple(scorer.columns): scorer for scorer in scorers}.values())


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


class HeadScorer:
    def __init__(self, name: str) -> None:
        self.head = bundled_heads()[name]
        self.statistics = SentenceStatistics(name, self.head.info.classes)
        of_reply = [f"{name}.{label}" for label in self.head.info.classes]
        self.columns = of_reply if self.head.info.level == "reply" else self.statistics.columns

    def __call__(self, chunk: Chunk) -> Tensor:
        pairs = list(zip(chunk.turns, chunk.read(self.head.backbone), strict=True))
        if self.head.info.level == "reply":
            replies = torch.tensor([bool(turn.parent and turn.comment.text) for turn, _ in pairs])
            return self.head(torch.stack([r.summary() for _, r in pairs])) * replies[:, None]
        sentences = (span_means(r.states, r.token_spans(turn.sentences)) for turn, r in pairs)
        return torch.stack([self.statistics(self.head(x)) for x in sentences])


class ClassifierScorer:
    """Any Hugging Face text classifier. An over-long sentence counts as several."""

    def __init__(self, name: str) -> None:
        self.tokenizer = load_pretrained(AutoTokenizer, name)
        model, loaded = load_pretrained(
            AutoModelForSequenceClassification, name, output_loading_info=True
        )
        if loaded["missing_keys"]:
            raise DebateGraphError(f"{name} is not a text classifier: it has no trained head")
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
