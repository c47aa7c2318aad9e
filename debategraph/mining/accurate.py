"""The accurate miner: a large model's scores, their mean with the fast miner's, and how long that takes.

The two err differently, so their mean is better than either. As a cascade, it asks the large model
only about the replies whose stance the fast miner is unsure of.

A long parent would cost more than most replies. So the fast miner picks the sentences that the
reply most likely answers, and the large model reads only those.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from time import perf_counter
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from debategraph.devices import seeded
from debategraph.mining.heads import LinkScores, PairHeads, SentenceVectors, pool_tokens
from debategraph.mining.lexical_features import (
    MAX_SENTENCES,
    SentencePairs,
    inter_pairs,
    sentence_features,
)
from debategraph.mining.linking import sentence_probabilities
from debategraph.mining.miners import FrozenMiner, Miner
from debategraph.mining.model import EncodedComments, MinerOutput
from debategraph.mining.settings import ACCURATE_FOLDER
from debategraph.nn.spans import end_to_end, span_means
from debategraph.nn.standardise import Standardise
from debategraph.progress import log
from debategraph.storage.weights import fingerprint, load_tensors
from debategraph.text.backbone import TokenStates
from debategraph.text.fast.longformer import SAMPLE
from debategraph.text.large_model import BASE, LargeModel
from debategraph.text.settings import Precision
from debategraph.text.turns import Chunk, Turn
from debategraph.text.windows import Tokens, Window, Windower
from debategraph.threads import Thread
from debategraph.wording import many

COMMENT_TOKENS, PARENT_TOKENS = 288, 112  # of one window
LAYERS = (-1, -4)  # a token's state holds the last layer's and a lower one's
# Chosen on validation threads. The first are the large model's shares of the logits.
STANCE_SHARE, UNIT_SHARE, LINK_SHARE = 0.6, 0.5, 0.5
UNSURE_BELOW = 0.55  # the fast miner's probability of its likeliest stance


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
            output.inter_pairs = inter_pairs([turns[i] for i in replies])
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


class AccurateMiner:
    """Gives a chunk's output, as a ``FrozenMiner`` does. The large model is loaded when it is needed.

    Args:
        fast: the bundled miner, whose ``model`` also decodes the result.
        cascade: ask the large model only where ``fast`` is unsure.
        precision, base, folder: of the large model; the folder holds its adapter and heads.

    Attributes:
        calibration, stance_calibration: as in ``ArgumentMiner``, for the averaged scores.
    """

    def __init__(
        self,
        fast: FrozenMiner,
        cascade: bool = False,
        precision: Precision = "fast",
        base: str = BASE,
        folder: Path = ACCURATE_FOLDER,
    ) -> None:
        self.fast, self.model, self.backbone = fast, fast.model, fast.backbone
        self.cascade, self.precision, self.base, self.folder = cascade, precision, base, folder
        self._weights = load_tensors(folder / "heads.safetensors")
        calibrations = load_tensors(folder / "calibration.safetensors")
        self.calibration, self.stance_calibration = calibrations["links"], calibrations["stance"]
        self.fingerprint = fingerprint(self._weights | calibrations, (fast.fingerprint, cascade))
        self._outputs = WeakKeyDictionary[Chunk, MinerOutput]()

    @cached_property
    def large(self) -> LargeModel:
        return LargeModel(self.precision, self.base, self.folder, LAYERS)

    @cached_property
    @seeded()
    def pair_miner(self) -> PairMiner:
        miner = PairMiner(self.large.model.config.hidden_size)
        miner.load_state_dict(self._weights)
        return miner.to(self.large.model.device).eval()

    @torch.no_grad()
    def __call__(self, chunk: Chunk) -> MinerOutput:
        if chunk not in self._outputs:
            output = self.fast(chunk)
            if asked := self.asked(output):
                turns = [chunk.turns[index] for index in asked]
                inputs = pair_inputs(self.large.tokenizer, output, self.fast.vectors, turns)
                states = self.large.read([window.ids for one in inputs for window in one.windows])
                second = self.pair_miner(inputs, states, self.large.model)
                output = self._averaged(output, second, asked)
            self._outputs[chunk] = output
        return self._outputs[chunk]

    def asked(self, fast: MinerOutput) -> list[int]:
        """The positions of the comments that the large model reads."""
        if self.cascade:
            sureness = fast.stance_probabilities.amax(1).tolist()
            return [i for i, p in enumerate(sureness) if 0 < p < UNSURE_BELOW]
        replies = set(fast.replies)
        return [
            i
            for i, turn in enumerate(fast.turns)
            if not (turn.comment.blank or turn.comment.unreadable)
            and (i in replies or not turn.parent)  # any other is there only as someone's parent
        ]

    def _averaged(self, fast: MinerOutput, large: MinerOutput, asked: list[int]) -> MinerOutput:
        """``large`` has the comments that were ``asked``. The others keep the fast miner's scores."""
        counts = fast.encoded.sentences.counts
        sentences = _rows(counts, asked)
        clauses = _rows(list(map(len, fast.clauses)), sentences)
        inner_pairs = _rows(_sizes(fast.inner_pairs), asked)
        link_calibration = fast.link_calibration.clone()
        link_calibration[asked] = self.calibration
        output = replace(
            fast,
            unit_logits=_mean(fast.unit_logits, large.unit_logits, sentences, UNIT_SHARE),
            claim_logits=_mean(fast.claim_logits, large.claim_logits, sentences, UNIT_SHARE),
            emissions=_mean(fast.emissions, large.emissions, clauses, UNIT_SHARE),
            inner_links=_mean_links(fast.inner_links, large.inner_links, inner_pairs, sentences),
            link_calibration=link_calibration,
        )
        if not (fast.inter_links and large.inter_links and large.attack_logits is not None):
            return output

        answering = [asked[i] for i in large.replies]
        replies = [fast.replies.index(index) for index in answering]  # as rows of the stances
        pairs = _rows(_sizes(fast.inter_pairs), replies)
        sentences = _rows([counts[index] for index in fast.replies], replies)
        output.inter_links = _mean_links(fast.inter_links, large.inter_links, pairs, sentences)
        output.attack_logits = large.attack_logits.new_full(
            fast.inter_links.source.shape, torch.nan
        )
        output.attack_logits[pairs] = large.attack_logits

        output.stance_logits = _mean(fast.stance_logits, large.stance_logits, replies, STANCE_SHARE)
        output.calibrate_stances(answering, self.stance_calibration)
        return output


def _rows(counts: Sequence[int], chosen: Sequence[int]) -> list[int]:
    """Where parts with these ``counts`` of rows lie end to end: the rows of the ``chosen`` parts."""
    starts = list(accumulate(counts, initial=0))
    return [row for part in chosen for row in range(starts[part], starts[part + 1])]


def _sizes(pairs: Sequence[SentencePairs]) -> list[int]:
    return [len(part.source) for part in pairs]


def _mean(fast: Tensor, large: Tensor, rows: list[int], share: float) -> Tensor:
    """``fast``, with these rows moved towards ``large`` by its ``share``."""
    mean = fast.clone()
    mean[rows] = fast[rows].lerp(large, share)
    return mean


def _mean_links(
    fast: LinkScores, large: LinkScores, pairs: list[int], sources: list[int]
) -> LinkScores:
    logits = _mean(fast.log_link, large.log_link, pairs, LINK_SHARE)
    none = _mean(fast.log_none, large.log_none, sources, LINK_SHARE)
    return LinkScores.of(logits, none, fast.source, fast.hidden)


CHARACTERS_A_TOKEN = 4.4
CASCADE_SHARE = 0.3  # of the tokens, on our validation threads
OVERHEAD = 1.2  # for the fast miner, the heads and the overlap of windows
LEAST_SECONDS = 60  # that are worth a word


def announce_duration(miner: Miner, threads: Iterable[Thread], at_most: bool = False) -> None:
    """Print an estimate, if the miner uses the large model and will take long.

    ``at_most`` says that some of the threads may not have to be read.
    """
    accurate = getattr(miner, "frozen", None)
    if not isinstance(accurate, AccurateMiner):
        return
    tokens = sum(map(_tokens, threads)) * (CASCADE_SHARE if accurate.cascade else 1)
    seconds = OVERHEAD * tokens / _tokens_a_second(accurate)
    if seconds < LEAST_SECONDS:
        return
    span = many(round(seconds / 60), "minute") if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
    other = "bundled" if accurate.cascade else "cascade"
    log.warning(
        f"note: mining will take {'up to ' if at_most else ''}about {span} here; "
        f'`miner="{other}"` is three times as fast or more'
    )


def _tokens(thread: Thread) -> float:
    """About how many the large model reads: those of each comment, and some of its parent's."""
    sizes = [len(comment.text) / CHARACTERS_A_TOKEN for comment in thread.comments]
    return sum(sizes) + sum(min(sizes[parent], PARENT_TOKENS) for parent in thread.parents()[1:])


def _tokens_a_second(miner: AccurateMiner) -> float:
    """Timed on a few windows of a usual length. The first round warms the model up."""
    windows = [4 * miner.large.tokenizer(*SAMPLE)["input_ids"]] * torch.get_num_threads()
    for _ in range(2):
        started = perf_counter()
        tokens = sum(len(states.cpu()) for states in miner.large.read(windows))
    return tokens / (perf_counter() - started)
