"""From annotated threads to a trained and calibrated reader."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax, logit
from sklearn.linear_model import LogisticRegression

from debategraph.evaluation.mining import MiningScores
from debategraph.evaluation.sentences import SentenceScores
from debategraph.mining.frozen import FrozenReader, ReaderMiner
from debategraph.mining.miners import mined
from debategraph.mining.model import Reader
from debategraph.nn.spans import span_means
from debategraph.text.turns import Chunk, Turn
from debategraph.threads import STANCES, Thread
from debategraph.training.miner_examples import Lesson

LEAST_CASES = 50  # stances, or links of one side, to calibrate on
_READ_AT_ONCE = 256


@torch.no_grad()
def anchor(reader: Reader, lessons: Sequence[Lesson]) -> None:
    """Make the reader its own teacher, so that fine-tuning keeps its meanings and info scores."""
    for start in range(0, len(lessons), _READ_AT_ONCE):
        part = lessons[start : start + _READ_AT_ONCE]
        seen = reader([lesson.turn for lesson in part])
        scores = reader.heads.scores(span_means(seen.states, seen.tokens)).sigmoid()
        targets = (x.cpu().split(seen.sentences.counts) for x in (seen.sentences.meaning, scores))
        for lesson, meaning, own in zip(part, *targets, strict=True):
            lesson.meaning, lesson.scores = meaning, own if reader.scores else None


def calibrate_stance(source: FrozenReader, lessons: Sequence[Lesson]) -> None:
    """Set the temperature and the offsets that give these held-out stances the least loss."""
    labelled = [
        (one.turn, one.turn.parent, one.stance) for one in lessons if one.stance is not None
    ]
    logits = []
    for start in range(0, len(labelled), _READ_AT_ONCE):
        turns = []
        for reply, parent, _ in labelled[start : start + _READ_AT_ONCE]:
            above = Turn(reply.thread, parent.index if parent else 0, None)
            turns += [above, Turn(reply.thread, reply.index, above)]
        if answers := source.look(Chunk(turns)).answers:
            logits.append(answers.stance.cpu())
    if len(labelled) < LEAST_CASES:
        return
    x, y = torch.cat(logits).double().numpy(), [row[2] for row in labelled]
    before = source.reader.stance_calibration.cpu().numpy()

    def loss(values: np.ndarray) -> float:
        likelihood = log_softmax(values[0] * x + values[1:], axis=1)[range(len(y)), y].sum()
        return float(np.square(values - before).sum() - likelihood)

    found = minimize(loss, before.astype(float), bounds=[(0.1, 3)] + [(-3, 3)] * len(STANCES)).x
    source.reader.stance_calibration.copy_(torch.from_numpy(found))


def calibrate_links(
    source: FrozenReader, spans: Sequence[Thread], sentences: Sequence[Thread] = ()
) -> None:
    """Platt scaling on held-out threads, from bare text to typed links.

    The ADUs of ``spans`` have their true boundaries; those of ``sentences`` are whole sentences.
    The two kinds of thread weigh the same.
    """
    calibration = source.reader.calibration
    before = calibration.clone()
    calibration.copy_(torch.tensor([1.0, 0.0, 0.0]))
    found = []
    for scores, threads in ((MiningScores(), spans), (SentenceScores(), sentences)):
        for gold, guess in zip(threads, mined(ReaderMiner(source, 0.0), threads), strict=True):
            scores.add(gold, guess)
        found += [(*link, 1 / len(scores.links)) for link in scores.links]
    for side, inner in enumerate((True, False)):
        rows = [(p, right, size, w) for p, right, own, size, w in found if own == inner]
        p, right, size, weight = np.array(rows).reshape(-1, 4).T
        if len(p) < LEAST_CASES or right.all() or not right.any():
            calibration[side] = before[side]
            continue
        x = np.stack([logit(p.clip(1e-6)), size], axis=1)
        fit = LogisticRegression().fit(x, right, weight / weight.mean())
        slope, by_size = fit.coef_[0]
        calibration[side] = torch.tensor([max(slope, 0.1), fit.intercept_.item(), by_size])
