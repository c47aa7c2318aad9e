"""The argument miner's model: one Longformer, and heads that score everything in one pass."""

import re
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from debategraph.devices import seeded
from debategraph.errors import DebateGraphError
from debategraph.mining.heads import (
    Heads,
    LinkScores,
    SentenceEncoder,
    SentenceVectors,
    SharedHeads,
    Tagger,
    pool_tokens,
)
from debategraph.mining.lexical_features import (
    CLAUSE_FEATURES,
    SentencePairs,
    clause_features,
    inner_pairs,
    inter_pairs,
    sentence_features,
)
from debategraph.mining.settings import MinerSettings
from debategraph.mining.spans import clause_spans
from debategraph.nn.spans import span_means
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import MINER
from debategraph.storage.weights import fingerprint, load_tensors, save_tensors
from debategraph.text.backbone import Backbone, TokenStates, join_tokens
from debategraph.text.sentences import Span
from debategraph.text.turns import Turn
from debategraph.threads import STANCES

ScoreClasses = dict[str, tuple[str, ...]]  # the classes of each info score, by its name


@dataclass
class EncodedComments:
    """Some comments as the heads read them, with their tokens and sentences laid end to end.

    Attributes:
        tokens: the backbone's output for each comment.
        states: ``[tokens, 2 dim]``, all of those states.
        comment_means, sentence_means: ``[comments, 2 dim]`` and ``[sentences, 2 dim]``, their means.
        sentences: the sentences' vectors.
    """

    tokens: list[TokenStates]
    states: Tensor
    comment_means: Tensor
    sentence_means: Tensor
    sentences: SentenceVectors

    @classmethod
    def of(
        cls,
        encoder: SentenceEncoder,
        turns: Sequence[Turn],
        tokens: list[TokenStates],
        meanings: Callable[[Tensor], Tensor],
    ) -> Self:
        """Pool the comments' tokens. ``meanings`` is given the sentences' means."""
        states = torch.cat([part.states for part in tokens])
        markers = torch.stack([part.marker for part in tokens])
        comment_spans = join_tokens(tokens, [[(0, len(turn.comment.text))] for turn in turns])
        spans = join_tokens(tokens, [turn.sentences for turn in turns])
        comment_means, means = span_means(states, comment_spans), span_means(states, spans)
        sentences = SentenceVectors(
            x=encoder(pool_tokens(states, spans, means), list(map(sentence_features, turns))),
            meaning=meanings(means),
            whole=encoder.whole(states, comment_spans, comment_means, markers),
            counts=[len(turn.sentences) for turn in turns],
        )
        return cls(tokens, states, comment_means, means, sentences)


@dataclass
class MinerOutput:
    """All that the model says of a batch of comments.

    Attributes:
        turns, encoded: the comments, and their vectors.
        unit_logits, claim_logits: ``[sentences]``, the log odds that each argues, and that it is a claim.
        clauses: the character spans of each sentence's clauses.
        clause_vectors, emissions: ``[clauses, size]``, and the scores of their BIO tags ``[clauses, 5]``.
        inner_pairs, inner_links: each comment's pairs of sentences, and the scores of all of them.
        replies: the positions in ``turns`` of those whose parent is known.
        inter_pairs, inter_links: the same for each of those and its parent; None if there is none.
        stance_logits: ``[replies, 3]``, of disagree, neutral and agree.
        stance_probabilities: ``[comments, 3]``, calibrated; zeros for one that can take no side.
        link_calibration: ``[comments, 2, 3]``, the model's ``calibration`` for each.
        attack_logits: ``[inter pairs]``, the log odds that a link there is an Attack. With None or
            NaN, a link takes the side of its reply.
    """

    turns: Sequence[Turn]
    encoded: EncodedComments
    unit_logits: Tensor
    claim_logits: Tensor
    clauses: list[list[Span]]
    clause_vectors: Tensor
    emissions: Tensor
    inner_pairs: list[SentencePairs]
    inner_links: LinkScores
    replies: list[int] = field(default_factory=list)
    inter_pairs: list[SentencePairs] = field(default_factory=list)
    inter_links: LinkScores | None = None
    stance_logits: Tensor = field(default_factory=partial(torch.zeros, 0, len(STANCES)))
    stance_probabilities: Tensor = field(default_factory=Tensor)
    link_calibration: Tensor = field(default_factory=Tensor)
    attack_logits: Tensor | None = None

    @classmethod
    def within_comments(
        cls, heads: SharedHeads, turns: Sequence[Turn], encoded: EncodedComments
    ) -> Self:
        """The scores of units, tags and inner links. The model adds the rest."""
        sentences = encoded.sentences
        unit_logits, claim_logits = heads.unit(sentences.x).T
        tagged = _tag_clauses(heads.tagger, turns, encoded, claim_logits)
        pairs = inner_pairs(turns)
        links = heads.inner(sentences, sentences, pairs)
        return cls(turns, encoded, unit_logits, claim_logits, *tagged, pairs, links)

    def calibrate_stances(self, comments: list[int], calibration: Tensor) -> None:
        """Set the ``stance_probabilities`` of these replies, by a slope and three offsets."""
        logits = self.stance_logits.detach()[list(map(self.replies.index, comments))].cpu()
        slope, offsets = calibration.cpu().split([1, len(STANCES)])
        can_take_side = torch.tensor([[self.turns[i].can_take_side] for i in comments])
        probabilities = (slope * logits + offsets).softmax(1) * can_take_side
        self.stance_probabilities = self.stance_probabilities.index_copy(
            0, torch.tensor(comments), probabilities
        )

    @property
    def first_sentences(self) -> list[int]:
        """The number, among all sentences, of each comment's first; and last of all, their count."""
        return list(accumulate(self.encoded.sentences.counts, initial=0))


@dataclass(frozen=True)
class _Config:
    """``base`` and ``revision`` pin the hub's checkpoint; a local one is copied and has neither."""

    miner: MinerSettings
    scores: ScoreClasses = field(default_factory=dict)
    base: str | None = None
    revision: str | None = None


class ArgumentMiner(nn.Module):
    """Scores a comment's units, their spans and links, its stance, and its info scores.

    Args:
        settings: its backbone and its form.
        scores: the classes of the info scores that it gives.
        revision: the hub's commit of the backbone.

    Attributes:
        calibration: ``[2, 3]``, for inner and inter links the slope and the offset of their logit,
            and the weight of their comments' size.
        stance_calibration: ``[4]``, the slope of the stance's logits and their three offsets.
        trained_on: what it has learned from, which is stored with it.
    """

    calibration: Tensor
    stance_calibration: Tensor

    def __init__(
        self,
        settings: MinerSettings,
        scores: ScoreClasses | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__()
        backbone = settings.backbone.for_checkpoint()
        if settings.form == "two-text":
            backbone = replace(backbone, context_tokens=0)
        self.settings = replace(settings, backbone=backbone)
        self.scores = scores or {}
        self.trained_on = TrainingRecord()
        self.backbone = Backbone(backbone, two_layers=True, revision=revision).requires_grad_(False)
        if self.backbone.widened:
            self.backbone.model.share_projections()
        self.heads = Heads(self.backbone.dim, sum(map(len, self.scores.values())))
        self.register_buffer("calibration", torch.tensor([[1.0, 0.0, 0.0]] * 2))
        self.register_buffer("stance_calibration", torch.tensor([1.0, 0.0, 0.0, 0.0]))
        self.to(self.backbone.device)

    def forward(
        self,
        turns: Sequence[Turn],
        tokens: list[TokenStates] | None = None,
        parents: Mapping[Turn, SentenceVectors] | None = None,
    ) -> MinerOutput:
        """Score a batch of comments.

        Args:
            turns: the comments.
            tokens: their token states, if the backbone has read them already.
            parents: the sentence vectors of parents that are not in the batch.
        """
        output = MinerOutput.within_comments(self.heads, turns, self.encode(turns, tokens))
        output.link_calibration = self.calibration.cpu().expand(len(turns), -1, -1)
        output.stance_probabilities = torch.zeros(len(turns), len(STANCES))
        own = dict(zip(turns, output.encoded.sentences.split(), strict=True))
        vectors = ChainMap(own, parents or {})  # type: ignore[arg-type]
        answered = {i: t.parent for i, t in enumerate(turns) if t.parent and t.parent in vectors}
        if answered:
            output.replies = list(answered)
            output.inter_pairs = inter_pairs([turns[i] for i in answered])
            of_replies = SentenceVectors.join([vectors[turns[i]] for i in answered])
            of_parents = SentenceVectors.join([vectors[parent] for parent in answered.values()])
            output.inter_links = self.heads.inter(of_replies, of_parents, output.inter_pairs)
            output.stance_logits = self.heads.stance(of_replies, of_parents, output.inter_links)
            output.calibrate_stances(output.replies, self.stance_calibration)
        return output

    def encode(
        self, turns: Sequence[Turn], tokens: list[TokenStates] | None = None
    ) -> EncodedComments:
        """The first half of ``forward``: from text to the vectors of sentences and of whole comments."""
        tokens = tokens or self.backbone([turn.texts for turn in turns])
        return EncodedComments.of(self.heads.sentences, turns, tokens, self.heads.meanings)

    def tunable(self) -> dict[str, nn.Parameter]:
        """The upper two thirds of the backbone's layers. The rest stay the checkpoint's."""
        lowest = self.backbone.config.num_hidden_layers // 3
        return {
            name: parameter
            for name, parameter in self.backbone.named_parameters("backbone")
            if (layer := re.search(r"\.(\d+)\.", name)) and int(layer[1]) >= lowest
        }

    def trained_weights(self) -> dict[str, Tensor]:
        """What training may change, and so what is stored."""
        heads = {k: v for k, v in self.state_dict().items() if not k.startswith("backbone.")}
        return heads | self.tunable()

    def fingerprint(self) -> str:
        """A short name for the checkpoint, the trained weights and the window together."""
        context = self.settings.backbone.context_tokens
        return fingerprint(self.trained_weights(), (self.backbone.fingerprint, context))

    def write(self, folder: Path) -> None:
        """Put the config and the weights into a folder that the caller is staging."""
        config = _Config(self.settings, self.scores)
        if self.backbone.revision:
            config = replace(
                config, base=self.backbone.fingerprint, revision=self.backbone.revision
            )
        else:  # a local folder may move or change
            self.backbone.save_pretrained(folder / "backbone")
        MINER.write(folder, msgspec.to_builtins(config))
        self.trained_on.write(folder)
        halved = {name: weight.half() for name, weight in self.trained_weights().items()}
        save_tensors(halved, folder / "model.safetensors")

    @classmethod
    @seeded()
    def from_pretrained(cls, folder: str | Path, context_tokens: int | None = None) -> Self:
        """A stored miner in eval mode, with its own window or with ``context_tokens`` of the parent."""
        folder = Path(folder)
        config = MINER.read_as(folder, _Config)
        settings, backbone = config.miner, config.miner.backbone
        if config.base is None:
            prefix = "longformer:" if backbone.name.startswith("longformer:") else ""
            backbone = replace(backbone, name=f"{prefix}{folder.resolve() / 'backbone'}")
        if context_tokens not in (None, backbone.context_tokens):
            backbone = replace(backbone, context_tokens=context_tokens)
            settings = replace(settings, form="one-window")
        miner = cls(replace(settings, backbone=backbone), config.scores, config.revision)
        if config.base not in (None, miner.backbone.fingerprint):
            raise DebateGraphError(
                f"{folder}: was trained on another checkpoint than the one now named {backbone.name!r}"
            )
        stored, expected = load_tensors(folder / "model.safetensors"), miner.trained_weights()
        if {k: v.shape for k, v in stored.items()} != {k: v.shape for k, v in expected.items()}:
            raise DebateGraphError(f"{folder / 'model.safetensors'}: does not fit its config")
        miner.load_state_dict(stored, strict=False)
        miner.trained_on = TrainingRecord.read(folder, "miner")
        return miner.eval()


def _tag_clauses(
    tagger: Tagger, turns: Sequence[Turn], encoded: EncodedComments, claim_logits: Tensor
) -> tuple[list[list[Span]], Tensor, Tensor]:
    """Cut every sentence into clauses, and score their tags. A title is one clause.

    Returns:
        ``clauses``, ``clause_vectors`` and ``emissions``, as in :class:`MinerOutput`.
    """
    by_sentence, by_comment, rows = [], list[list[Span]](), []
    for turn in turns:
        by_comment.append([])
        for number, sentence in enumerate(turn.sentences):
            clauses = [] if turn.is_title(number) else clause_spans(turn.comment.text, sentence)
            by_sentence.append(clauses or [sentence])
            by_comment[-1] += by_sentence[-1]
            rows += clause_features(turn.comment.text, sentence, by_sentence[-1])
    spans, counts = join_tokens(encoded.tokens, by_comment), list(map(len, by_sentence))
    features = torch.from_numpy(np.array(rows, np.float32).reshape(-1, CLAUSE_FEATURES))
    vectors, emissions = tagger(
        encoded.states, spans, features.to(spans.device), counts, claim_logits
    )
    return by_sentence, vectors, emissions
