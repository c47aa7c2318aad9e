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
    inter_pairs,
    sentence_features,
)
from debategraph.mining.linking import sentence_probabilities
from debategraph.mining.model import EncodedComments, MinerOutput
from debategraph.nn.spans import end_to_end, span_means
from debategraph.nn.standardise import Standardise
from debategraph.text.backbone import TokenStates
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
        meanings, parent_meanings: ``[sentences, dim]``, from the fast miner. The second is empty
            if the comment has no parent.
    """

    turn: Turn
    tokens: Tokens
    windows: list[Window]
    parent_spans: Tensor
    meanings: Tensor
    parent_meanings: Tensor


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
        context, parent_meanings = list[int](), torch.zeros(0)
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
        """Score a batch of comments. Nothing is calibrated until it is averaged with the fast miner's.

        Args:
            inputs: the comments.
            states: those of all their windows, in order.
            large: the model that gave them. Its classifier gives the stance.
        """
        turns = [one.turn for one in inputs]
        tokens = [self._joined(one, [next(states) for _ in one.windows]) for one in inputs]
        meanings = torch.cat([one.meanings for one in inputs])
        encoded = EncodedComments.of(self.heads.sentences, turns, tokens, lambda _: meanings)
        output = MinerOutput.within_comments(self.heads, turns, encoded)
        if replies := [i for i, turn in enumerate(turns) if turn.parent]:
            by_comment = encoded.sentences.split()
            of_replies = SentenceVectors.join([by_comment[i] for i in replies])
            of_parents = self._parents([inputs[i] for i in replies], [tokens[i] for i in replies])
            output.replies = replies
            output.inter_pairs = [inter_pairs(turn, turn.parent) for turn in turns if turn.parent]
            output.inter_links = links = self.heads.inter(
                of_replies, of_parents, output.inter_pairs
            )
            # Contradiction, neutral and entailment have become disagree, neutral and agree.
            output.stance_logits = large.classifier(large.pooler(of_replies.whole[:, None])).flip(1)
            output.attack_logits = self._attack_logits(of_replies, links, output.stance_logits)
        return output

    def _joined(self, one: PairInput, states: list[Tensor]) -> TokenStates:
        """A comment's tokens from the windows that see them best; the rest as means over windows."""
        windows = list(zip(one.windows, states, strict=True))
        comment = torch.cat([x[window.own] for window, x in windows])
        context = torch.stack([x[window.context] for window, x in windows]).mean(0)
        marker = torch.stack([x[0] for x in states]).mean(0).chunk(len(LAYERS))[0]
        return TokenStates(
            self.standardise(comment), one.tokens.offsets, marker, self.standardise(context)
        )

    def _parents(self, replies: list[PairInput], tokens: list[TokenStates]) -> SentenceVectors:
        """The parents' sentences as each reply saw them. One that was not read has only its features."""
        states = torch.cat([part.context for part in tokens])
        spans = end_to_end((one.parent_spans for one in replies), (len(t.context) for t in tokens))
        parents = [one.turn.parent for one in replies if one.turn.parent]
        features = [sentence_features(parent)[:MAX_SENTENCES] for parent in parents]
        return SentenceVectors(
            x=self.heads.sentences(pool_tokens(states, spans, span_means(states, spans)), features),
            meaning=torch.cat([one.parent_meanings for one in replies]),
            whole=torch.stack([part.marker for part in tokens]),
            counts=list(map(len, features)),
        )

    def _attack_logits(
        self, replies: SentenceVectors, links: LinkScores, stance_logits: Tensor
    ) -> Tensor:
        """A link takes its reply's side, unless its own sentences say otherwise."""
        disagree, _, agree = stance_logits.detach()[replies.owner[links.source]].T
        pairs = torch.cat([replies.x[links.source], links.hidden], dim=1)
        return disagree - agree + self.heads.attack(pairs)[:, 0]
