"""The blocks of the first release's default embedding, for the models that were stored with them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from debategraph.nn.speakers import SpeakerCarry
from debategraph.nn.standardise import Standardise
from debategraph.text.counts import COUNT_NAMES, HABIT_NAMES
from debategraph.threads import STANCES

SIZES = {"speaker": 64, "text": 48, "stance": 72, "counts": len(COUNT_NAMES) + 6}
LENGTHS = {"speaker": 1.0, "text": 0.4, "stance": 0.1, "counts": 0.1}
_DIGEST, _VOICE = 16, 0.5
_EVEN_PRIOR = (0.0, 0.4, 0.1)  # lifts the stances that were rarer among the labels


class LegacyBlocks(nn.Module):
    """The four blocks, each of about unit length.

    ``speaker``: who seems to be talking. ``text``: principal components of the meaning vector.
    ``stance``: whether a reply disagrees, is neutral or agrees, at rising sharpness; as three
    columns it would drown among the others in a regularised probe. ``counts``: size and form.
    """

    components: Tensor
    scramble: Tensor
    sizes, out_channels = SIZES, sum(SIZES.values())

    def __init__(
        self, dim: int, info: Sequence[str], encoded: int, dropout: float, tree: bool
    ) -> None:
        super().__init__()
        self.dim, self.info, self.tree = dim, info, tree
        self.text_scale, self.count_scale = Standardise(dim), Standardise(SIZES["counts"])
        self.register_buffer("components", torch.eye(dim, SIZES["text"]))
        self.register_buffer("scramble", torch.randn(dim, SIZES["speaker"]) / dim**0.5)
        self.from_encoder = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(encoded, _DIGEST), nn.Tanh()
        )
        traits = SIZES["text"] + len(HABIT_NAMES)
        cues = traits + SIZES["counts"] + len(info) + _DIGEST
        self.habit_scale = Standardise(len(HABIT_NAMES))
        self.voice = nn.Sequential(nn.Dropout(dropout), nn.Linear(cues, SIZES["speaker"]))
        self.carry = SpeakerCarry(cues, traits, dropout=dropout)
        self.stance = nn.Linear(_DIGEST, len(STANCES))

    def fit(self, inputs: Any) -> None:
        mean = inputs.parts.summary[:, : self.dim]
        self.text_scale.fit(mean)
        self.habit_scale.fit(inputs.parts.habits)
        self.count_scale.fit(inputs.counts)
        if len(mean) > 2 * SIZES["text"]:
            _, spread, axes = torch.linalg.svd(self.text_scale(mean), full_matrices=False)
            spread = (spread / len(mean) ** 0.5).clamp(min=1e-2)
            kept = (axes.T / spread)[:, : SIZES["text"]]
            self.components.copy_(nn.functional.pad(kept, (0, SIZES["text"] - kept.shape[1])))

    def forward(self, inputs: Any, info: Tensor, encoded: Tensor) -> dict[str, Tensor]:
        """The blocks, and beside them ``stance_logits`` and ``speaker_weights``."""
        parts, graph = inputs.parts, inputs.graph
        mean = self.text_scale(parts.summary[:, : self.dim])
        text, counts = mean @ self.components, self.count_scale(inputs.counts)
        digest = self.from_encoder(encoded)
        traits = torch.cat([text / 2, self.habit_scale(parts.habits).clamp(-2, 2)], dim=1)
        cues = torch.cat([traits, counts, info.clamp(-3, 3), digest], dim=1)
        # A sine of random projections is nearly orthogonal for any two texts, like a hash.
        own = normalize(torch.sin(3 * mean @ self.scramble) + _VOICE * self.voice(cues))
        parent = graph.parent if self.tree else torch.full_like(graph.parent, -1)
        speaker, weights = self.carry(cues, traits, own, parent)
        logits, scored = self.stance(digest), stance_scores(self.info, parts.info)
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


def stance_scores(names: Sequence[str], info: Tensor) -> Tensor | None:
    """The probabilities ``[comments, 3]`` of the stances, if they are among the info scores."""
    wanted = [f"stance.{name}" for name in STANCES]
    return info[:, [names.index(name) for name in wanted]] if set(wanted) <= set(names) else None


def joined(blocks: dict[str, Tensor]) -> Tensor:
    return torch.cat([length * blocks[name] for name, length in LENGTHS.items()], dim=1)
