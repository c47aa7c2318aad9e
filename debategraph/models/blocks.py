"""The default embedding and its blocks: projections of one trunk, each with one meaning."""

import os
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize, softplus
from torch_geometric.utils import scatter

from debategraph.graph.features import Features
from debategraph.models.argument_pools import ANSWERED
from debategraph.models.inputs import COUNTS, Inputs
from debategraph.models.settings import EncoderSettings
from debategraph.nn.sides import signed_codes
from debategraph.nn.speakers import SpeakerCarry
from debategraph.nn.standardise import Standardise, Whiten
from debategraph.reader.counts import HABIT_NAMES
from debategraph.threads import STANCES

E = lambda k, d: type(d)(os.environ.get(k, d))
STATE, CODE = E("STATE", 64), E("CODE", 128)


@dataclass
class Projected:
    """``views`` is the comments' vector from their text alone, and with the argument graph."""

    comment: Tensor
    adu: Tensor
    blocks: dict[str, Tensor]
    views: list[Tensor]


class Blocks(nn.Module):
    def __init__(
        self, features: Features, settings: EncoderSettings, parts: tuple[int, int, int]
    ) -> None:
        super().__init__()
        self.dim, self.tree, dropout = features.dim, settings.tree, settings.dropout
        self.sizes = {"text": self.dim, "stance": CODE, "speaker": CODE, "counts": len(COUNTS)}
        self.out_channels = STATE + len(COUNTS)
        self.parts = nn.ModuleList(
            nn.Linear(size, STATE, bias=not i) for i, size in enumerate(parts) if size
        )
        self.dropout = nn.Dropout(dropout)
        self.count_scale = Standardise(len(COUNTS))
        self.text = nn.Linear(self.dim, self.dim, bias=False)
        nn.init.zeros_(self.text.weight)
        self.adu = nn.Linear(settings.hidden, self.dim, bias=False)
        nn.init.zeros_(self.adu.weight)
        self.own_scale = Whiten(self.dim + len(HABIT_NAMES))
        self.habit_scale = Standardise(len(HABIT_NAMES))
        self.codes = nn.Linear(self.dim + len(HABIT_NAMES), 2 * CODE * E("ORD", 1), bias=False)
        nn.init.normal_(self.codes.weight, std=E("CS", 0.3))
        self.strength = nn.ModuleList(nn.Linear(2 * settings.hidden, 1) for _ in ANSWERED)
        self.reply = nn.Linear(STATE, len(STANCES))
        self.traits = nn.Linear(self.dim + len(HABIT_NAMES), 32, bias=False)
        self.carry = SpeakerCarry(sum(parts) + len(COUNTS), 32 + len(HABIT_NAMES), dropout=dropout)

    def fit(self, inputs: Inputs) -> None:
        self.count_scale.fit(inputs.counts)
        self.own_scale.fit(self._own(inputs))
        self.habit_scale.fit(inputs.parts.habits)

    def _own(self, inputs: Inputs) -> Tensor:
        return torch.cat([inputs.parts.summary[:, : self.dim], inputs.parts.habits], dim=1)

    def forward(self, inputs: Inputs, parts: list[Tensor], adus: Tensor) -> Projected:
        graph, counts = inputs.graph, self.count_scale(inputs.counts)
        layers = iter(self.parts)
        terms = [next(layers)(self.dropout(part)) if part.shape[1] else 0 for part in parts]
        states = [layer_norm(sum(terms[:k]), (STATE,)) for k in (1, 2, 3)]
        *views, comment = (torch.cat([state, counts], dim=1) for state in states)
        own = self.own_scale(self._own(inputs)).clamp(-3, 3)
        new = own
        if E("GS", 0):
            above = normalize(own[graph.parent]) * (graph.parent >= 0)[:, None]
            new = own - (own * above).sum(1, keepdim=True) * above
        position, voice = self.codes(new).unflatten(1, (-1, 2 * CODE)).prod(1).chunk(2, dim=1)
        if E("HASH", 0):
            position, voice = torch.randn_like(position), torch.randn_like(voice)
        evidence = torch.zeros_like(counts[:, 0])
        for sign, edge_type, strength in zip((-1, 1), ANSWERED, self.strength, strict=True):
            target, source = graph.edges[edge_type]
            sure = softplus(
                2 + E("SG", 1.0) * strength(torch.cat([adus[source], adus[target]], dim=1))
            )[:, 0]
            to_parent = graph.parent[graph.owner[source]] == graph.owner[target]
            amounts = sign * sure * graph.weights[edge_type] * to_parent
            evidence = evidence + scatter(amounts, graph.owner[source], dim_size=len(counts))
        parent = graph.parent if self.tree else torch.full_like(graph.parent, -1)
        traits = torch.cat(
            [
                E("TR", 0.2) * self.traits(self.dropout(own)),
                self.habit_scale(inputs.parts.habits).clamp(-2, 2),
            ],
            dim=1,
        )
        speaker, weights = self.carry(
            E("CG", 1.0) * torch.cat([*parts, counts], 1), traits, normalize(voice), parent
        )
        meaning, adu = (
            normalize(inputs.parts.summary[:, : self.dim]),
            normalize(inputs.parts.adu_mean),
        )
        g = E("TG", 0.1)
        blocks = {
            "text": normalize(meaning + g * self.text(meaning)),
            "stance": signed_codes(position, evidence, graph.parent),
            "speaker": normalize(speaker),
            "counts": inputs.counts,
            "stance_logits": self.reply(states[-1]),
            "speaker_weights": weights,
        }
        return Projected(
            comment,
            normalize(adu + g * self.text(adu) + E("AG", 0.01) * self.adu(adus)),
            blocks,
            views,
        )
