"""A frozen backbone at work: its layers run on all cores while the caller goes on with other things."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from weakref import WeakKeyDictionary

import torch

from debategraph.text.backbone import Backbone, TokenStates
from debategraph.text.fast.longformer import QuantisedEncoder
from debategraph.text.settings import Precision
from debategraph.text.turns import Chunk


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
