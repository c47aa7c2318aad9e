"""A frozen backbone at work: its layers run on all cores while the caller goes on with other things."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from debategraph.progress import progress
from debategraph.text.backbone import Backbone, TokenStates
from debategraph.text.fast.longformer import QuantisedEncoder
from debategraph.text.hub import PretrainedFiles
from debategraph.text.longformer import WIDENABLE
from debategraph.text.settings import SENTENCE_ENCODER, BackboneSettings, Precision
from debategraph.text.turns import Chunk
from debategraph.text.windows import Window

SENTENCE_TOKENS = 256
_TEXTS_AT_ONCE = 256


class FrozenBackbone:
    """Reads each chunk once, however many parts of a build ask for its token states.

    Args:
        precision: ``fast`` is bf16 on a GPU, and ``full`` is float32.
        quantise: on a CPU, ``fast`` is 8-bit integers, if the backbone allows.
    """

    def __init__(self, backbone: Backbone, precision: Precision, quantise: bool = False) -> None:
        self.backbone = backbone.requires_grad_(False).eval()
        backbone.full_precision = precision == "full"
        self.quantised = None
        if quantise and precision == "fast" and QuantisedEncoder.suits(backbone):
            self.quantised = QuantisedEncoder(backbone)
        self._started = WeakKeyDictionary[Chunk, Iterator[TokenStates]]()
        self._finished = WeakKeyDictionary[Chunk, list[TokenStates]]()

    @torch.no_grad()
    def start(self, chunk: Chunk, workers: Executor) -> None:
        """Begin to read a chunk, on the ``workers`` if the layers are quantised."""
        encode = partial(self.quantised, workers=workers) if self.quantised else None
        self._started[chunk] = self.backbone.start([turn.texts for turn in chunk.turns], encode)

    def __call__(self, chunk: Chunk) -> list[TokenStates]:
        """The token states of each comment of the chunk."""
        if chunk in self._started:
            self._finished[chunk] = list(self._started.pop(chunk))
        elif chunk not in self._finished:
            with worker_threads() as workers:
                self.start(chunk, workers)
                return self(chunk)
        return self._finished[chunk]


def sentence_vectors(
    texts: Sequence[str], name: str = SENTENCE_ENCODER, precision: Precision = "fast"
) -> NDArray[np.float32]:
    """``[texts, size]``: a plain sentence encoder's mean state of each text, at unit length.

    It is the miner's teacher of meaning, and the baseline for its vectors. A BERT is widened, which
    changes nothing within ``SENTENCE_TOKENS``, so that on a CPU it is ``fast`` in 8-bit integers.
    """
    widens = PretrainedFiles(name).config.model_type in WIDENABLE
    backbone = Backbone(BackboneSettings(f"longformer:{name}" if widens else name))
    backbone.requires_grad_(False)
    backbone.full_precision = True  # where it stays in floats
    in_integers = precision == "fast" and QuantisedEncoder.suits(backbone)
    quantised = QuantisedEncoder(backbone, outliers=True) if in_integers else None
    vectors = np.zeros((len(texts), backbone.dim), np.float32)
    with progress("Encoding sentences", len(texts)) as advance, worker_threads() as workers:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = list(texts[start : start + _TEXTS_AT_ONCE])
            tokens = backbone.windower.tokenizer(some, truncation=True, max_length=SENTENCE_TOKENS)
            windows = [Window(i, [0], slice(None), slice(len(i), None)) for i in tokens.input_ids]
            states = quantised(windows, workers) if quantised else backbone.encode(windows)
            sums = torch.stack([x.sum(0) for x in states])
            vectors[start : start + len(some)] = normalize(sums).cpu().numpy()
            advance(len(some))
    return vectors


@contextmanager
def worker_threads() -> Iterator[Executor]:
    """A thread for each of torch's. On leaving, as after Ctrl-C, work that has not begun is dropped."""
    # Masked attention weights underflow to denormal numbers, on which some CPUs crawl.
    flush_denormals = partial(torch.set_flush_denormal, True)
    workers = ThreadPoolExecutor(torch.get_num_threads(), initializer=flush_denormals)
    try:
        yield workers
    finally:
        workers.shutdown(cancel_futures=True)
