"""The reader's heads: from token states to units, clauses' tags, links, stances and scores.

Everything is laid end to end over a batch of comments; no row depends on another comment's,
except on its parent's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot, pad
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.utils import scatter, softmax

from debategraph.mining.cues import CLAUSE_CUES, PAIR_CUES, SENTENCE_CUES, Pairs
from debategraph.mining.layout import ADU_CUES, CANDIDATE_CUES, Candidates
from debategraph.nn.crf import BIOCRF
from debategraph.nn.spans import BiLSTM, span_means, span_pool
from debategraph.threads import KINDS, RELATION_TYPES, STANCES

HIDDEN, PAIR_HIDDEN, CLAUSE_HIDDEN = 192, 96, 48
_OPENING = 2  # tokens
_PAIRS_AT_ONCE = 2048  # a pair takes 8 kB while it is scored
# The tags' scores are built from four numbers: outside, begins, is a claim, begins a claim.
_TAG_PARTS = [[1, 0, 0, 0, 0], [0, 1, 0, 1, 0], [0, 0.5, 0.5, -0.5, -0.5], [0, 0.5, 0, -0.5, 0]]


@dataclass
class Sentences:
    """Some comments' sentences, end to end.

    Attributes:
        x, meaning: each one in its comment ``[n, HIDDEN]``, and what it says ``[n, d]``.
        whole: each comment ``[comments, HIDDEN]``.
    """

    x: Tensor
    meaning: Tensor
    whole: Tensor
    counts: list[int]

    def split(self) -> list["Sentences"]:
        parts = self.x.split(self.counts), self.meaning.split(self.counts), self.whole.split(1)
        return [Sentences(*own, [len(own[0])]) for own in zip(*parts, strict=True)]

    @classmethod
    def join(cls, parts: Sequence["Sentences"]) -> "Sentences":
        x, meaning, whole = zip(*((p.x, p.meaning, p.whole) for p in parts), strict=True)
        counts = [count for part in parts for count in part.counts]
        return cls(torch.cat(x), torch.cat(meaning), torch.cat(whole), counts)

    @property
    def owner(self) -> Tensor:
        return torch.repeat_interleave(torch.tensor(self.counts, device=self.x.device))


@dataclass
class Links:
    """Each source chooses one target and type, or none.

    Attributes:
        source: of each pair, numbered across the batch.
        log_link, log_none: log-probabilities ``[pairs, types]`` and ``[sources]``.
        hidden: what the scorer made of each pair.
    """

    source: Tensor
    log_link: Tensor
    log_none: Tensor
    hidden: Tensor

    @classmethod
    def of(cls, logits: Tensor, none: Tensor, source: Tensor, hidden: Tensor) -> "Links":
        rivals = torch.cat([logits.logsumexp(1), none])
        index = torch.cat([source, torch.arange(len(none), device=source.device)])
        top = scatter(rivals.detach(), index, dim_size=len(none), reduce="max")
        total = top + scatter((rivals - top[index]).exp(), index, dim_size=len(none)).log()
        return cls(source, logits - total[source, None], none - total, hidden)


class SentenceEncoder(nn.Module):
    """Pools each sentence, and lets a BiLSTM carry it through its comment."""

    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.sentence, self.comment = (_projection(k, dim, HIDDEN, dropout) for k in (6, 8))
        self.cues, self.lstm = nn.Linear(SENTENCE_CUES, HIDDEN), BiLSTM(HIDDEN, HIDDEN // 2)
        self.norm = nn.LayerNorm(HIDDEN)

    def forward(
        self,
        states: Tensor,
        spans: Tensor,
        cues: Tensor,
        counts: list[int],
        markers: Tensor,
        wholes: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """``spans`` are the sentences' tokens in ``states``, and ``wholes`` the comments'."""
        x = nn.functional.gelu(self.sentence(_pooled(states, spans)) + self.cues(cues))
        x = self.norm(x + self.lstm(x, torch.tensor(counts, device=x.device)))
        whole = self.comment(torch.cat([_pooled(states, wholes), markers], dim=1))
        return x, nn.functional.gelu(whole)


class Linker(nn.Module):
    """Scores a pair of sentences from both ends, their product, their cosine and their cues."""

    def __init__(self, types: int, dropout: float) -> None:
        super().__init__()
        self.source, self.target = (nn.Linear(HIDDEN, 2 * PAIR_HIDDEN) for _ in range(2))
        self.pair = nn.Linear(PAIR_HIDDEN + PAIR_CUES + 2, PAIR_HIDDEN)
        self.cues = nn.Linear(PAIR_CUES + 2, 1)
        self.link, self.none = nn.Linear(PAIR_HIDDEN, types), _mlp(HIDDEN, 1, dropout)
        self.dropout = nn.Dropout(dropout)

    def forward(self, own: Sentences, theirs: Sentences, pairs: Sequence[Pairs]) -> Links:
        device = own.x.device
        source = _numbered([part.source for part in pairs], own.counts).to(device)
        target = _numbered([part.target for part in pairs], theirs.counts).to(device)
        blocks = list(zip(source.split(_PAIRS_AT_ONCE), target.split(_PAIRS_AT_ONCE), strict=True))
        cosine = torch.cat(
            [(own.meaning[s] * theirs.meaning[t]).sum(1).detach() for s, t in blocks]
        )
        best = scatter(cosine, source, dim_size=len(own.x), reduce="max")[source]
        given = torch.from_numpy(np.concatenate([part.cues for part in pairs])).to(device)
        cues = torch.cat([given, 5 * cosine[:, None] - 1, 5 * (cosine - best)[:, None]], dim=1)
        sources, targets = self.source(self.dropout(own.x)), self.target(self.dropout(theirs.x))
        hidden = torch.cat(
            [
                self._hidden(sources[s], targets[t], block)
                for (s, t), block in zip(blocks, cues.split(_PAIRS_AT_ONCE), strict=True)
            ]
        )
        logits = self.link(hidden) + self.cues(cues)
        return Links.of(logits, self.none(own.x)[:, 0], source, hidden)

    def _hidden(self, source: Tensor, target: Tensor, cues: Tensor) -> Tensor:
        (a, u), (b, v) = source.chunk(2, dim=1), target.chunk(2, dim=1)
        return nn.functional.gelu(a + b + self.pair(torch.cat([u * v, cues], dim=1)))


class LayoutLinker(nn.Module):
    """Scores a pair of ADUs from their kinds and places, and from the kinds of those around them."""

    def __init__(self) -> None:
        super().__init__()
        self.link, self.none = _mlp(CANDIDATE_CUES, 1, 0), _mlp(ADU_CUES, 1, 0)

    def forward(self, found: Sequence[Candidates]) -> Links:
        device = next(self.parameters()).device
        source = _numbered([own.source for own in found], [len(own.source_cues) for own in found])
        cues, sources = (
            torch.from_numpy(np.concatenate(parts)).to(device)
            for parts in ([own.cues for own in found], [own.source_cues for own in found])
        )
        return Links.of(self.link(cues), self.none(sources)[:, 0], source.to(device), cues)


class StanceHead(nn.Module):
    """A reply's stance, from both comments and from the pairs of sentences that seem to meet."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.attention = nn.Linear(HIDDEN, 1)
        self.parent = nn.Linear(HIDDEN, PAIR_HIDDEN)
        self.gate = nn.Linear(HIDDEN, PAIR_HIDDEN)
        self.output = _mlp(2 * HIDDEN + 3 * PAIR_HIDDEN, len(STANCES), dropout)

    def forward(self, own: Sentences, parents: Sentences, links: Links) -> Tensor:
        owner, count = own.owner, len(own.counts)
        weights = softmax(self.attention(own.x), owner, num_nodes=count)
        pairs = softmax(links.log_link.detach(), owner[links.source], num_nodes=count)
        parent = self.parent(parents.whole)
        parts = [
            *(own.whole, parent, parent * self.gate(own.whole)),
            scatter(weights * own.x, owner, dim_size=count),
            scatter(pairs * links.hidden, owner[links.source], dim_size=count),
        ]
        return self.output(torch.cat(parts, dim=1))


class Tagger(nn.Module):
    """A BIO CRF over the clauses of one sentence, and the links between the ADUs that it finds."""

    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.clause = _projection(3, dim, CLAUSE_HIDDEN, 2 * dropout)
        self.cues = nn.Linear(CLAUSE_CUES, CLAUSE_HIDDEN)
        self.parts = _mlp(3 * CLAUSE_HIDDEN, len(_TAG_PARTS), dropout)
        self.direct = nn.Linear(2 * CLAUSE_CUES, len(_TAG_PARTS))
        self.crf = BIOCRF(len(KINDS))
        self.link = nn.Linear(2 * CLAUSE_HIDDEN, len(RELATION_TYPES))
        self.link_cues = nn.Embedding(4 * len(KINDS) ** 2, len(RELATION_TYPES))
        nn.init.zeros_(self.link_cues.weight)

    def forward(
        self, states: Tensor, spans: Tensor, cues: Tensor, counts: list[int], claim: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each clause's vector and its tags' scores. ``claim`` is each sentence's logit of that."""
        edges = [torch.stack([at, at + 1], 1).clamp(max=len(states)) for at in spans.unbind(1)]
        last = torch.tensor(counts, device=states.device).cumsum(0) - 1
        goes_on = states.new_ones(len(spans), 1).index_fill(0, last, 0)
        pooled = [span_means(states, part) for part in (spans, *edges)]
        x = self.clause(torch.cat([*pooled[:2], goes_on * pooled[2]], dim=1))
        x = nn.functional.gelu(x + self.cues(cues))
        around = [(x * goes_on).roll(1, 0), x, x.roll(-1, 0) * goes_on]
        parts = self.parts(torch.cat(around, 1))
        parts = parts + self.direct(torch.cat([cues, (cues * goes_on).roll(1, 0)], 1))
        shared = claim.repeat_interleave(last.new_tensor(counts))[:, None]
        parts = parts + shared * one_hot(last.new_tensor(2), len(_TAG_PARTS)) / 2
        return x, parts @ x.new_tensor(_TAG_PARTS)

    def links(self, x: Tensor, adus: Tensor, source: Tensor, target: Tensor) -> Links:
        """Between ADUs ``[m, 4]``: first clause in ``x``, end, kind, and whether a clause leads in."""
        lead = pad(x, (0, 0, 1, 0))
        vectors = span_means(x, adus[:, :2]) + lead[adus[:, 0]] * adus[:, 3:]
        hidden = torch.cat([vectors[source], vectors[target]], dim=1)
        place = 2 * (target > source) + ((target - source).abs() > 1)
        kinds = (place * len(KINDS) + adus[source, 2]) * len(KINDS) + adus[target, 2]
        logits = self.link(hidden) + 4 * self.link_cues(kinds) - x.new_tensor([3, 1])
        return Links.of(logits, x.new_zeros(len(adus)), source, hidden)


class Heads(nn.Module):
    """``dim`` is the backbone's size; the states that they read hold two layers of it."""

    def __init__(self, dim: int, scores: int, dropout: float = 0.15) -> None:
        super().__init__()
        self.meaning = nn.Linear(2 * dim, dim)
        nn.init.eye_(self.meaning.weight)  # starts as the mean of the last layer
        nn.init.zeros_(self.meaning.bias)
        self.sentences = SentenceEncoder(dim, dropout)
        self.unit = _mlp(HIDDEN, 2, dropout)  # is it a unit; is that a claim
        self.tagger = Tagger(dim, dropout)
        self.inner, self.inter = Linker(len(RELATION_TYPES), dropout), Linker(1, dropout)
        self.stance = StanceHead(dropout)
        self.scores = nn.Linear(2 * dim, max(scores, 1))
        nn.init.constant_(self.scores.bias, -3)
        self.layout = nn.ModuleDict({"inner": LayoutLinker(), "inter": LayoutLinker()})

    def meanings(self, states: Tensor, spans: Tensor) -> Tensor:
        """A unit vector for each span of tokens; zeros for an empty one."""
        real = (spans[:, 1:] > spans[:, :1]).to(states)
        return normalize(self.meaning(span_means(states, spans))) * real


def padded(rows: Tensor, counts: list[int]) -> tuple[Tensor, Tensor]:
    """Sequences laid end to end as ``[sequences, steps, ...]``, and the mask of their steps."""
    batch = pad_sequence(list(rows.split(counts)), batch_first=True)
    return batch, (torch.arange(batch.shape[1]) < torch.tensor(counts)[:, None]).to(rows.device)


def _pooled(states: Tensor, spans: Tensor) -> Tensor:
    opening = torch.stack([spans[:, 0], spans[:, 1].minimum(spans[:, 0] + _OPENING)], dim=1)
    parts = span_means(states, spans), span_means(states, opening), span_pool(states, spans, "max")
    return torch.cat([parts[0], parts[1], parts[2] - parts[0]], dim=1)


def _numbered(parts: Sequence[np.ndarray], counts: Sequence[int]) -> Tensor:
    starts = np.cumsum([0, *counts])
    return torch.from_numpy(np.concatenate([p + s for p, s in zip(parts, starts, strict=False)]))


class _Scaled(nn.Linear):
    """Adam moves every weight alike, so a layer with thousands of inputs would outrun the others."""

    def forward(self, x: Tensor) -> Tensor:
        return 0.3 * super().forward(x)


class _PartNorm(nn.LayerNorm):
    """Normalises each of the vectors that were concatenated."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.unflatten(1, (-1, *self.normalized_shape))).flatten(1)


def _projection(parts: int, dim: int, out_channels: int, dropout: float) -> nn.Module:
    norm = _PartNorm(dim, elementwise_affine=False)
    return nn.Sequential(norm, nn.Dropout(dropout), _Scaled(parts * dim, out_channels))


def _mlp(in_channels: int, out_channels: int, dropout: float) -> nn.Module:
    hidden = nn.Linear(in_channels, PAIR_HIDDEN)
    return nn.Sequential(
        nn.Dropout(dropout), hidden, nn.GELU(), nn.Linear(PAIR_HIDDEN, out_channels)
    )
