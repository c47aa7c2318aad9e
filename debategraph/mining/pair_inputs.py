"""What the large model reads of a comment: ``[CLS] some of its parent [SEP] the comment [SEP]``.

A long parent would cost more than most replies. So the fast miner picks the sentences that the
reply most likely answers, and the large model reads only those.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from debategraph.mining.heads import SentenceVectors
from debategraph.mining.lexical_features import MAX_SENTENCES
from debategraph.mining.linking import sentence_probabilities
from debategraph.mining.model import MinerOutput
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
