"""Record the graphs and labels that are learned from, and keep them out of scores."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from debategraph.data.arrays import graph_thread
from debategraph.data.dataset import DebateDataset
from debategraph.data.labelling import NodeLabels
from debategraph.seen import ThreadFingerprints, TrainingRecord
from debategraph.threads import Thread


def stored_threads(dataset: DebateDataset, ids: Collection[str] | None = None) -> Iterator[Thread]:
    """The threads of the graphs as they were built: all of them, or those with these ``ids``."""
    for index, name in enumerate(dataset.thread_ids):
        if ids is None or name in ids:
            yield graph_thread(dataset.stored(index))


def labels_record(dataset: DebateDataset, labels: NodeLabels) -> TrainingRecord:
    """The record of learning those of the ``labels`` that are in these graphs."""
    if labels.node == "link":  # the graphs' own relations, and none of the user's labels
        return TrainingRecord.of_encoded(stored_threads(dataset))

    def labelled_comments(thread: Thread) -> list[int]:
        owners = _owners(thread, labels.node)
        return [owners[position] for position in labels.by_thread[thread.id]]

    threads = stored_threads(dataset, labels.by_thread)
    return TrainingRecord.of_labels((thread, labelled_comments(thread)) for thread in threads)


def learned_comments(dataset: DebateDataset, record: TrainingRecord) -> set[tuple[str, str]]:
    """The comments of these graphs whose labels were learned, by their thread's id and their own."""
    learned = set()
    for thread in stored_threads(dataset):
        flags = zip(thread.comments, record.learned(ThreadFingerprints(thread)), strict=True)
        learned |= {(thread.id, comment.id) for comment, is_learned in flags if is_learned}
    return learned


def unseen_labels(
    dataset: DebateDataset, labels: NodeLabels, record: TrainingRecord
) -> tuple[NodeLabels, list[str]]:
    """The labels in these graphs that ``record`` allows a score on, and notes on the others.

    A label is left out if its comment, or any comment of its thread, was learned with a label.
    In a thread that the labels themselves split by row, only its own comment counts.
    Links are also left out where an encoder was trained without labels, since it read them.
    """
    labels = labels.only(dataset.thread_ids)
    kept = {}
    for thread in stored_threads(dataset, labels.by_thread):
        fingerprints = ThreadFingerprints(thread)
        if thread.id not in labels.shared_threads and record.has_labels_in(fingerprints):
            continue
        if labels.node == "link":
            if not record.has_encoded(fingerprints):
                kept[thread.id] = labels.by_thread[thread.id]
            continue
        seen = record.learned(fingerprints)
        owners = _owners(thread, labels.node)
        for position, label in labels.by_thread[thread.id].items():
            if not seen[owners[position]]:
                kept.setdefault(thread.id, {})[position] = label
    unseen = replace(labels, by_thread=kept)
    items = "threads" if labels.node == "link" else "labels"
    notes = record.notes(labels.count - unseen.count, labels.count, items)
    sharing = unseen.only(labels.shared_threads).count
    if sharing:
        notes.append(
            f"{sharing:,} of the {unseen.count:,} scored labels share threads with training rows, "
            "so the score may not hold for new threads"
        )
    return unseen, notes


def unseen_threads(
    dataset: DebateDataset, record: TrainingRecord
) -> tuple[DebateDataset, list[str]]:
    """The graphs whose authors no encoder of ``record`` has seen, and notes on the others."""
    threads = enumerate(stored_threads(dataset))
    kept = [i for i, thread in threads if not record.has_encoded(ThreadFingerprints(thread))]
    return dataset.subset(kept), record.notes(len(dataset) - len(kept), len(dataset), "threads")


def _owners(thread: Thread, node: str) -> list[int]:
    """For each item that can have a label, the position of its comment.

    A thread's is its post, and an author's their first.
    """
    if node == "adu":
        return [i for i, comment in enumerate(thread.comments) for _ in comment.adus]
    if node == "edge":
        return [relation.source[0] for relation in thread.relations]
    return list(range(len(thread.comments)))
