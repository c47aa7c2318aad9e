"""The accurate miner: the fast miner's scores averaged with the large model's, and how long that takes.

The two err differently, so their mean is better than either. As a cascade, it asks the large model
only about the replies whose stance the fast miner is unsure of.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from time import perf_counter
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from debategraph.devices import seeded
from debategraph.mining.heads import LinkScores
from debategraph.mining.lexical_features import SentencePairs
from debategraph.mining.miners import FrozenMiner, Miner
from debategraph.mining.model import MinerOutput
from debategraph.mining.pair_model import LAYERS, PARENT_TOKENS, PairMiner, pair_inputs
from debategraph.mining.settings import ACCURATE_FOLDER
from debategraph.progress import log
from debategraph.storage.weights import fingerprint, load_tensors
from debategraph.text.fast.longformer import SAMPLE
from debategraph.text.large_model import BASE, LargeModel
from debategraph.text.settings import Precision
from debategraph.text.turns import Chunk
from debategraph.threads import Thread
from debategraph.wording import many

# Chosen on validation threads. The first are the large model's shares of the logits.
STANCE_SHARE, UNIT_SHARE, LINK_SHARE = 0.6, 0.5, 0.5
UNSURE_BELOW = 0.55  # the fast miner's probability of its likeliest stance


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
