"""The argument miner's model: one Longformer, and heads that score everything in one pass."""

import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from debategraph.devices import seeded
from debategraph.errors import DebateGraphError
from debategraph.mining.heads import Heads, LinkScores, SentenceVectors, Tagger, pool_tokens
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
    replies: list[int]
    inter_pairs: list[SentencePairs]
    inter_links: LinkScores | None
    stance_logits: Tensor
    stance_probabilities: Tensor
    link_calibration: Tensor
    attack_logits: Tensor | None = None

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
        encoded = self.encode(turns, tokens)
        sentences = encoded.sentences
        unit_logits, claim_logits = self.heads.unit(sentences.x).T
        clauses, clause_vectors, emissions = tag_clauses(
            self.heads.tagger, turns, encoded, claim_logits
        )
        inner = [inner_pairs(turn) for turn in turns]

        vectors = ChainMap(dict(zip(turns, sentences.split(), strict=True)), parents or {})  # type: ignore[arg-type]
        answered = {i: t.parent for i, t in enumerate(turns) if t.parent and t.parent in vectors}
        inter = [inter_pairs(turns[i], parent) for i, parent in answered.items()]
        inter_links, stance_logits = None, unit_logits.new_zeros(0, len(STANCES))
        if answered:
            of_replies = SentenceVectors.join([vectors[turns[i]] for i in answered])
            of_parents = SentenceVectors.join([vectors[parent] for parent in answered.values()])
            inter_links = self.heads.inter(of_replies, of_parents, inter)
            stance_logits = self.heads.stance(of_replies, of_parents, inter_links)

        slope, offsets = self.stance_calibration.split([1, len(STANCES)])
        stance_probabilities = torch.zeros(len(turns), len(STANCES))
        stance_probabilities[list(answered)] = (
            (slope * stance_logits + offsets).softmax(1).detach().cpu()
        )
        stance_probabilities[[not turn.can_take_side for turn in turns]] = 0
        return MinerOutput(
            turns=turns,
            encoded=encoded,
            unit_logits=unit_logits,
            claim_logits=claim_logits,
            clauses=clauses,
            clause_vectors=clause_vectors,
            emissions=emissions,
            inner_pairs=inner,
            inner_links=self.heads.inner(sentences, sentences, inner),
            replies=list(answered),
            inter_pairs=inter,
            inter_links=inter_links,
            stance_logits=stance_logits,
            stance_probabilities=stance_probabilities,
            link_calibration=self.calibration.cpu().expand(len(turns), -1, -1),
        )

    def encode(
        self, turns: Sequence[Turn], tokens: list[TokenStates] | None = None
    ) -> EncodedComments:
        """The first half of ``forward``: from text to the vectors of sentences and of whole comments."""
        tokens = tokens or self.backbone([turn.texts for turn in turns])
        states = torch.cat([part.states for part in tokens])
        comment_spans = join_tokens(tokens, [[(0, len(turn.comment.text))] for turn in turns])
        sentence_spans = join_tokens(tokens, [turn.sentences for turn in turns])
        comment_means = span_means(states, comment_spans)
        sentence_means = span_means(states, sentence_spans)

        counts = [len(turn.sentences) for turn in turns]
        features = torch.from_numpy(np.concatenate([sentence_features(turn) for turn in turns]))
        encoder, markers = self.heads.sentences, torch.stack([part.marker for part in tokens])
        sentences = SentenceVectors(
            x=encoder(
                pool_tokens(states, sentence_spans, sentence_means), features.to(states), counts
            ),
            meaning=self.heads.meanings(sentence_means),
            whole=encoder.whole(pool_tokens(states, comment_spans, comment_means), markers),
            counts=counts,
        )
        return EncodedComments(tokens, states, comment_means, sentence_means, sentences)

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


def tag_clauses(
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
    lower_layer = encoded.states.chunk(2, dim=1)[1].contiguous()  # pooling a view is far slower
    features = torch.from_numpy(np.array(rows, np.float32).reshape(-1, CLAUSE_FEATURES))
    vectors, emissions = tagger(
        lower_layer,
        join_tokens(encoded.tokens, by_comment),
        features.to(lower_layer),
        list(map(len, by_sentence)),
        claim_logits,
    )
    return by_sentence, vectors, emissions
