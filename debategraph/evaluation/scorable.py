"""Which labels a head can be scored on: those that nothing has seen, and that it predicts."""

from dataclasses import replace

from debategraph.data.dataset import DebateDataset
from debategraph.data.labelling import NodeLabels
from debategraph.data.scales import stance_numbers
from debategraph.data.schema import answers_parent
from debategraph.evaluation.unseen import unseen_labels
from debategraph.seen import TrainingRecord
from debategraph.wording import many


def are_stances(dataset: DebateDataset, labels: NodeLabels) -> bool:
    """Whether the labels in these graphs are stances towards a parent: so named, and mostly of replies."""
    if labels.node != "comment" or not stance_numbers(labels.classes.names):
        return False
    present = labels.only(dataset.thread_ids)
    return 2 * _on_replies(dataset, present).count >= present.count


def _on_replies(dataset: DebateDataset, labels: NodeLabels) -> NodeLabels:
    """The labels of the comments that answer a parent."""
    kept = {}
    for index, thread in enumerate(dataset.thread_ids):
        if thread in labels.by_thread:
            answers = answers_parent(dataset.stored(index)).tolist()
            of_replies = {i: y for i, y in labels.by_thread[thread].items() if answers[i]}
            if of_replies:
                kept[thread] = of_replies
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
