"""The default embedding, and its blocks: projection heads for text, stance, speaker and counts.

Training on authors erases topic and stance from whatever it reaches, so each has its own objective.

To change what ``Blocks`` computes from its weights, first copy it into ``_stored/blocks.py`` and list
it in ``STORED_BLOCKS`` there, then raise ``Blocks.version``. Stored models then load the copy.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize, softplus
from torch_geometric.utils import scatter

from debategraph.data.causal import CausalGraph
from debategraph.data.features import Features
from debategraph.models.argument_pools import ANSWERED
from debategraph.models.inputs import COUNTS, Inputs
from debategraph.models.settings import EncoderSettings
from debategraph.nn.sides import signed_codes
from debategraph.nn.speakers import SpeakerCarry
from debategraph.nn.standardise import Standardise, Whiten
from debategraph.text.counts import HABIT_NAMES
from debategraph.threads import STANCES

PART, CODE, STYLE = 48, 256, 32
_PARTS = ("text", "argument", "context")


class Blocks(nn.Module):
    """A comment's vector is a normalised linear map of each part of the body, the leading
    components of its text block, and its standardised counts.

    Args:
        parts: the sizes of the body's text, argument-graph and context parts.
    """

    version = 2

    def __init__(
        self, features: Features, settings: EncoderSettings, parts: tuple[int, int, int]
    ) -> None:
        super().__init__()
        self.dim = features.dim
        self.tree = settings.tree
        habits = len(HABIT_NAMES)
        topic = min(PART, self.dim)
        state = PART * sum(size > 0 for size in parts)
        self.sizes = {
            "text": self.dim,
            "stance": CODE,
            "speaker": CODE + STYLE,
            "counts": len(COUNTS),
        }
        self.out_channels = state + topic + len(COUNTS)
        self.topic = Whiten(self.dim, topic)
        self.dropout = nn.Dropout(settings.dropout)
        self.count_scale, self.habit_scale = Standardise(len(COUNTS)), Standardise(habits)
        self.parts = nn.ModuleDict(
            {name: nn.Linear(size, PART) for name, size in zip(_PARTS, parts, strict=True) if size}
        )
        self.reply = nn.Linear(2 * state, len(STANCES))
        self.text = _Correction(self.dim, self.dim, 0.04)
        self.adu = _Correction(settings.hidden, self.dim, 0.01)
        self.own = _OwnCodes(self.dim + habits, 2 * CODE)
        self.strengths = nn.ModuleList(_Correction(2 * settings.hidden, 1, 0.1) for _ in ANSWERED)
        self.style = nn.Linear(sum(parts) + len(COUNTS) + habits, STYLE)
        self.carry = SpeakerCarry(
            sum(parts) + len(COUNTS), habits, dropout=settings.dropout, described=24
        )

    def fit(self, inputs: Inputs) -> None:
        self.count_scale.fit(inputs.counts)
        self.habit_scale.fit(inputs.parts.habits)
        self.topic.fit(normalize(self._corrected_meaning(inputs.parts.summary[:, : self.dim])))
        self.own.whiten.fit(self._meaning_and_habits(inputs))

    def forward(self, inputs: Inputs, parts: list[Tensor], adus: Tensor) -> dict[str, Any]:
        """The fields of ``Encoding`` that it sets, from the body's vectors of comments and ADUs."""
        graph = inputs.graph
        counts = self.count_scale(inputs.counts)
        text = normalize(self._corrected_meaning(inputs.parts.summary[:, : self.dim]))
        by_name = dict(zip(_PARTS, parts, strict=True))
        states = [
            layer_norm(layer(self.dropout(by_name[name])), (PART,))
            for name, layer in self.parts.items()
        ]
        state = torch.cat(states, dim=1)
        comment = torch.cat([state, self.topic(text), counts], dim=1)

        parent = graph.parent if self.tree else torch.full_like(graph.parent, -1)
        position, voice = self.own(self._meaning_and_habits(inputs), parent).chunk(2, dim=1)
        description = torch.cat([*parts, counts], dim=1)
        habits = self.habit_scale(inputs.parts.habits).clamp(-2, 2)
        style = self.style(self.dropout(torch.cat([description, habits], dim=1)))
        # Both gains keep these wide layers from outrunning the others under Adam.
        voice = torch.cat([normalize(voice), 0.03 * style], dim=1)
        speaker, weights = self.carry(0.3 * description, habits, normalize(voice), parent)
        blocks = {
            "text": text,
            "stance": signed_codes(position, self._evidence(graph, adus), graph.parent),
            "speaker": normalize(speaker),
            "counts": inputs.counts,
            "stance_logits": self.reply(torch.cat([state, _of_parent(state, parent)], dim=1)),
            "speaker_weights": weights,
        }
        adu = normalize(self._corrected_meaning(inputs.parts.adu_mean) + self.adu(adus))
        return {"comment": comment, "adu": adu, "blocks": blocks, "views": self._views(comment)}

    def _views(self, comment: Tensor) -> list[Tensor]:
        part_of_column = torch.arange(comment.shape[1], device=comment.device) // PART
        names = list(self.parts)
        argument, context = (
            part_of_column == (names.index(n) if n in names else -1) for n in _PARTS[1:]
        )
        return [comment * ~(argument | context), comment * ~context]

    def _meaning_and_habits(self, inputs: Inputs) -> Tensor:
        return torch.cat([inputs.parts.summary[:, : self.dim], inputs.parts.habits], dim=1)

    def _corrected_meaning(self, meaning: Tensor) -> Tensor:
        meaning = normalize(meaning)
        return meaning + self.text(meaning)

    def _evidence(self, graph: CausalGraph, adus: Tensor) -> Tensor:
        """That a comment sides with its parent. A relation's type is its sign; its size is learned."""
        amounts = []
        for sign, edge_type, strength in zip((-1, 1), ANSWERED, self.strengths, strict=True):
            target, source = graph.edges[edge_type]
            size = softplus(2 + strength(torch.cat([adus[source], adus[target]], dim=1)))[:, 0]
            to_parent = graph.parent[graph.owner[source]] == graph.owner[target]
            amount = sign * size * graph.weights[edge_type] * to_parent
            amounts.append(scatter(amount, graph.owner[source], dim_size=len(graph.parent)))
        return amounts[0] + amounts[1]


class _OwnCodes(nn.Module):
    """What a comment adds to its parent, as a direction that the thread's other comments do not share.

    A thread's texts are alike. The product of two linear maps squares their cosines.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.whiten = Whiten(in_channels)
        self.factors = nn.Linear(in_channels, 2 * out_channels, bias=False)
        nn.init.normal_(self.factors.weight)

    def forward(self, x: Tensor, parent: Tensor) -> Tensor:
        x = self.whiten(x).clamp(-3, 3)
        above = normalize(_of_parent(x, parent))
        new = x - 0.95 * (x * above).sum(1, keepdim=True) * above  # a verbatim echo keeps a little
        first, second = self.factors(new).chunk(2, dim=1)
        return first * second


class _Correction(nn.Linear):
    """Starts at zero, and learns at ``gain`` times the usual pace."""

    def __init__(self, in_channels: int, out_channels: int, gain: float) -> None:
        super().__init__(in_channels, out_channels, bias=False)
        nn.init.zeros_(self.weight)
        self.gain = gain

    def forward(self, x: Tensor) -> Tensor:
        return self.gain * super().forward(x)


def _of_parent(x: Tensor, parent: Tensor) -> Tensor:
    return x[parent] * (parent >= 0)[:, None]
