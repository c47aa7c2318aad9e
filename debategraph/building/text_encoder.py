"""The user's own vectors of comments and ADUs, from any function from texts to a matrix."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from scipy.sparse import issparse
from torch import Tensor

from debategraph.data.features import Features
from debategraph.errors import DebateGraphError
from debategraph.progress import log
from debategraph.storage.weights import fingerprint
from debategraph.text.settings import BackboneSettings
from debategraph.text.turns import Chunk

TextEncoder = Callable[[list[str]], Any]
# A function is known by its vectors of these. Stored graphs and models hold them, so they never change.
_SENTENCES = (
    "I think that you are wrong about this, because people would not pay for it.",
    "Yes! Thanks, that is a good point. Do we have a source for the 25% in 2020?",
    "The government should make public transport free, but the law says no.",
    "Das ist nicht so. No es la verdad. Ce n'est pas le cas. Это не так. 这不是真的。",
)
_DIRECTIONS = 8  # onto which each of those vectors is projected, so that the signature is short


class OwnVectors:
    """Calls a text encoder, and checks what it gives.

    Attributes:
        features: its name, size and signature.
    """

    def __init__(self, function: TextEncoder) -> None:
        if not callable(function):
            raise DebateGraphError(
                "text_encoder is a function from a list of texts to a matrix, such as model.encode, "
                f"not a {type(function).__name__}"
            )
        self.function = function
        vectors = self._checked(_SENTENCES)
        if not vectors.any():
            log.warning(
                "warning: text_encoder gives zeros for the sentences by which it is recognised, so a "
                "model will not notice graphs from another such function; keep to this one"
            )
        dim = vectors.shape[1]
        directions = np.random.RandomState(0).randn(
            dim, _DIRECTIONS
        )  # NumPy keeps this stream fixed
        self.features = Features(
            BackboneSettings(
                f"text_encoder={getattr(function, '__name__', type(function).__name__)}"
            ),
            dim,
            fingerprint=fingerprint({"vectors": vectors}),
            signature=tuple(float(f"{value:.4g}") for value in (vectors.numpy() @ directions).flat),
        )

    def __call__(self, chunk: Chunk) -> Sequence[Tensor]:
        """For each comment, ``[1 + adus, dim]``: its own vector, then its ADUs'. No text gives zeros."""
        comments = [turn.comment for turn in chunk.turns]
        texts = [t for c in comments for t in (c.text, *(c.text[a.start : a.end] for a in c.adus))]
        written = [row for row, text in enumerate(texts) if text.strip()]
        x = torch.zeros(len(texts), self.features.dim)
        if written:
            x[written] = self._checked([texts[row] for row in written], self.features.dim)
        return x.split([1 + len(comment.adus) for comment in comments])

    @torch.no_grad()
    def _checked(self, texts: Sequence[str], dim: int | None = None) -> Tensor:
        given = self.function(list(texts))
        try:
            if isinstance(given, Tensor):
                given = given.detach().float().cpu()
            x = torch.tensor(np.asarray(given.toarray() if issparse(given) else given, np.float32))
        except (TypeError, ValueError) as error:
            raise DebateGraphError(
                f"text_encoder gave a {type(given).__name__} that is no matrix of numbers"
            ) from error
        if x.dim() != 2 or x.shape != (len(texts), dim or x.shape[1] or 1):
            raise DebateGraphError(
                f"text_encoder gave the shape {list(x.shape)} for {len(texts)} texts, "
                f"where [{len(texts)}, {dim or 'channels'}] is needed"
            )
        for row in (~x.isfinite().all(1)).nonzero()[:1, 0].tolist():
            raise DebateGraphError(f"text_encoder gave NaN or infinity for {texts[row][:60]!r}")
        return x
