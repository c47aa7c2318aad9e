"""Earlier versions of the encoder's projection heads ("blocks"), which stored models still use.

They embed and predict, and are not trained any further. This file imports none of the live layers,
so that no change to those can alter a stored model's vectors.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

_SIZES = {"speaker": 64, "text": 48, "stance": 72, "counts": 35}
_LENGTHS = {"speaker": 1.0, "text": 0.4, "stance": 0.1, "counts": 0.1}
_STANCE_SCORES = ("stance.disagree", "stance.neutral", "stance.agree")
_STANCE_PRIOR = (0.0, 0.4, 0.1)
_DIGEST = 16
_SOURCES = 6  # of a speaker code: the comment, its four nearest ancestors, and the root
_DEPTHS = 6


class BlocksV1(nn.Module):
    """A comment's vector is four blocks side by side: speaker, text, stance and counts."""

    version = 1
    block_names = tuple(_SIZES)
    additive = False
    out_channels = sum(_SIZES.values())
    components: Tensor
    scramble: Tensor

    def __init__(self, features: Any, settings: Any, parts: tuple[int, int, int]) -> None:
        super().__init__()
        self.dim = features.dim
        self.info_names = features.info
        self.tree = settings.tree
        habits = features.blocks("comment")["habits"]
        traits = _SIZES["text"] + habits
        cues = traits + _SIZES["counts"] + len(features.info) + _DIGEST
        self.text_scale = _Scale(self.dim)
        self.count_scale = _Scale(_SIZES["counts"])
        self.habit_scale = _Scale(habits)
        self.register_buffer("components", torch.zeros(self.dim, _SIZES["text"]))
        self.register_buffer("scramble", torch.zeros(self.dim, _SIZES["speaker"]))
        # Each Identity stands where training had dropout, so that the weights keep their names.
        self.from_encoder = nn.Sequential(nn.Identity(), nn.Linear(sum(parts), _DIGEST), nn.Tanh())
        self.voice = nn.Sequential(nn.Identity(), nn.Linear(cues, _SIZES["speaker"]))
        self.carry = _SpeakerCarry(cues, traits)
        self.stance = nn.Linear(_DIGEST, len(_STANCE_SCORES))

    def head_inputs(self, encoding: Any, node: str) -> list[Tensor]:
        if node == "comment":
            return encoding.parts
        return [encoding.spans["adu"], encoding.nodes["adu"], encoding.context[encoding.owner]]

    def forward(self, body: Any, wanted: Any) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        inputs, info = body.inputs, body.info
        parts = [body.context, body.argument, info, body.spans["comment"]]
        digest = self.from_encoder(torch.cat(parts, dim=1))
        mean = self.text_scale(inputs.parts.summary[:, : self.dim])
        text = mean @ self.components
        counts = self.count_scale(inputs.counts)

        traits = torch.cat([text / 2, self.habit_scale(inputs.parts.habits).clamp(-2, 2)], dim=1)
        cues = torch.cat([traits, counts, info.clamp(-3, 3), digest], dim=1)
        codes = normalize(torch.sin(3 * mean @ self.scramble) + 0.5 * self.voice(cues))
        depth = inputs.graph.depth if self.tree else torch.zeros_like(inputs.graph.depth)
        speaker, weights = self.carry(cues, traits, codes, inputs.graph.parent, depth)

        logits = self.stance(digest)
        if set(_STANCE_SCORES) <= set(self.info_names):
            columns = [self.info_names.index(name) for name in _STANCE_SCORES]
            logits = logits + (inputs.parts.info[:, columns] + 1e-3).log()
        sharpness = torch.linspace(1, 12, _SIZES["stance"] // 3).to(logits)[:, None]
        stance = (sharpness * (logits + logits.new_tensor(_STANCE_PRIOR))[:, None]).softmax(2)
        blocks = {
            "speaker": normalize(speaker),
            "text": normalize(text),
            "stance": stance.flatten(1) / len(sharpness) ** 0.5,
            "counts": counts / _SIZES["counts"] ** 0.5,
            "stance_logits": logits,
            "speaker_weights": weights,
        }
        comment = torch.cat([length * blocks[name] for name, length in _LENGTHS.items()], dim=1)
        return comment, body.nodes["adu"][body.inputs.wanted_adus], blocks


class _Scale(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("std", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.std


class _SpeakerCarry(nn.Module):
    """Mixes each comment's code with those of its ancestors, by the weights that a gate gives."""

    def __init__(self, in_channels: int, trait_channels: int) -> None:
        super().__init__()
        self.describe = nn.Sequential(nn.Identity(), nn.Linear(in_channels, 8), nn.Tanh())
        self.compare = nn.Linear(trait_channels, 1, bias=False)
        self.gate = nn.Sequential(
            nn.Linear(9 * _SOURCES + _DEPTHS, 32), nn.ReLU(), nn.Linear(32, _SOURCES)
        )
        self.by_depth = nn.Parameter(torch.zeros(_DEPTHS, _SOURCES))

    def forward(
        self, x: Tensor, traits: Tensor, codes: Tensor, parent: Tensor, depth: Tensor
    ) -> tuple[Tensor, Tensor]:
        node = torch.arange(len(parent), device=parent.device)
        above = torch.where(depth > 0, parent, node)  # climbing stops at the root
        ancestors = [node]
        for _ in range(_SOURCES - 2):
            ancestors.append(above[ancestors[-1]])
        root = above
        for _ in range(len(parent).bit_length()):
            root = root[root]
        source = torch.stack([*ancestors, root], dim=1)
        valid = source != root[:, None]  # the root counts once, in its own column
        valid[:, 0] = True
        valid[:, -1] = depth > 0

        level = depth.clamp(max=_DEPTHS - 1)
        described = (self.describe(x)[source] * valid[..., None]).flatten(1)
        alike = self.compare(traits[source] * traits[:, None])[..., 0]
        alike = alike * (valid & (source != node[:, None]))
        scores = self.gate(torch.cat([described, alike, one_hot(level, _DEPTHS)], dim=1))
        scores = scores + alike + 8 * self.by_depth[level]
        weights = scores.masked_fill(~valid, -torch.inf).softmax(1)
        for steps in depth.unique():
            rows = node[depth == steps]
            codes = codes.index_put((rows,), (weights[rows, :, None] * codes[source[rows]]).sum(1))
        return codes, weights


STORED_BLOCKS = {BlocksV1.version: BlocksV1}
