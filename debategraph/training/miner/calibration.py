"""What is fitted after a miner's training: the linker's priors, and the calibration of its scores."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit
from sklearn.linear_model import LogisticRegression

from debategraph.mining.adu_pairs import AduPairs, CommentAdus, inner_adu_pairs, inter_adu_pairs
from debategraph.mining.lexical_features import inner_pairs, inter_pairs
from debategraph.mining.miners import ChunkScorer, LearnedMiner, mined
from debategraph.mining.model import ArgumentMiner
from debategraph.text.turns import Chunk, Turn
from debategraph.threads import STANCES, Thread
from debategraph.training.loop import History, Task, Terms, fit, shuffled_batches
from debategraph.training.miner.scores import MiningScores, SentenceScores
from debategraph.training.miner.task import MinerExample, link_losses
from debategraph.training.settings import TrainSettings

BATCH_SIZE, STEPS, MAX_EPOCHS = 48, 1200, 40
ANNOTATED_REPEATS = 4  # threads that people annotated are few
Case = tuple[str, AduPairs, list[bool]]  # inner or inter, some pairs, and which of them are links


def fit_layout(
    model: ArgumentMiner,
    split: tuple[Sequence[MinerExample], Sequence[MinerExample]],
    seed: int = 0,
) -> History:
    """Train the model's layout heads on the examples for training and for validation."""
    random = np.random.default_rng(seed)
    cases = [[case for example in part for case in _cases(example, random)] for part in split]
    epochs = min(1 + STEPS * BATCH_SIZE // max(len(cases[0]), 1), MAX_EPOCHS)
    settings = TrainSettings(epochs=epochs, learning_rate=4e-3, patience=epochs, seed=seed)
    return fit(LayoutTask(model, cases), settings, pretrained=True)


class LayoutTask(Task):
    def __init__(self, model: ArgumentMiner, cases: Sequence[list[Case]]) -> None:
        super().__init__()
        self.linkers = model.heads.layout.requires_grad_()
        self.cases = cases

    def training_batches(self, seed: int) -> list[list[Case]]:
        return shuffled_batches(self.cases[0], BATCH_SIZE, seed)

    def validation_batches(self) -> list[list[Case]]:
        return shuffled_batches(self.cases[1], BATCH_SIZE, 0)

    def forward(self, cases: list[Case]) -> Terms:
        terms: Terms = {}
        for side, linker in self.linkers.items():
            if chosen := [case for case in cases if case[0] == side]:
                is_link = [flag for *_, flags in chosen for flag in flags]
                links = linker([pairs for _, pairs, _ in chosen])
                terms[side] = link_losses(links, is_link).sum() / BATCH_SIZE
        return terms


def _cases(example: MinerExample, random: np.random.Generator) -> list[Case]:
    """Once with kinds as unsure as a tagger's, and with the true ones if people cut the ADUs."""
    if not example.units:
        return []
    turn, cases = example.turn, list[Case]()
    for certain in (False, True) if example.cuts else (False,):
        adus = _adus(turn, certain, random)
        sides = [("inner", inner_adu_pairs(adus, *inner_pairs([turn])), turn)]
        if turn.parent and example.inter:
            above = _adus(turn.parent, certain, random)
            sides.append(("inter", inter_adu_pairs(adus, above, *inter_pairs([turn])), turn.parent))
        for side, pairs, target_turn in sides:
            ends = map(pairs.ends, range(len(pairs.source)))
            if is_link := [(a, (target_turn.index, b)) in example.links for a, b in ends]:
                cases += [(side, pairs, is_link)] * (ANNOTATED_REPEATS if certain else 1)
    return cases


def _adus(turn: Turn, certain: bool, random: np.random.Generator) -> CommentAdus:
    """A logit drawn from N(±m, 2m) is calibrated whatever m is, which says how sure it is."""
    if certain:
        return CommentAdus(turn, turn.comment.adus)
    sign = np.array([1 if adu.kind == "claim" else -1 for adu in turn.comment.adus])
    sureness = random.uniform(1, 6)
    logits = random.normal(sureness * sign, np.sqrt(2 * sureness))
    return CommentAdus(turn, turn.comment.adus, expit(logits).tolist())


LEAST_CASES = 50  # stances, or links of one kind, to calibrate on
_READ_AT_ONCE = 256


@torch.no_grad()
def anchor(model: ArgumentMiner, examples: Sequence[MinerExample]) -> None:
    """Make the model its own teacher, so that fine-tuning keeps its meanings and info scores."""
    for start in range(0, len(examples), _READ_AT_ONCE):
        batch = examples[start : start + _READ_AT_ONCE]
        encoded = model.encode([example.turn for example in batch])
        counts = encoded.sentences.counts
        meanings = encoded.sentences.meaning.cpu().split(counts)
        scores = model.heads.scores(encoded.sentence_means).sigmoid().cpu().split(counts)
        for i, example in enumerate(batch):
            example.meaning = meanings[i]
            example.scores = scores[i] if model.scores else None


def calibrate_stance(frozen: ChunkScorer, examples: Sequence[MinerExample]) -> None:
    """Set the temperature and the offsets that give these held-out stances the least loss."""
    stances = {e.turn: e.stance for e in examples if e.stance is not None}
    if len(stances) < LEAST_CASES:
        return
    x = _stance_logits(frozen, list(stances))
    y = list(stances.values())
    before = frozen.stance_calibration.cpu().numpy()

    def loss(values: np.ndarray) -> float:
        likelihood = log_softmax(values[0] * x + values[1:], axis=1)[range(len(y)), y].sum()
        return float(np.square(values - before).sum() - likelihood)

    best = minimize(loss, before.astype(float), bounds=[(0.1, 3)] + [(-3, 3)] * len(STANCES)).x
    frozen.stance_calibration.copy_(torch.from_numpy(best))


def stance_guesses(frozen: ChunkScorer, replies: Sequence[Turn]) -> np.ndarray:
    """The number of each reply's likeliest stance."""
    slope, *offsets = frozen.stance_calibration.tolist()
    return (slope * _stance_logits(frozen, replies) + offsets).argmax(1)


def _stance_logits(frozen: ChunkScorer, replies: Sequence[Turn]) -> np.ndarray:
    """``[replies, 3]``, before calibration."""
    logits: dict[Turn, torch.Tensor] = {}
    for start in range(0, len(replies), _READ_AT_ONCE):
        pairs = ((reply.parent, reply) for reply in replies[start : start + _READ_AT_ONCE])
        output = frozen(Chunk(list(dict.fromkeys(turn for pair in pairs for turn in pair if turn))))
        logits |= {
            output.turns[i]: row
            for i, row in zip(output.replies, output.stance_logits, strict=True)
        }
    return torch.stack([logits[reply] for reply in replies]).cpu().double().numpy()


def calibrate_links(
    frozen: ChunkScorer, spans: Sequence[Thread], sentences: Sequence[Thread] = ()
) -> None:
    """Platt scaling on held-out threads, from bare text to typed links.

    The ADUs of ``spans`` have their true boundaries; those of ``sentences`` are whole sentences.
    The two kinds of thread weigh the same.
    """
    calibration = frozen.calibration
    before = calibration.clone()
    calibration.copy_(torch.tensor([1.0, 0.0, 0.0]))
    links = []
    for scores, threads in ((MiningScores(), spans), (SentenceScores(), sentences)):
        for gold, guess in zip(threads, mined(LearnedMiner(frozen, 0.0), threads), strict=True):
            scores.add(gold, guess)
        links += [(link, 1 / len(scores.links)) for link in scores.links]
    for row, inner in enumerate((True, False)):
        cases = [
            (link.confidence, link.right, link.size, w) for link, w in links if link.inner == inner
        ]
        confidence, right, size, weight = np.array(cases).reshape(-1, 4).T
        if len(cases) < LEAST_CASES or right.all() or not right.any():
            calibration[row] = before[row]
            continue
        x = np.stack([logit(confidence.clip(1e-6)), size], axis=1)
        fit = LogisticRegression().fit(x, right, weight / weight.mean())
        slope, size_weight = fit.coef_[0]
        calibration[row] = torch.tensor([max(slope, 0.1), fit.intercept_.item(), size_weight])
