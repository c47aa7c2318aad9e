"""The one held-out rule: a score is of the test split, less whatever has been learned from."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from debategraph.data.authors import people
from debategraph.data.dataset import DebateDataset
from debategraph.data.levels import LEVELS
from debategraph.data.schema import answers_parent
from debategraph.data.store import graph_thread
from debategraph.labels.classes import stance_numbers
from debategraph.labels.table import Item, Labels
from debategraph.seen import ThreadFingerprints, TrainingRecord, text_fingerprint
from debategraph.threads import Thread
from debategraph.wording import many


def scorable(
    dataset: DebateDataset,
    labels: Labels,
    record: TrainingRecord,
    fitted: Labels | None = None,
    stances: bool = False,
    split: str | None = "test",
) -> tuple[Labels, list[str]]:
    """The labels that may be scored, and notes on the others.

    Args:
        labels: All the labels. If they have splits, only those of ``split`` are scored, unless that is None.
        record: What the model, and all that made the graphs, has learned from.
        fitted: Labels that are learned besides, such as those that a probe is fitted on.
        stances: Whether the model gives stances, which only replies have.
    """
    if fitted:
        record |= labels_record(dataset, fitted)
    seen = _seen(dataset, _candidates(labels, split), record)
    unseen, notes = without_seen(labels, seen, record, split)
    if sharing := len(unseen.only(labels.shared_threads)):
        notes.append(
            f"{sharing:,} of the {len(unseen):,} scored labels share threads with training rows, "
            "so the score may not hold for new threads"
        )
    scored = _on_replies(dataset, unseen) if stances else unseen
    if parentless := len(unseen) - len(scored):
        notes.append(f"Left out {many(parentless, 'label')} with no parent to take a stance to")
    return scored, notes


def without_seen(
    labels: Labels, seen: Collection[Item], record: TrainingRecord, split: str | None = "test"
) -> tuple[Labels, list[str]]:
    """That rule for any labels, once it is known which items were ``seen``."""
    candidates = _candidates(labels, split)
    unseen = candidates.where(lambda item: item not in seen)
    notes = record.notes(len(candidates) - len(unseen), len(candidates), "labels")
    if labels.has_splits and split == "test":
        notes.insert(0, f"The test split has {len(candidates):,} of the {len(labels):,} labels")
    return unseen, notes


def _candidates(labels: Labels, split: str | None) -> Labels:
    return labels.in_split(split) if split and labels.has_splits else labels


def unseen_threads(
    dataset: DebateDataset, record: TrainingRecord
) -> tuple[DebateDataset, list[str]]:
    """The graphs whose authors no encoder of ``record`` has seen, and notes on the others."""
    threads = enumerate(stored_threads(dataset))
    kept = [i for i, thread in threads if not record.has_encoded(ThreadFingerprints(thread))]
    return dataset.subset(kept), record.notes(len(dataset) - len(kept), len(dataset), "threads")


def labels_record(dataset: DebateDataset, labels: Labels) -> TrainingRecord:
    """The record of learning those of the ``labels`` that are in these graphs."""
    threads, level = stored_threads(dataset, labels.by_thread), LEVELS[labels.level]
    if level.is_structural:
        return TrainingRecord.of_encoded(threads)

    def labelled_comments(thread: Thread) -> list[int]:
        comments = level.comments(thread)
        return [comments[position] for position in labels.by_thread[thread.id]]

    record = TrainingRecord.of_labels((thread, labelled_comments(thread)) for thread in threads)
    if not level.spans_threads:
        return record
    return replace(record, labelled=record.labelled | {_of_author(item.unit) for item in labels})


def learned_comments(dataset: DebateDataset, record: TrainingRecord) -> set[tuple[str, str]]:
    """The comments of these graphs whose labels were learned, by their thread's id and their own."""
    learned = set()
    for thread in stored_threads(dataset):
        flags = zip(thread.comments, record.learned(ThreadFingerprints(thread)), strict=True)
        learned |= {(thread.id, comment.id) for comment, is_learned in flags if is_learned}
    return learned


def are_stances(dataset: DebateDataset, labels: Labels) -> bool:
    """Whether the labels are stances towards a parent: so named, and mostly of replies."""
    if labels.level != "comment" or not stance_numbers(labels.classes.names):
        return False
    return 2 * len(_on_replies(dataset, labels)) >= len(labels)


def stored_threads(dataset: DebateDataset, ids: Collection[str] | None = None) -> Iterator[Thread]:
    """The threads of the graphs as they were built: all of them, or those with these ``ids``."""
    for entry in dataset.entries:
        if ids is None or entry.thread_id in ids:
            yield graph_thread(entry.read())


def _seen(dataset: DebateDataset, labels: Labels, record: TrainingRecord) -> set[Item]:
    """A label is seen if any label of its thread was learned.

    In a thread that the labels themselves split by row, only its own comment counts. Links are also
    seen where an encoder was trained without labels, since it read them. An author is seen in every
    thread, if in any.
    """
    seen, level = set[tuple[str, int]](), LEVELS[labels.level]
    for thread in stored_threads(dataset, labels.by_thread):
        fingerprints = ThreadFingerprints(thread)
        positions = list(labels.by_thread[thread.id])
        whole = thread.id not in labels.shared_threads and record.has_labels_in(fingerprints)
        if level.is_structural:
            positions = positions if whole or record.has_encoded(fingerprints) else []
        elif not whole:
            learned, comments = record.learned(fingerprints), level.comments(thread)
            positions = [position for position in positions if learned[comments[position]]]
        seen.update((thread.id, position) for position in positions)
    authors = _learned_authors(dataset, labels, record) if level.spans_threads else set()
    return {item for item in labels if item.key in seen or item.unit in authors}


def _learned_authors(dataset: DebateDataset, labels: Labels, record: TrainingRecord) -> set[str]:
    """They are known by their names or, since anonymising changes those, by a labelled comment."""
    authors = {item.unit for item in labels if _of_author(item.unit) in record.labelled}
    of_miner = dataset.miner_record()  # it learned stances and arguments, and nothing of authors
    for thread in stored_threads(dataset) if record.labelled - of_miner.labelled else ():
        fingerprints = ThreadFingerprints(thread)
        names = people([c.author or "" for c in thread.comments], [c.text for c in thread.comments])
        rows = zip(names, record.learned(fingerprints), of_miner.learned(fingerprints), strict=True)
        authors.update(name for name, learned, mined in rows if learned and not mined)
    return authors


def _of_author(name: str) -> bytes:
    return text_fingerprint(f"the author {name.encode().hex()}")  # every character of a name counts


def _on_replies(dataset: DebateDataset, labels: Labels) -> Labels:
    """The labels of the comments that answer a parent."""
    answers = {
        thread: answers_parent(dataset.stored(index)).tolist()
        for index, thread in enumerate(dataset.thread_ids)
        if thread in labels.by_thread
    }
    return labels.where(lambda item: answers[item.thread][item.position])
