"""Readouts: from the body of a debate encoder to the vectors that it gives.

To change what ``ProjectionHeads`` computes from its weights, first copy it into ``_stored/blocks.py``
and list it in ``STORED_BLOCKS`` there, then raise its ``version``. Stored models then load the copy.
"""

from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, linear, normalize, softplus
from torch_geometric.utils import scatter

from debategraph.data.causal import CausalGraph
from debategraph.data.features import Features
from debategraph.models.body import ANSWERED, Body, pair_ends
from debategraph.models.inputs import COUNTS, Inputs
from debategraph.models.settings import EncoderSettings
from debategraph.nn.speakers import SpeakerCarry
from debategraph.nn.standardise import Standardise, Whiten
from debategraph.nn.trees import of_parent, signed_codes
from debategraph.text.counts import HABIT_NAMES
from debategraph.threads import STANCES

BLOCKS = ("text", "stance", "speaker", "counts")
PART_CHANNELS, LATENT_CHANNELS, STYLE_CHANNELS = 48, 256, 32
PART_LENGTH = 6  # about that of each normalised part of the default embedding
_PARTS = ("text", "argument", "context")
Vectors = tuple[Tensor, Tensor, dict[str, Tensor]]  # of comments, of ADUs, and the blocks by name


@dataclass
class Encoding(Body):
    """What :meth:`DebateEncoder.encode` gives: the vectors, and the :class:`Body` behind them.

    Attributes:
        comment: ``[comments, out_channels]``, the comments' vectors.
        adu: ``[adus, channels]``, the ADUs' vectors.
        blocks: By name, the outputs ``[comments, size]`` of the projection heads, if there are any.
    """

    comment: Tensor
    adu: Tensor
    blocks: dict[str, Tensor]

    @property
    def vectors(self) -> dict[str, Tensor]:
        """The vectors by node type."""
        return self.nodes | {"comment": self.comment, "adu": self.adu}


class Concatenation(nn.Module):
    """ContraDebate's readout: a comment's vector is ``[context, pools, info scores, span]``.

    Args:
        parts: The sizes of the body's text, argument-graph and context parts.

    Attributes:
        block_names: The blocks that it can give.
        additive: Whether the ``head_inputs`` of comments add up to their vector.
    """

    version: int | None = None
    block_names: tuple[str, ...] = ()
    additive = False

    def __init__(self, parts: tuple[int, int, int]) -> None:
        super().__init__()
        self.part_sizes = parts
        self.out_channels = sum(parts)

    def fit(self, inputs: Inputs) -> None:
        """Fix the scaling of the inputs."""

    def forward(self, body: Body, blocks: Collection[str]) -> Vectors:
        """The vectors of comments and of ADUs, and those of the ``blocks`` that it has."""
        comment = torch.cat([body.context, body.argument, body.info, body.spans["comment"]], dim=1)
        return comment, body.nodes["adu"][body.inputs.wanted_adus], {}

    def head_inputs(self, encoding: Encoding, node: str) -> list[Tensor]:
        """The text, argument-graph and context parts of each node, from which SSLCL's views are made."""
        if node == "comment":
            return encoding.parts
        return [encoding.spans["adu"], encoding.nodes["adu"], encoding.context[encoding.owner]]


class ProjectionHeads(Concatenation):
    """The default preset's readout, with a projection head (a *block*) for each of its objectives.

    A comment's vector is a normalised linear map of each part of the body, the leading components
    of its ``text`` block, and its standardised counts. Training on authors erases topic and stance
    from whatever it reaches, so ``speaker`` and ``stance`` are no part of that vector.
    """

    version = 2
    block_names = BLOCKS
    additive = True

    def __init__(
        self, features: Features, settings: EncoderSettings, parts: tuple[int, int, int]
    ) -> None:
        super().__init__(parts)
        self.dim, self.tree = features.dim, settings.tree
        habits, topic = len(HABIT_NAMES), min(PART_CHANNELS, self.dim)
        state = PART_CHANNELS * sum(size > 0 for size in parts)
        described = sum(parts) + len(COUNTS)
        self.out_channels = state + topic + len(COUNTS)
        self.topic = Whiten(self.dim, topic)
        self.dropout = nn.Dropout(settings.dropout)
        self.count_scale, self.habit_scale = Standardise(len(COUNTS)), Standardise(habits)
        sizes = dict(zip(_PARTS, parts, strict=True))
        self.parts = nn.ModuleDict(
            {name: nn.Linear(size, PART_CHANNELS) for name, size in sizes.items() if size}
        )
        self.reply = nn.Linear(2 * state, len(STANCES))
        self.text = ZeroLinear(self.dim, self.dim, gain=0.04)
        self.adu = ZeroLinear(settings.hidden, self.dim, gain=0.01)
        self.latent = ResidualProjection(self.dim + habits, 2 * LATENT_CHANNELS)
        self.strengths = nn.ModuleList(ZeroLinear(2 * settings.hidden, 1, 0.1) for _ in ANSWERED)
        self.style = nn.Linear(described + habits, STYLE_CHANNELS)
        self.carry = SpeakerCarry(described, habits, dropout=settings.dropout, described=24)

    def fit(self, inputs: Inputs) -> None:
        self.count_scale.fit(inputs.counts)
        self.habit_scale.fit(inputs.parts.habits)
        self.topic.fit(normalize(self._meaning(inputs.parts.summary)))
        self.latent.whiten.fit(self._meaning_and_habits(inputs))

    def forward(self, body: Body, blocks: Collection[str]) -> Vectors:
        inputs, graph = body.inputs, body.inputs.graph
        parts = dict(zip(_PARTS, body.parts, strict=True))
        states = [
            layer_norm(layer(self.dropout(parts[name])), (PART_CHANNELS,))
            for name, layer in self.parts.items()
        ]
        state, counts = torch.cat(states, dim=1), self.count_scale(inputs.counts)
        text = normalize(self._meaning(inputs.parts.summary))
        comment = torch.cat([state, self.topic(text), counts], dim=1)
        means, nodes = (x[inputs.wanted_adus] for x in (inputs.parts.adu_mean, body.nodes["adu"]))
        adu = normalize(self._meaning(means) + self.adu(nodes))

        found = {"text": text, "counts": inputs.counts}
        if "stance" not in blocks and "speaker" not in blocks:
            return comment, adu, found
        parent, cpu_parent = (
            p if self.tree else torch.full_like(p, -1) for p in (graph.parent, graph.cpu_parent)
        )
        added = self.latent.residual(self._meaning_and_habits(inputs), parent)
        if "stance" in blocks:
            side = self.latent(added, slice(LATENT_CHANNELS))
            found["stance"] = signed_codes(
                side, self._evidence(graph, body.nodes["adu"]), graph.parent
            )
            found["stance_logits"] = self.reply(torch.cat([state, of_parent(state, parent)], 1))
        if "speaker" in blocks:
            voice = self.latent(added, slice(LATENT_CHANNELS, None))
            description = torch.cat([*parts.values(), counts], dim=1)
            found |= self._speaker(description, inputs.parts.habits, voice, cpu_parent)
        return comment, adu, found

    def head_inputs(self, encoding: Encoding, node: str) -> list[Tensor]:
        """Those of a comment add up to its vector, so that labels shape what ``embed`` writes.

        The first ends with the ``text`` block and a proposition's states, of which that vector keeps
        too little for a head.
        """
        if node == "adu":
            span, *others = super().head_inputs(encoding, node)
            return [torch.cat([span, encoding.adu], dim=1), *others]
        comment, names = encoding.comment, list(self.parts)
        part_of_column = torch.arange(comment.shape[1], device=comment.device) // PART_CHANNELS
        argument, context = (
            comment * (part_of_column == (names.index(name) if name in names else -1))
            for name in _PARTS[1:]
        )
        whole = [encoding.blocks["text"], normalize(encoding.inputs.parts.direction_states)]
        text = torch.cat([comment - argument - context, *(PART_LENGTH * x for x in whole)], dim=1)
        return [text, argument, context]

    def _meaning(self, x: Tensor) -> Tensor:
        meaning = normalize(x[:, : self.dim])
        return meaning + self.text(meaning)

    def _meaning_and_habits(self, inputs: Inputs) -> Tensor:
        return torch.cat([inputs.parts.summary[:, : self.dim], inputs.parts.habits], dim=1)

    def _speaker(
        self, description: Tensor, habits: Tensor, voice: Tensor, parent: Tensor
    ) -> dict[str, Tensor]:
        habits = self.habit_scale(habits).clamp(-2, 2)
        style = self.style(self.dropout(torch.cat([description, habits], dim=1)))
        # Both gains keep these wide layers from outrunning the others under Adam.
        voice = torch.cat([normalize(voice), 0.03 * style], dim=1)
        speaker, weights = self.carry(0.3 * description, habits, normalize(voice), parent)
        return {"speaker": normalize(speaker), "speaker_weights": weights}

    def _evidence(self, graph: CausalGraph, adus: Tensor) -> Tensor:
        """That a comment sides with its parent. A relation's type is its sign; its size is learned."""
        amounts = []
        for sign, edge_type, strength in zip((-1, 1), ANSWERED, self.strengths, strict=True):
            target, source = graph.edges[edge_type]
            size = softplus(2 + strength(pair_ends(adus, graph.edges[edge_type])))[:, 0]
            to_parent = graph.parent[graph.owner[source]] == graph.owner[target]
            amount = sign * size * graph.weights[edge_type] * to_parent
            amounts.append(scatter(amount, graph.owner[source], dim_size=len(graph.parent)))
        return amounts[0] + amounts[1]


class ResidualProjection(nn.Module):
    """What a comment adds to its parent, as a direction that the thread's other comments do not share.

    A thread's texts are alike. The product of two linear maps squares their cosines.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.whiten = Whiten(in_channels)
        self.factors = nn.Linear(in_channels, 2 * out_channels, bias=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.factors.weight)

    def residual(self, x: Tensor, parent: Tensor) -> Tensor:
        """Each whitened row, less its part along its parent's."""
        x = self.whiten(x).clamp(-3, 3)
        above = normalize(of_parent(x, parent))
        return x - 0.95 * (x * above).sum(1, keepdim=True) * above  # a verbatim echo keeps a little

    def forward(self, residual: Tensor, channels: slice) -> Tensor:
        """Only these ``channels`` of the result are computed."""
        first, second = (linear(residual, half[channels]) for half in self.factors.weight.chunk(2))
        return first * second


class ZeroLinear(nn.Linear):
    """A linear layer that starts at zero, and learns at ``gain`` times the usual pace."""

    def __init__(self, in_channels: int, out_channels: int, gain: float) -> None:
        super().__init__(in_channels, out_channels, bias=False)
        self.gain = gain

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.gain * super().forward(x)
