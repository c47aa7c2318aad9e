"""The default embedding: separate blocks, so that learning one thing erases no other.

Contrastive training on authors wipes out what the backbone knew of stance and topic. Here only
the speaker block is trained that way. It is also the longest, so it leads the cosine; a probe
standardises each column, and so sees all the blocks alike.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from debategraph.graph.schema import ATTACKED_BY, SUPPORTED_BY, Features
from debategraph.graph.visibility import Visible
from debategraph.nn.speakers import SpeakerCarry
from debategraph.nn.standardise import Standardise
from debategraph.settings import EncoderSettings
from debategraph.text.counts import COUNT_NAMES

SIZES = {"speaker": 96, "text": 96, "stance": 48, "counts": len(COUNT_NAMES) + 6}
LENGTHS = {"speaker": 1.0, "text": 0.5, "stance": 0.1, "counts": 0.1}


class Blocks(nn.Module):
    """``speaker``: who seems to be talking. ``text``: principal components of the backbone's mean.
    ``stance``: the encoder's view of how a reply stands to its parent. ``counts``: size and form.
    """

    components: Tensor
    scramble: Tensor

    def __init__(self, features: Features, settings: EncoderSettings, encoded: int) -> None:
        super().__init__()
        self.features, self.settings = features, settings
        self.text_scale, self.count_scale = Standardise(features.dim), Standardise(SIZES["counts"])
        self.register_buffer("components", torch.eye(features.dim, SIZES["text"]))
        self.register_buffer(
            "scramble", torch.randn(features.dim, SIZES["speaker"]) / features.dim**0.5
        )
        self.carry = SpeakerCarry(
            SIZES["text"] + SIZES["counts"] + len(features.info), dropout=settings.dropout
        )
        self.stance = nn.Sequential(nn.Linear(encoded, SIZES["stance"]), nn.Tanh())
        self.stance_logits = nn.Sequential(nn.Dropout(0.5), nn.Linear(SIZES["stance"], 3))

    def fit(self, x: dict[str, Tensor], graph: Visible) -> None:
        mean = x["comment"][:, : self.features.dim]
        self.text_scale.fit(mean)
        self.count_scale.fit(self._counts(x, graph))
        if len(mean) > 2 * SIZES["text"]:
            _, spread, axes = torch.linalg.svd(self.text_scale(mean), full_matrices=False)
            spread = (spread / len(mean) ** 0.5).clamp(min=1e-2)
            kept = (axes.T / spread)[:, : SIZES["text"]]
            self.components.copy_(nn.functional.pad(kept, (0, SIZES["text"] - kept.shape[1])))

    def forward(
        self, x: dict[str, Tensor], info: Tensor, encoded: Tensor, graph: Visible
    ) -> dict[str, Tensor]:
        """The blocks, and beside them ``stance_logits`` and ``speaker_weights``."""
        mean = self.text_scale(x["comment"][:, : self.features.dim])
        text, counts = mean @ self.components, self.count_scale(self._counts(x, graph))
        # A sine of random projections: nearly orthogonal for any two texts, like a hash.
        own = normalize(torch.sin(3 * mean @ self.scramble))
        parent = graph.parent if self.settings.tree else torch.full_like(graph.parent, -1)
        speaker, weights = self.carry(torch.cat([text / 2, counts, info], dim=1), own, parent)
        stance = self.stance(encoded)
        return {
            "speaker": normalize(speaker),
            "text": normalize(text),
            "stance": stance / SIZES["stance"] ** 0.5,
            "counts": counts / SIZES["counts"] ** 0.5,
            "stance_logits": self.stance_logits(stance),
            "speaker_weights": weights,
        }

    def _counts(self, x: dict[str, Tensor], graph: Visible) -> Tensor:
        """Those of the text; then claims, premises, and the comment's own relations of each kind."""
        premise = self.features.parts(x).is_premise
        owners = [graph.owner[~premise], graph.owner[premise]]
        for edge_type in (ATTACKED_BY, SUPPORTED_BY):
            arguing, inner = graph.owner[graph.edges[edge_type][1]], graph.is_inner(edge_type)
            owners += [arguing[inner], arguing[~inner]]
        mined = torch.stack(
            [owner.bincount(minlength=len(graph.parent)) for owner in owners], dim=1
        )
        return torch.cat([self.features.parts(x).counts, mined.log1p() * self.settings.adus], dim=1)


def joined(blocks: dict[str, Tensor]) -> Tensor:
    return torch.cat([length * blocks[name] for name, length in LENGTHS.items()], dim=1)
