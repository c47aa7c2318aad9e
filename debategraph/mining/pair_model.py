"""The large model's half of the accurate miner: from its token states to a miner's output.

A long parent would cost more than most replies. So the fast miner picks the sentences that the
reply most likely answers, and the large model reads only those.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from debategraph.mining.heads import LinkScores, PairHeads, SentenceVectors, pool_tokens
from debategraph.mining.lexical_features import (
    MAX_SENTENCES,
    inner_pairs,
    inter_pairs,
    sentence_features,
)
from debategraph.mining.linking import sentence_probabilities
from debategraph.mining.model import EncodedComments, MinerOutput, tag_clauses
from debategraph.nn.spans import span_means
from debategraph.nn.standardise import Standardise
from debategraph.text.backbone import TokenStates, join_tokens
from debategraph.text.turns import Turn
from debategraph.text.windows import Tokens, Window, Windower

COMMENT_TOKENS, PARENT_TOKENS = 288, 112  # of one window


@dataclass
class PairInput:
    """One comment, with the part of its parent that is read beside it.

    Attributes:
        tokens, windows: the comment's tokens, and the windows that cover them.
        parent_spans: ``[parent's sentences, 2]``, the tokens that each has in a window's
            ``context``. A sentence that is not read has none.
        meanings, parent_meanings: ``[sentences, dim]``, from the fast miner. The second is None
            if the comment has no parent.
    """

    turn: Turn
    tokens: Tokens
    windows: list[Window]
    parent_spans: Tensor
    meanings: Tensor
    parent_meanings: Tensor | None


def pair_inputs(
    tokenizer: PreTrainedTokenizerFast,
    fast: MinerOutput,
    vectors: Mapping[Turn, SentenceVectors],
    turns: Sequence[Turn],
) -> list[PairInput]:
    """The input for each of ``turns``.

    Args:
        tokenizer: the large model's.
        fast: the fast miner's output for a batch that holds the ``turns``.
        vectors: the fast miner's, for the ``turns`` and their parents.
    """
    windower = Windower(tokenizer, COMMENT_TOKENS)
    links = sentence_probabilities(fast.inter_pairs, fast.inter_links)
    answered = {
        fast.turns[index]: np.bincount(pairs.target, probabilities[:, 0], MAX_SENTENCES)
        for index, pairs, probabilities in zip(fast.replies, fast.inter_pairs, links, strict=True)
    }
    inputs = []
    for turn in turns:
        context, parent_meanings = list[int](), None
        parent_spans = torch.zeros(0, 2, dtype=torch.long)
        if turn.parent:
            context, parent_spans = _excerpt(windower, turn.parent, answered[turn])
            parent_meanings = vectors[turn.parent].meaning[:MAX_SENTENCES]
        [tokens] = windower.tokenize([turn.comment.text])
        windows = [_after(context, window, windower) for window in windower.windows(tokens.ids, [])]
        inputs.append(
            PairInput(turn, tokens, windows, parent_spans, vectors[turn].meaning, parent_meanings)
        )
    return inputs


def _excerpt(windower: Windower, parent: Turn, answered: np.ndarray) -> tuple[list[int], Tensor]:
    """The token ids of the sentences that are most ``answered``, in their order, and their spans."""
    text, sentences = parent.comment.text, parent.sentences[:MAX_SENTENCES]
    spans = sentences or [(0, len(text))]  # it may be all quotation
    chosen: dict[int, list[int]] = {}
    room = PARENT_TOKENS
    for number in np.argsort(-answered[: len(spans)], kind="stable").tolist():
        start, end = spans[number]
        [tokens] = windower.tokenize([text[start:end][: 10 * PARENT_TOKENS]])
        if chosen and len(tokens.ids) > room:
            break
        chosen[number] = tokens.ids[:room]
        room -= len(chosen[number])
    sizes = torch.tensor([len(chosen.get(n, ())) for n in range(len(sentences))], dtype=torch.long)
    ends = sizes.cumsum(0)
    return [i for n in sorted(chosen) for i in chosen[n]], torch.stack([ends - sizes, ends], dim=1)


def _after(context: list[int], window: Window, windower: Windower) -> Window:
    """The same window, with the ``context`` put before the comment."""
    lead = len(windower.opening)
    inserted = context + windower.middle if context else []
    return Window(
        ids=window.ids[:lead] + inserted + window.ids[lead:],
        markers=window.markers,
        own=slice(window.own.start + len(inserted), window.own.stop + len(inserted)),
        context=slice(lead, lead + len(context)),
    )


LAYERS = (-1, -4)  # a token's state holds the last layer's and a lower one's


class PairMiner(nn.Module):
    """Scores what ``ArgumentMiner`` scores, from windows in which a reply has seen its parent.

    Args:
        dim: the size of one layer's states.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.standardise = Standardise(len(LAYERS) * dim)
        self.heads = PairHeads(dim)

    def forward(
        self, inputs: Sequence[PairInput], states: Iterator[Tensor], large: PreTrainedModel
    ) -> MinerOutput:
        """Score a batch of comments.

        Args:
            inputs: the comments.
            states: those of all their windows, in order.
            large: the model that gave them. Its classifier gives the stance.
        """
        turns = [one.turn for one in inputs]
        tokens = [self._joined(one, [next(states) for _ in one.windows]) for one in inputs]
        encoded = self._encode(inputs, tokens)
        sentences = encoded.sentences
        unit_logits, claim_logits = self.heads.unit(sentences.x).T
        clauses, clause_vectors, emissions = tag_clauses(
            self.heads.tagger, turns, encoded, claim_logits
        )
        inner = [inner_pairs(turn) for turn in turns]

        replies = [i for i, turn in enumerate(turns) if turn.parent]
        inter = [inter_pairs(turn, turn.parent) for turn in turns if turn.parent]
        # Contradiction, neutral and entailment have become disagree, neutral and agree.
        stance_logits = large.classifier(large.pooler(sentences.whole[replies, None])).flip(1)
        inter_links = attack_logits = None
        if replies:
            by_comment = sentences.split()
            of_replies = SentenceVectors.join([by_comment[i] for i in replies])
            of_parents = SentenceVectors.join([self._parent(inputs[i], tokens[i]) for i in replies])
            inter_links = self.heads.inter(of_replies, of_parents, inter)
            attack_logits = self._attack_logits(of_replies, inter_links, stance_logits)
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
            replies=replies,
            inter_pairs=inter,
            inter_links=inter_links,
            stance_logits=stance_logits,
            stance_probabilities=torch.empty(0),  # only the mean with the fast miner is calibrated
            link_calibration=torch.empty(0),
            attack_logits=attack_logits,
        )

    def _joined(self, one: PairInput, states: list[Tensor]) -> TokenStates:
        """A comment's tokens from the windows that see them best; the rest as means over windows."""
        windows = list(zip(one.windows, states, strict=True))
        comment = torch.cat([x[window.own] for window, x in windows])
        context = torch.stack([x[window.context] for window, x in windows]).mean(0)
        marker = torch.stack([x[0] for x in states]).mean(0).chunk(len(LAYERS))[0]
        return TokenStates(
            self.standardise(comment), one.tokens.offsets, marker, self.standardise(context)
        )

    def _encode(self, inputs: Sequence[PairInput], tokens: list[TokenStates]) -> EncodedComments:
        turns = [one.turn for one in inputs]
        states = torch.cat([part.states for part in tokens])
        comment_spans = join_tokens(tokens, [[(0, len(turn.comment.text))] for turn in turns])
        spans = join_tokens(tokens, [turn.sentences for turn in turns])
        means, counts = span_means(states, spans), [len(turn.sentences) for turn in turns]
        features = torch.from_numpy(np.concatenate([sentence_features(turn) for turn in turns]))
        sentences = SentenceVectors(
            x=self.heads.sentences(pool_tokens(states, spans, means), features.to(states), counts),
            meaning=torch.cat([one.meanings for one in inputs]),
            whole=torch.stack([part.marker for part in tokens]),
            counts=counts,
        )
        return EncodedComments(tokens, states, span_means(states, comment_spans), means, sentences)

    def _parent(self, one: PairInput, tokens: TokenStates) -> SentenceVectors:
        """The parent's sentences as this reply saw them. One that was not read has only its features."""
        assert one.turn.parent and one.parent_meanings is not None
        states, spans = tokens.context, one.parent_spans
        pooled = pool_tokens(states, spans, span_means(states, spans))
        features = torch.from_numpy(sentence_features(one.turn.parent)[: len(spans)])
        x = self.heads.sentences(pooled, features.to(states), [len(spans)])
        return SentenceVectors(x, one.parent_meanings, tokens.marker[None], [len(spans)])

    def _attack_logits(
        self, replies: SentenceVectors, links: LinkScores, stance_logits: Tensor
    ) -> Tensor:
        """A link takes its reply's side, unless its own sentences say otherwise."""
        disagree, _, agree = stance_logits.detach()[replies.owner[links.source]].T
        pairs = torch.cat([replies.x[links.source], links.hidden], dim=1)
        return disagree - agree + self.heads.attack(pairs)[:, 0]
