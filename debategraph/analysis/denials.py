"""Tell a claim from its denial, which vectors of meaning put side by side."""

from collections.abc import Sequence
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from debategraph.evaluation.scores import Array
from debategraph.progress import progress
from debategraph.text.hub import PretrainedFiles, best_device
from debategraph.text.quotations import phrase_of
from debategraph.text.windows import batches_by_length

NLI_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
LEAST_CONTRADICTION = 0.2  # chosen on the development set of Perspectrum (benchmarks.analysis)
LONGEST_PAIR = 256  # tokens
BATCH_TOKENS = 2048


def contradict(pairs: Sequence[tuple[str, str]]) -> Array:
    """For each pair of texts, whether a natural language inference model finds that one denies the other."""
    different = [(a, b) for a, b in pairs if phrase_of(a) != phrase_of(b)]
    asked = list(dict.fromkeys([*different, *((b, a) for a, b in different)]))
    denied = set(compress(asked, _contradiction(asked) >= LEAST_CONTRADICTION))
    return np.array([(a, b) in denied or (b, a) in denied for a, b in pairs], bool)


@torch.no_grad()
def _contradiction(pairs: Sequence[tuple[str, str]]) -> Array:
    """The probability of that class, for each premise and hypothesis."""
    scores = np.zeros(len(pairs))
    if not pairs:
        return scores
    tokenizer, model = _model()
    premises, hypotheses = map(list, zip(*pairs, strict=True))
    ids = tokenizer(premises, hypotheses, truncation=True, max_length=LONGEST_PAIR)["input_ids"]
    with progress("Telling claims from denials", len(pairs)) as advance:
        for batch in batches_by_length(list(map(len, ids)), BATCH_TOKENS):
            inputs = tokenizer.pad({"input_ids": [ids[i] for i in batch]}, return_tensors="pt")
            probabilities = model(**inputs.to(model.device)).logits.softmax(1)
            scores[batch] = probabilities[:, model.config.label2id["contradiction"]].cpu().numpy()
            advance(len(batch))
    return scores


@cache
def _model() -> tuple[Any, Any]:
    checkpoint = PretrainedFiles(NLI_MODEL)
    model = checkpoint.model(AutoModelForSequenceClassification)
    return checkpoint.tokenizer(), model.to(best_device())
