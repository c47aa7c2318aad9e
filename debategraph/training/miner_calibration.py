"""Before and after a miner's training: keep what it knows already, and calibrate its probabilities."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax, logit
from sklearn.linear_model import LogisticRegression

from debategraph.evaluation.mining import MiningScores
from debategraph.evaluation.sentences import SentenceScores
from debategraph.mining.learned import ChunkScorer, LearnedMiner
from debategraph.mining.miners import mined
from debategraph.mining.model import ArgumentMiner
from debategraph.text.turns import Chunk, Turn
from debategraph.threads import STANCES, Thread
from debategraph.training.miner_examples import MinerExample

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
