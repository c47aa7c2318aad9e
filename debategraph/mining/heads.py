"""The miner's heads: small networks that turn token states into scores of units, tags, links and stances.

Rows are laid end to end over a batch of comments. None depends on another comment's, except on
its parent's. The attributes' names are those of the stored weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, normalize, one_hot, pad
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.utils import scatter, softmax

from debategraph.mining.adu_pairs import ADU_FEATURES, ADU_PAIR_FEATURES, AduPairs
from debategraph.mining.lexical_features import (
    CLAUSE_FEATURES,
    PAIR_FEATURES,
    SENTENCE_FEATURES,
    Floats,
    SentencePairs,
)
from debategraph.nn.crf import BIOCRF
from debategraph.nn.spans import BiLSTM, end_to_end, span_maxima, span_means
from debategraph.threads import KINDS, RELATION_TYPES, STANCES

HIDDEN, PAIR_HIDDEN, CLAUSE_HIDDEN = 192, 96, 48
_OPENING = 2  # tokens
_PAIRS_AT_ONCE = 2048  # a pair takes 8 kB while it is scored
# The five tags' scores are built from four numbers. The columns are outside, begins a claim,
# continues one, begins a premise, and continues one.
_TAG_PARTS = [
    [1, 0, 0, 0, 0],  # is outside
    [0, 1, 0, 1, 0],  # begins an ADU
    [0, 0.5, 0.5, -0.5, -0.5],  # is a claim
    [0, 0.5, 0, -0.5, 0],  # begins a claim
]
_CUE_GAIN = 4  # the few weights of kinds and places must keep up with the many of the text
_TYPE_PRIOR = [-3, -1]  # the logits of Attack and Support before training


@dataclass
class SentenceVectors:
    """The vectors of some comments' sentences.

    Attributes:
        x: ``[sentences, HIDDEN]``, each sentence in the context of its comment.
        meaning: ``[sentences, dim]``, a unit vector of what each one says.
        whole: ``[comments, HIDDEN]``, each comment as a whole.
        counts: how many sentences each comment has.
    """

    x: Tensor
    meaning: Tensor
    whole: Tensor
    counts: list[int]

    def split(self) -> list["SentenceVectors"]:
        """One for each comment."""
        parts = self.x.split(self.counts), self.meaning.split(self.counts), self.whole.split(1)
        return [
            SentenceVectors(x, meaning, whole, [len(x)])
            for x, meaning, whole in zip(*parts, strict=True)
        ]

    @classmethod
    def join(cls, parts: Sequence["SentenceVectors"]) -> "SentenceVectors":
        """The inverse of :meth:`split`."""
        return cls(
            torch.cat([part.x for part in parts]),
            torch.cat([part.meaning for part in parts]),
            torch.cat([part.whole for part in parts]),
            [count for part in parts for count in part.counts],
        )

    @property
    def owner(self) -> Tensor:
        """``[sentences]``, the number of each one's comment."""
        return torch.repeat_interleave(torch.tensor(self.counts, device=self.x.device))


@dataclass
class LinkScores:
    """A distribution for each source: over its pairs and their types, and over having no link.

    Attributes:
        source: ``[pairs]``, the number of each pair's source in the batch.
        log_link: ``[pairs, types]``, the log-probability of each link.
        log_none: ``[sources]``, the log-probability of having none.
        hidden: ``[pairs, size]``, the scorer's last hidden layer.
    """

    source: Tensor
    log_link: Tensor
    log_none: Tensor
    hidden: Tensor

    @classmethod
    def of(cls, logits: Tensor, none: Tensor, source: Tensor, hidden: Tensor) -> "LinkScores":
        """Normalise the logits of the links and of ``none`` by a softmax over each source."""
        rivals = torch.cat([logits.logsumexp(1), none])
        index = torch.cat([source, torch.arange(len(none), device=source.device)])
        top = scatter(rivals.detach(), index, dim_size=len(none), reduce="max")
        total = top + scatter((rivals - top[index]).exp(), index, dim_size=len(none)).log()
        return cls(source, logits - total[source, None], none - total, hidden)


class SentenceEncoder(nn.Module):
    """Pools each sentence's tokens, and lets a BiLSTM carry the sentences through their comment.

    With ``whole``, it also pools each comment; without, the first token stands for that.
    """

    def __init__(self, dim: int, dropout: float, whole: bool) -> None:
        super().__init__()
        self.sentence = _projection(6, dim, HIDDEN, dropout)
        self.comment = _projection(8, dim, HIDDEN, dropout) if whole else None
        self.cues = nn.Linear(SENTENCE_FEATURES, HIDDEN)
        self.lstm = BiLSTM(HIDDEN, HIDDEN // 2)
        self.norm = nn.LayerNorm(HIDDEN)

    def forward(self, pooled: Tensor, features: Sequence[Floats]) -> Tensor:
        """``[sentences, HIDDEN]`` from their :func:`pool_tokens` and each comment's lexical features."""
        x = gelu(self.sentence(pooled) + self.cues(_joined(features, pooled.device)))
        return self.norm(x + self.lstm(x, torch.tensor(list(map(len, features)))))

    def whole(self, states: Tensor, spans: Tensor, means: Tensor, markers: Tensor) -> Tensor:
        """A vector for each comment, from its span of tokens, their mean, and its first token's state."""
        if self.comment is None:
            return markers
        return gelu(self.comment(torch.cat([pool_tokens(states, spans, means), markers], dim=1)))


class SentenceLinker(nn.Module):
    """Scores a pair of sentences from both ends, their product, their cosine and their features."""

    def __init__(self, types: int, dropout: float) -> None:
        super().__init__()
        self.source = nn.Linear(HIDDEN, 2 * PAIR_HIDDEN)
        self.target = nn.Linear(HIDDEN, 2 * PAIR_HIDDEN)
        self.pair = nn.Linear(PAIR_HIDDEN + PAIR_FEATURES + 2, PAIR_HIDDEN)
        self.cues = nn.Linear(PAIR_FEATURES + 2, 1)
        self.link = nn.Linear(PAIR_HIDDEN, types)
        self.none = _mlp(HIDDEN, 1, dropout)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, sources: SentenceVectors, targets: SentenceVectors, pairs: Sequence[SentencePairs]
    ) -> LinkScores:
        """``pairs`` has those of each comment of ``sources`` with the same comment of ``targets``."""
        device = sources.x.device
        source = end_to_end((p.source for p in pairs), sources.counts).to(device)
        target = end_to_end((p.target for p in pairs), targets.counts).to(device)
        blocks = list(zip(source.split(_PAIRS_AT_ONCE), target.split(_PAIRS_AT_ONCE), strict=True))
        with torch.no_grad():
            cosine = torch.cat(
                [(sources.meaning[s] * targets.meaning[t]).sum(1) for s, t in blocks]
            )
            best = scatter(cosine, source, dim_size=len(sources.x), reduce="max")[source]
        lexical = _joined([part.features for part in pairs], device)
        features = torch.cat(
            [lexical, 5 * cosine[:, None] - 1, 5 * (cosine - best)[:, None]], dim=1
        )

        as_source = self.source(self.dropout(sources.x))
        as_target = self.target(self.dropout(targets.x))
        hidden = torch.cat(
            [
                self._hidden(as_source[s], as_target[t], block)
                for (s, t), block in zip(blocks, features.split(_PAIRS_AT_ONCE), strict=True)
            ]
        )
        logits = self.link(hidden) + self.cues(features)
        return LinkScores.of(logits, self.none(sources.x)[:, 0], source, hidden)

    def _hidden(self, source: Tensor, target: Tensor, features: Tensor) -> Tensor:
        """Half of each end's vector is added to the other's, and half is multiplied."""
        (a, u), (b, v) = source.chunk(2, dim=1), target.chunk(2, dim=1)
        return gelu(a + b + self.pair(torch.cat([u * v, features], dim=1)))


class LayoutLinker(nn.Module):
    """Scores a pair of ADUs by their layout alone: their kinds and places, and the kinds around them."""

    def __init__(self) -> None:
        super().__init__()
        self.link = _mlp(ADU_PAIR_FEATURES, 1, dropout=0)
        self.none = _mlp(ADU_FEATURES, 1, dropout=0)

    def forward(self, pairs: Sequence[AduPairs]) -> LinkScores:
        """``pairs`` has those of each comment."""
        device = next(self.parameters()).device
        adus = [part.sources.features for part in pairs]
        source = end_to_end((p.source for p in pairs), map(len, adus)).to(device)
        features = _joined([part.features for part in pairs], device)
        none = self.none(_joined(adus, device))[:, 0]
        return LinkScores.of(self.link(features), none, source, features)


class StanceHead(nn.Module):
    """A reply's stance, from both comments and from the pairs of sentences that seem to meet."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.attention = nn.Linear(HIDDEN, 1)
        self.parent = nn.Linear(HIDDEN, PAIR_HIDDEN)
        self.gate = nn.Linear(HIDDEN, PAIR_HIDDEN)
        self.output = _mlp(2 * HIDDEN + 3 * PAIR_HIDDEN, len(STANCES), dropout)

    def forward(
        self, replies: SentenceVectors, parents: SentenceVectors, links: LinkScores
    ) -> Tensor:
        """``[replies, 3]``, the logits of disagree, neutral and agree."""
        owner, count = replies.owner, len(replies.counts)
        sentence_weights = softmax(self.attention(replies.x), owner, num_nodes=count)
        pair_weights = softmax(links.log_link.detach(), owner[links.source], num_nodes=count)
        parent = self.parent(parents.whole)
        parts = [
            replies.whole,
            parent,
            parent * self.gate(replies.whole),
            scatter(sentence_weights * replies.x, owner, dim_size=count),
            scatter(pair_weights * links.hidden, owner[links.source], dim_size=count),
        ]
        return self.output(torch.cat(parts, dim=1))


class Tagger(nn.Module):
    """A BIO CRF over the clauses of one sentence, and the links between the ADUs that it finds."""

    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.clause = _projection(3, dim, CLAUSE_HIDDEN, 2 * dropout)
        self.cues = nn.Linear(CLAUSE_FEATURES, CLAUSE_HIDDEN)
        self.parts = _mlp(3 * CLAUSE_HIDDEN, len(_TAG_PARTS), dropout)
        self.direct = nn.Linear(2 * CLAUSE_FEATURES, len(_TAG_PARTS))
        self.crf = BIOCRF(len(KINDS))
        self.link = nn.Linear(2 * CLAUSE_HIDDEN, len(RELATION_TYPES))
        self.link_cues = nn.Embedding(4 * len(KINDS) ** 2, len(RELATION_TYPES))
        nn.init.zeros_(self.link_cues.weight)

    def forward(
        self,
        states: Tensor,
        spans: Tensor,
        features: Tensor,
        counts: list[int],
        claim_logits: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Each clause's vector ``[clauses, CLAUSE_HIDDEN]`` and emissions ``[clauses, tags]``.

        Args:
            states: ``[tokens, 2 dim]``, of which it reads the second half, the lower layer.
            spans: ``[clauses, 2]``, the tokens of each clause.
            features: ``[clauses, CLAUSE_FEATURES]``.
            counts: how many clauses each sentence has.
            claim_logits: ``[sentences]``, the log odds that each is a claim.
        """
        sizes = spans.new_tensor(counts)
        has_next = states.new_ones(len(spans), 1).index_fill(0, sizes.cumsum(0) - 1, 0)
        at_ends = (torch.stack([at, at + 1], 1).clamp(max=len(states)) for at in spans.unbind(1))
        mean, first_token, next_token = (
            span_means(states, pooled).chunk(2, dim=1)[1] for pooled in (spans, *at_ends)
        )
        x = self.clause(torch.cat([mean, first_token, has_next * next_token], 1))
        x = gelu(x + self.cues(features))

        with_neighbours = torch.cat([(x * has_next).roll(1, 0), x, x.roll(-1, 0) * has_next], 1)
        parts = self.parts(with_neighbours)
        parts = parts + self.direct(torch.cat([features, (features * has_next).roll(1, 0)], 1))
        is_claim = one_hot(spans.new_tensor(2), len(_TAG_PARTS))
        parts = parts + claim_logits.repeat_interleave(sizes)[:, None] * is_claim / 2
        return x, parts @ x.new_tensor(_TAG_PARTS)

    def links(self, clauses: Tensor, adus: Tensor, source: Tensor, target: Tensor) -> LinkScores:
        """Score the links between ADUs that share a sentence.

        Args:
            clauses: the vectors that ``forward`` gave.
            adus: ``[adus, 4]``: first clause, end, kind, and whether a clause such as "because" leads in.
            source, target: ``[pairs]``, rows of ``adus``.
        """
        leading = pad(clauses, (0, 0, 1, 0))[adus[:, 0]] * adus[:, 3:]
        vectors = span_means(clauses, adus[:, :2]) + leading
        hidden = torch.cat([vectors[source], vectors[target]], dim=1)
        place = 2 * (target > source) + ((target - source).abs() > 1)
        kinds = (place * len(KINDS) + adus[source, 2]) * len(KINDS) + adus[target, 2]
        logits = (
            self.link(hidden) + _CUE_GAIN * self.link_cues(kinds) + clauses.new_tensor(_TYPE_PRIOR)
        )
        return LinkScores.of(logits, clauses.new_zeros(len(adus)), source, hidden)


class SharedHeads(nn.Module):
    """The heads that both the fast miner and the large model have.

    ``dim`` is the backbone's size, and a token's state holds two of its layers.
    """

    def __init__(self, dim: int, dropout: float, whole: bool) -> None:
        super().__init__()
        self.sentences = SentenceEncoder(dim, dropout, whole)
        self.unit = _mlp(HIDDEN, 2, dropout)  # is it a unit; is that a claim
        self.tagger = Tagger(dim, dropout)
        self.inner = SentenceLinker(len(RELATION_TYPES), dropout)
        self.inter = SentenceLinker(1, dropout)  # the stance gives these their type


class PairHeads(SharedHeads):
    """The large model's, with one more for mixed replies."""

    def __init__(self, dim: int, dropout: float = 0.1) -> None:
        super().__init__(dim, dropout, whole=False)
        self.attack = _mlp(HIDDEN + PAIR_HIDDEN, 1, dropout)  # is an inter link an Attack


class Heads(SharedHeads):
    """The fast miner's, with so many classes of info ``scores``."""

    def __init__(self, dim: int, scores: int, dropout: float = 0.15) -> None:
        super().__init__(dim, dropout, whole=True)
        self.meaning = nn.Linear(2 * dim, dim)
        nn.init.eye_(self.meaning.weight)  # starts as the mean of the last layer
        nn.init.zeros_(self.meaning.bias)
        self.stance = StanceHead(dropout)
        self.scores = nn.Linear(2 * dim, max(scores, 1))
        nn.init.constant_(self.scores.bias, -3)
        self.layout = nn.ModuleDict({"inner": LayoutLinker(), "inter": LayoutLinker()})

    def meanings(self, means: Tensor) -> Tensor:
        """A unit vector for each mean of token states, and zeros for the mean of no tokens."""
        return normalize(self.meaning(means)) * means.any(1, keepdim=True)


def padded(rows: Tensor, counts: list[int]) -> tuple[Tensor, Tensor]:
    """Sequences laid end to end as ``[sequences, steps, ...]``, and the mask of their steps."""
    batch = pad_sequence(list(rows.split(counts)), batch_first=True)
    return batch, (torch.arange(batch.shape[1]) < torch.tensor(counts)[:, None]).to(rows.device)


def pool_tokens(states: Tensor, spans: Tensor, means: Tensor) -> Tensor:
    """Side by side for each span: its ``means``, that of its opening, and its maximum less the mean."""
    opening = torch.stack([spans[:, 0], spans[:, 1].minimum(spans[:, 0] + _OPENING)], dim=1)
    return torch.cat([means, span_means(states, opening), span_maxima(states, spans) - means], 1)


def _joined(parts: Sequence[Floats], device: torch.device) -> Tensor:
    return torch.from_numpy(np.concatenate(parts)).to(device)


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
