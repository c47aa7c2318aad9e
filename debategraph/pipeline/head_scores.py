"""The baselines that stand beside a head's score."""

import numpy as np

from debategraph.analysis.replies import replies
from debategraph.data.dataset import DebateDataset
from debategraph.data.labelling import NodeLabels
from debategraph.data.scales import stance_numbers
from debategraph.evaluation.metrics import Metrics, ranked_metrics
from debategraph.evaluation.structure import structure_guesses
from debategraph.evaluation.unseen import stored_threads


def baseline_metrics(
    dataset: DebateDataset, labels: NodeLabels, training: DebateDataset | None = None
) -> dict[str, Metrics]:
    """By name, the scores on ``labels`` of what a user has without a head.

    That is the miner's own stance for stances, and the bare structure for links, which is fitted
    on ``training`` if that is given.
    """
    if labels.node == "link":
        truth, guesses = structure_guesses(labels.threads_of(dataset), training)
        if guesses is not None:
            return {"structure alone": ranked_metrics(truth, guesses, labels.ranks)}
    if labels.node == "comment" and (stances := stance_numbers(labels.classes.names)):
        return _miner_metrics(dataset, labels, stances)
    return {}


def _miner_metrics(
    dataset: DebateDataset, labels: NodeLabels, stances: list[int]
) -> dict[str, Metrics]:
    """A reply that the miner gave no stance counts as the commonest label."""
    truth, guesses = list[int](), list[int]()
    for thread in stored_threads(dataset, labels.by_thread):
        mined = {r.index: int(np.take(r.chances, stances).argmax()) for r in replies(thread)}
        truth += labels.by_thread[thread.id].values()
        guesses += [mined.get(position, -1) for position in labels.by_thread[thread.id]]
    if max(guesses, default=-1) < 0:
        return {}
    filled = np.where(np.array(guesses) < 0, np.bincount(truth).argmax(), guesses)
    return {"miner's stance": ranked_metrics(truth, filled, labels.ranks)}
