"""The default embedding: separate blocks, so that learning one thing erases no other.

Contrastive training on authors wipes out what the backbone knew of stance and topic. Here only
the speaker block is trained that way. It is also the longest, so it leads the cosine; a probe
standardises each column, and so sees all the blocks alike.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from debategraph.graph.features import Features
from debategraph.graph.schema import ATTACKED_BY, SUPPORTED_BY
from debategraph.graph.visibility import Visible
from debategraph.models.settings import EncoderSettings
from debategraph.nn.speakers import SpeakerCarry
from debategraph.nn.standardise import Standardise
from debategraph.reader.counts import COUNT_NAMES, HABIT_NAMES
from debategraph.threads import STANCES

SIZES = {"speaker": 64, "text": 48, "stance": 72, "counts": len(COUNT_NAMES) + 6}
LENGTHS = {"speaker": 1.0, "text": 0.4, "stance": 0.1, "counts": 0.1}
_DIGEST, _VOICE = 16, 0.5
_EVEN_PRIOR = (0.0, 0.4, 0.1)  # lifts the stances that were rarer among the labels


class Blocks(nn.Module):
    """The four blocks, each of about unit length.

    ``speaker``: who seems to be talking. ``text``: principal components of the meaning vector.
    ``stance``: whether a reply disagrees, is neutral or agrees, at rising sharpness; as three
    columns it would drown among the others in a regularised probe. ``counts``: size and form.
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
        self.from_encoder = nn.Sequential(
            nn.Dropout(settings.dropout), nn.Linear(encoded, _DIGEST), nn.Tanh()
        )
        traits = SIZES["text"] + len(HABIT_NAMES)
        cues = traits + SIZES["counts"] + len(features.info) + _DIGEST
        self.habit_scale = Standardise(len(HABIT_NAMES))
        self.voice = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(cues, SIZES["speaker"]))
        self.carry = SpeakerCarry(cues, traits, dropout=settings.dropout)
        self.stance = nn.Linear(_DIGEST, len(STANCES))

    def fit(self, x: dict[str, Tensor], graph: Visible) -> None:
        mean = x["comment"][:, : self.features.dim]
        self.text_scale.fit(mean)
        self.habit_scale.fit(self.features.parts(x).habits)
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
        digest = self.from_encoder(encoded)
        traits = torch.cat(
            [text / 2, self.habit_scale(self.features.parts(x).habits).clamp(-2, 2)], dim=1
        )
        cues = torch.cat([traits, counts, info.clamp(-3, 3), digest], dim=1)
        # A sine of random projections is nearly orthogonal for any two texts, like a hash.
        own = normalize(torch.sin(3 * mean @ self.scramble) + _VOICE * self.voice(cues))
        parent = graph.parent if self.settings.tree else torch.full_like(graph.parent, -1)
        speaker, weights = self.carry(cues, traits, own, parent)
        logits, scored = self.stance(digest), stance_scores(self.features, x)
        if scored is not None:  # the encoder only corrects them, so that it cannot forget them
            logits = logits + (scored + 1e-3).log()
        sharpness = torch.linspace(1, 12, SIZES["stance"] // len(STANCES)).to(logits)[:, None]
        stance = (
            (sharpness * (logits + logits.new_tensor(_EVEN_PRIOR))[:, None]).softmax(2).flatten(1)
        )
        return {
            "speaker": normalize(speaker),
            "text": normalize(text),
            "stance": stance / len(sharpness) ** 0.5,
            "counts": counts / SIZES["counts"] ** 0.5,
            "stance_logits": logits,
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


def stance_scores(features: Features, x: dict[str, Tensor]) -> Tensor | None:
    """The probabilities ``[comments, 3]`` of the bundled stance head, if the graphs have them."""
    names = [f"stance.{name}" for name in STANCES]
    if not set(names) <= set(features.info):
        return None
    return features.parts(x).info[:, [features.info.index(name) for name in names]]


def joined(blocks: dict[str, Tensor]) -> Tensor:
    return torch.cat([length * blocks[name] for name, length in LENGTHS.items()], dim=1)
