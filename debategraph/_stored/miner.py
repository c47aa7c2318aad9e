"""The miner of format 1 and its info scores: small heads on the states of a frozen backbone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.utils import softmax

from debategraph._stored.features import (
    PAIR_SIZE,
    SURFACE_SIZE,
    Arguments,
    Clauses,
    Pairs,
    as_adu,
    candidate_pairs,
    read_arguments,
    read_clauses,
)
from debategraph.mining.info_scores import SentenceStatistics
from debategraph.mining.settings import MinerSettings
from debategraph.nn.crf import BIOCRF, FORBIDDEN, likeliest_spans, tagged_spans
from debategraph.nn.spans import BiLSTM, end_to_end, minus_features, span_means
from debategraph.nn.standardise import Standardise
from debategraph.storage.formats import BUNDLED, MINER, SCORES
from debategraph.storage.weights import fingerprint, load_tensors, load_weights
from debategraph.text.backbone import TokenStates, join_tokens
from debategraph.text.frozen import FrozenBackbone
from debategraph.text.settings import NLI_BACKBONE, BackboneSettings
from debategraph.text.turns import Chunk, Turn
from debategraph.text.windows import batches_by_length
from debategraph.threads import KINDS, STANCES, Place, Relation, RelationType

_HIDDEN, _UNITS, _PROJECTED = 48, 4, 4
# Thousands of backbone features would swamp a few dozen surface ones on so little data. Under one
# L2 penalty, scaling them down regularises them more.
_CLAUSE_GAIN, _ADU_GAIN = 0.045, 0.001
# The tags' scores are built from four numbers: outside, begins, is a claim, begins a claim.
_TAG_PARTS = [[1, 0, 0, 0, 0], [0, 1, 0, 1, 0], [0, 0.5, 0.5, -0.5, -0.5], [0, 0.5, 0, -0.5, 0]]


class Tagger(nn.Module):
    """A CRF over clauses, from their backbone states and their own and their neighbours' surface."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.scale = Standardise(4 * dim)
        self.from_states = nn.Linear(4 * dim, len(_TAG_PARTS), bias=False)
        self.from_surface = nn.Linear(3 * SURFACE_SIZE, len(_TAG_PARTS))
        self.through_mlp = _mlp(3 * SURFACE_SIZE, len(_TAG_PARTS))
        self.crf = BIOCRF(len(KINDS))

    def forward(self, clauses: Sequence[Clauses]) -> tuple[Tensor, Tensor]:
        """Emissions ``[comments, clauses, tags]`` and their mask."""
        lengths = [len(c.spans) for c in clauses]
        x, opens_line, is_title = (
            torch.cat([getattr(c, name) for c in clauses])
            for name in ("x", "opens_line", "is_title")
        )
        padded = [pad(c.surface, (0, 0, 1, 1)) for c in clauses]
        surface = torch.cat([torch.cat([s[:-2], s[1:-1], s[2:]], dim=1) for s in padded])
        parts = _CLAUSE_GAIN * self.from_states(self.scale(x))
        scores = (parts + self.from_surface(surface) + self.through_mlp(surface)) @ x.new_tensor(
            _TAG_PARTS
        )
        tag = torch.arange(scores.shape[1])
        banned = (opens_line[:, None] & (self.crf.start_ban < 0)) | (is_title[:, None] & (tag != 1))
        emissions = pad_sequence(list((scores + FORBIDDEN * banned).split(lengths)), True)
        emissions = pad(emissions, (0, 0, 0, 1))  # a step, even if no comment has a clause
        return emissions, torch.arange(emissions.shape[1]) < torch.tensor(lengths)[:, None]


class Linker(nn.Module):
    """Each ADU chooses one target among its candidates, or none; a link is Attack or Support.

    ``stance`` is a fixed linear model of agreement, fitted beforehand on labelled replies.
    ``temperature`` calibrates the link and the type scores on validation threads.
    """

    temperature: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.scale = Standardise(2 * dim)
        self.project = nn.Linear(2 * dim, _PROJECTED, bias=False)
        self.lstm = BiLSTM(_PROJECTED, _UNITS)
        self.stance = nn.Linear(2 * dim, len(STANCES))
        size = _PROJECTED + 4 * _UNITS + 2 * len(STANCES)
        self.link = _mlp(2 * size + PAIR_SIZE, 1)
        self.kind = nn.Linear(size + PAIR_SIZE, 2)  # for inter pairs, and for inner ones
        self.register_buffer("temperature", torch.ones(2))

    def adu_vectors(
        self, clauses: Sequence[Clauses], ranges: Sequence[Tensor], arguments: Sequence[Arguments]
    ) -> list[Tensor]:
        """For each comment its ADUs: pooled, by LSTM-minus, and with their and its stance."""
        x = torch.cat([a.x for a in arguments])
        whole = torch.stack([a.whole for a in arguments])
        steps = torch.cat([c.x[:, : x.shape[1]] for c in clauses])
        lengths = torch.tensor([len(c.spans) for c in clauses])
        counts = lengths.new_tensor([len(part) for part in ranges])
        owner = torch.repeat_interleave(counts)
        states = self.lstm(_ADU_GAIN * self.project(self.scale(steps)), lengths)
        parts = [
            _ADU_GAIN * self.project(self.scale(x)),
            minus_features(states, lengths, owner, torch.cat(list(ranges))),
            3 * self.stance(x).softmax(1) - 1,
            3 * self.stance(whole).softmax(1)[owner] - 1,
        ]
        return list(torch.cat(parts, dim=1).split(counts.tolist()))

    def pair_scores(
        self, pairs: Sequence[Pairs], own: Sequence[Tensor], parents: Sequence[Tensor | None]
    ) -> Tensor:
        """The logits of a link, and of its being Support, for every pair: ``[pairs, 2]``."""
        sources, targets = [], []
        for part, mine, theirs in zip(pairs, own, parents, strict=True):
            both = mine if theirs is None else torch.cat([mine, theirs])
            sources.append(mine[part.source])
            targets.append(both[part.target + len(mine) * ~part.inner])
        source, target = torch.cat(sources), torch.cat(targets)
        surface = torch.cat([part.surface for part in pairs])
        inner = torch.cat([part.inner for part in pairs])
        link = self.link(torch.cat([source, target, surface], dim=1))
        kind = self.kind(torch.cat([source, surface], dim=1)).gather(1, inner[:, None].long())
        return torch.cat([link, kind], dim=1) / self.temperature


def _mlp(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(in_channels, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, out_channels)
    )


def _link_probabilities(logits: Tensor, source: Tensor, count: int) -> Tensor:
    """``[pairs]``, by a softmax over each source's candidates and "no link"."""
    index = torch.cat([source, torch.arange(count)])
    return softmax(pad(logits, (0, count)), index, num_nodes=count)[: len(logits)]


LONGEST_ADU = 20  # clauses
LEAST_SPAN_PROBABILITY = 0.12


@dataclass
class _Config:
    dim: int
    miner: MinerSettings


class StoredMiner(nn.Module):
    """A relation's confidence is the probability of its link, given the two ADUs.

    Its heads are small, and stay on the CPU.
    """

    def __init__(self, dim: int, settings: MinerSettings, backbone: FrozenBackbone) -> None:
        super().__init__()
        self.settings, self.backbone = settings, backbone
        self.tagger, self.linker = Tagger(dim), Linker(dim)
        self._parents = WeakKeyDictionary[Turn, tuple[Arguments, Tensor]]()  # what replies need

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.state_dict(), self.settings)

    @torch.no_grad()
    def annotate(self, chunk: Chunk) -> None:
        clauses = self._clauses(chunk)
        for batch in batches_by_length([len(own.spans) + 1 for own in clauses], 8192):
            for i, spans in zip(batch, self._tag([clauses[i] for i in batch]), strict=True):
                comment, own = chunk.turns[i].comment, clauses[i].spans
                comment.adus = [
                    as_adu(comment.text, own[a][0], own[b - 1][1], k) for a, b, k in spans
                ]
        self._link(chunk, clauses)

    @torch.no_grad()
    def link(self, chunk: Chunk) -> dict[tuple[Place, Place], RelationType]:
        """Link the ADUs that the comments already have. Returns the type of every candidate."""
        found = self._link(chunk, self._clauses(chunk))
        return {(r.source, r.target): r.type for parts in found for r in _relations(*parts, 0)}

    def _clauses(self, chunk: Chunk) -> list[Clauses]:
        return list(map(read_clauses, chunk.turns, self._tokens(chunk)))

    def _tokens(self, chunk: Chunk) -> list[TokenStates]:
        return [part.cpu() for part in self.backbone(chunk)]

    def _tag(self, clauses: list[Clauses]) -> list[list[tuple[int, int, int]]]:
        emissions, mask = self.tagger(clauses)
        if self.settings.decoding == "viterbi":
            return [tagged_spans(tags) for tags in self.tagger.crf.decode(emissions, mask).tolist()]
        probabilities = self.tagger.crf.span_probabilities(emissions, mask, LONGEST_ADU)
        return [likeliest_spans(own, LEAST_SPAN_PROBABILITY) for own in probabilities.numpy()]

    def _link(self, chunk: Chunk, clauses: list[Clauses]) -> list[tuple[Turn, Pairs, Tensor]]:
        turns, readings = chunk.turns, self._tokens(chunk)
        arguments = list(map(read_arguments, turns, readings))
        ranges = [own.covering(turn.comment.adus) for own, turn in zip(clauses, turns, strict=True)]
        vectors = self.linker.adu_vectors(clauses, ranges, arguments)
        pairs, parents = [], []
        for turn, reading, own, mine in zip(turns, readings, arguments, vectors, strict=True):
            self._parents[turn] = own, mine
            above, theirs = self._parents[turn.parent] if turn.parent else (None, None)
            context = reading.context if self.settings.form == "one-window" else None
            pairs.append(candidate_pairs(turn, own, above, context))
            parents.append(theirs)
        link, kind = self.linker.pair_scores(pairs, vectors, parents).T
        counts = [len(part) for part in ranges]
        source = end_to_end((part.source for part in pairs), counts)
        linked = _link_probabilities(link, source, sum(counts))
        estimates = torch.stack([linked, kind.sigmoid()], dim=1).split(
            [len(p.source) for p in pairs]
        )
        found = list(zip(turns, pairs, estimates, strict=True))
        for parts in found:
            # Each ADU keeps its likeliest target in its own comment, and that in the parent.
            likely = sorted(_relations(*parts, self.settings.threshold), key=lambda r: r.confidence)
            best = {(relation.source, relation.is_inner): relation for relation in likely}
            parts[0].thread.relations += [best[key] for key in sorted(best)]
        return found

    @classmethod
    def from_pretrained(
        cls,
        folder: Path,
        load: Callable[[BackboneSettings], FrozenBackbone],
        threshold: float | None,
    ) -> Self:
        config = MINER.read_as(folder, _Config)
        settings = config.miner
        if settings.fine_tune:
            own = replace(settings.backbone, name=str(Path(folder, "backbone")))
            settings = replace(settings, backbone=own)
        if threshold is not None:
            settings = replace(settings, threshold=threshold)
        backbone = load(settings.backbone)
        miner = cls(config.dim, settings, backbone)
        load_weights(miner, Path(folder, "model.safetensors"))
        return miner.eval()


def _relations(turn: Turn, pairs: Pairs, probabilities: Tensor, threshold: float) -> list[Relation]:
    likely, above = probabilities[:, 0] >= threshold, turn.parent.index if turn.parent else -1
    owner = torch.where(pairs.inner, turn.index, above)
    columns = (
        column[likely].tolist() for column in (pairs.source, owner, pairs.target, probabilities)
    )
    return [
        Relation(
            (turn.index, i), (comment, j), "Support" if support > 0.5 else "Attack", round(link, 4)
        )
        for i, comment, j, (link, support) in zip(*columns, strict=True)
    ]


SCORES_BACKBONE = BackboneSettings(NLI_BACKBONE, 128)


class StoredScorer:
    """One of the bundled linear heads, which reads each sentence's mean state or a reply's summary."""

    source: tuple[str, str] | None = None

    def __init__(self, name: str, backbone: FrozenBackbone) -> None:
        head = SCORES.read(BUNDLED / "scores-1")["heads"][name]
        tensors = load_tensors(BUNDLED / "scores-1/model.safetensors")
        self.weight, self.bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
        self.exclusive, self.of_replies = head["exclusive"], head["level"] == "reply"
        self.backbone, self.statistics = backbone, SentenceStatistics(name, head["classes"])
        plain = [f"{name}.{label}" for label in head["classes"]]
        self.columns = plain if self.of_replies else self.statistics.columns

    def __call__(self, chunk: Chunk) -> Tensor:
        turns, tokens = chunk.turns, self.backbone(chunk)
        if self.of_replies:
            is_reply = torch.tensor([[bool(turn.parent and turn.comment.text)] for turn in turns])
            return self._probabilities(torch.stack([part.summary() for part in tokens])) * is_reply
        sentences = [turn.sentences for turn in turns]
        x = span_means(torch.cat([part.states for part in tokens]), join_tokens(tokens, sentences))
        return self.statistics(self._probabilities(x), list(map(len, sentences)))

    def _probabilities(self, x: Tensor) -> Tensor:
        logits = linear(x.cpu(), self.weight, self.bias)
        return logits.softmax(1) if self.exclusive else logits.sigmoid()
