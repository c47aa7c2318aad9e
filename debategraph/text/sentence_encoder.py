"""A plain sentence encoder: the miner's teacher of meaning, and the baseline for its vectors."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel

from debategraph.devices import best_device
from debategraph.progress import progress
from debategraph.text.hub import PretrainedFiles
from debategraph.text.settings import SENTENCE_ENCODER
from debategraph.text.windows import batches_by_length

SENTENCE_TOKENS = 256


@torch.no_grad()
def sentence_vectors(texts: Sequence[str], name: str = SENTENCE_ENCODER) -> NDArray[np.float32]:
    checkpoint = PretrainedFiles(name)
    tokenizer, model = checkpoint.tokenizer(), checkpoint.model(AutoModel).to(best_device())
    ids = tokenizer(list(texts), truncation=True, max_length=SENTENCE_TOKENS)["input_ids"]
    vectors = np.zeros((len(texts), model.config.hidden_size), np.float32)
    with progress("Encoding sentences", len(texts)) as advance:
        for batch in batches_by_length(list(map(len, ids)), 2048):
            inputs = tokenizer.pad({"input_ids": [ids[i] for i in batch]}, return_tensors="pt").to(
                model.device
            )
            total = (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
            vectors[batch] = torch.nn.functional.normalize(total).cpu().numpy()
            advance(len(batch))
    return vectors
