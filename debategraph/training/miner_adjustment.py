"""A head of stances from few labels: the miner's own probabilities, adjusted if that helps.

A head that starts from nothing needs thousands of labels to catch up with the miner. What a few
hundred can teach is where its user draws the lines between the stances.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.model_selection import GroupKFold

from debategraph.data.labelling import NodeLabels
from debategraph.data.scales import stance_numbers
from debategraph.evaluation.gains import LEAST_THREADS, can_judge, judge_gain
from debategraph.evaluation.metrics import beside_majority, ranked_metrics
from debategraph.evaluation.scores import Array, mean_score
from debategraph.evaluation.unseen import stored_threads, unseen_labels
from debategraph.models.heads import Head, miner_inputs
from debategraph.threads import STANCES
from debategraph.training.loop import History
from debategraph.training.splitting import TrainingData

# The prior's standard deviations, around the untouched miner: of the weights of its three
# log-probabilities, and of the offsets.
PRIOR_SPREADS = np.array([0.1, 0.1, 0.1, 0.3])


@dataclass(frozen=True)
class Adjustment:
    """The result of cross-validation.

    Attributes:
        weights: ``[4, classes]``, from ``miner_inputs`` to logits; the untouched miner's without a gain.
        guesses, untouched: for each label, the class by such weights from the other folds, and the miner's.
    """

    weights: Array
    gains: bool
    verdict: str
    guesses: Array
    untouched: Array


def cross_validated(
    probabilities: Array, truth: Array, threads: list[str], stances: list[int]
) -> Adjustment:
    """``stances`` has each class's place in ``STANCES``, and ``truth`` each label's class."""
    inputs = miner_inputs(torch.as_tensor(probabilities)).double().numpy()
    start = np.eye(len(STANCES) + 1)[:, stances]
    untouched = (inputs @ start).argmax(1)
    guesses = untouched.copy()
    if can_judge(threads):
        for rest, fold in GroupKFold(LEAST_THREADS).split(inputs, groups=threads):
            guesses[fold] = (inputs[fold] @ _fitted(inputs[rest], truth[rest], start)).argmax(1)
    gains, verdict = judge_gain(truth, guesses, untouched, threads, "cross-validated by thread")
    if not gains:
        return Adjustment(start, False, verdict, untouched, untouched)
    return Adjustment(_fitted(inputs, truth, start), True, verdict, guesses, untouched)


def _fitted(inputs: Array, truth: Array, start: Array) -> Array:
    """Logistic regression whose ridge pulls towards ``start``, which scikit-learn's cannot."""
    targets = np.eye(start.shape[1])[truth]
    scaled = inputs * PRIOR_SPREADS

    def loss(flat: Array) -> tuple[float, Array]:
        change = flat.reshape(start.shape)
        log_probabilities = log_softmax(inputs @ start + scaled @ change, axis=1)
        gradient = scaled.T @ (np.exp(log_probabilities) - targets) + change
        return flat @ flat / 2 - (targets * log_probabilities).sum(), gradient.ravel()

    change = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B").x
    return start + PRIOR_SPREADS[:, None] * change.reshape(start.shape)


def challenge_head(
    folder: Path,
    data: TrainingData,
    validation: NodeLabels,
    history: History,
    may_replace: bool,
) -> None:
    """Set a head of stances in ``folder`` against the miner, and note the verdict in ``history``.

    If it ``may_replace`` the head, the miner predicts, adjusted or not, unless the head is clearly
    better on the ``validation`` labels that ``history`` has its scores on.
    """
    stances = stance_numbers(validation.classes.names)
    if not (stances and data.labels):
        return
    head = Head.from_pretrained(folder)
    if not head.config.gives_stances:
        return
    labels, _ = unseen_labels(data.used, data.labels, data.used.miner_record())
    rows = [
        (thread.id, label, mined, position in validation.by_thread.get(thread.id, {}))
        for thread in stored_threads(data.used, labels.by_thread)
        for position, label in labels.by_thread[thread.id].items()
        if (mined := thread.comments[position].stance_probabilities)
    ]
    if not rows:  # no model gave these stances, or it has learned all of these labels
        return
    threads, truth, probabilities, validates = map(np.array, zip(*rows, strict=True))
    adjustment = cross_validated(probabilities, truth, threads.tolist(), stances)

    rival = adjustment.guesses if may_replace else adjustment.untouched
    name = "the adjusted miner" if may_replace and adjustment.gains else "the untouched miner"
    if can_judge(threads[validates].tolist()):
        bar = mean_score((rival == truth)[validates], threads[validates].tolist())
        accuracy = history.metrics["model"]["accuracy"]
        if accuracy > bar.high:
            history.notes.append(
                f"A gain over {name}: on the validation labels the head's accuracy is "
                f"{accuracy:.3f}, against its {bar:.3f}"
            )
            return
    if not may_replace:
        history.notes.append(
            "No gain over the untouched miner is shown by the validation labels. With --labels and no "
            "other choice of model, train starts from the miner's stances and cannot fall below them"
        )
        return
    head.config = replace(head.config, miner_weights=tuple(map(tuple, adjustment.weights.tolist())))
    head.write(folder)
    history.metrics = beside_majority(truth, adjustment.guesses, labels.ranks)
    history.metrics["miner's stance"] = ranked_metrics(truth, adjustment.untouched, labels.ranks)
    history.notes += [
        f"That head is not clearly better than {name}, so predict will write the stances of {name} "
        f"instead; the scores above are theirs, on all {len(truth):,} labels",
        adjustment.verdict,
    ]
