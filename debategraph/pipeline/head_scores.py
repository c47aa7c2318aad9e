"""Which labels a head is scored on, and the baselines that stand beside it."""

from dataclasses import replace

import numpy as np

from debategraph.analysis.replies import replies
from debategraph.data.dataset import DebateDataset
from debategraph.data.labelling import NodeLabels, answers_parent
from debategraph.data.scales import stance_numbers
from debategraph.evaluation.metrics import Metrics, ranked_metrics
from debategraph.evaluation.structure import structure_guesses
from debategraph.evaluation.unseen import stored_threads, unseen_labels
from debategraph.seen import TrainingRecord
from debategraph.wording import many


def are_stances(dataset: DebateDataset, labels: NodeLabels) -> bool:
    """Whether the labels in these graphs are stances towards a parent: so named, and mostly of replies."""
    if labels.node != "comment" or not stance_numbers(labels.classes.names):
        return False
    own = labels.only(dataset.thread_ids)
    return 2 * _on_replies(dataset, own).count >= own.count


def _on_replies(dataset: DebateDataset, labels: NodeLabels) -> NodeLabels:
    """The labels of the comments that answer a parent."""
    kept = {}
    for index, thread in enumerate(dataset.thread_ids):
        if thread in labels.by_thread:
            answers = answers_parent(dataset.stored(index)).tolist()
            if own := {i: y for i, y in labels.by_thread[thread].items() if answers[i]}:
                kept[thread] = own
    return replace(labels, by_thread=kept)


def scorable_labels(
    dataset: DebateDataset, labels: NodeLabels, record: TrainingRecord, stances: bool
) -> tuple[NodeLabels, list[str]]:
    """The labels in these graphs that are unseen and get a prediction, and notes on the others.

    A head of ``stances`` predicts only for replies.
    """
    unseen, notes = unseen_labels(dataset, labels, record)
    if not stances:
        return unseen, notes
    kept = _on_replies(dataset, unseen)
    if parentless := unseen.count - kept.count:
        notes.append(f"Left out {many(parentless, 'label')} with no parent to take a stance to")
    return kept, notes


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
