"""Divide graphs and their labels into those that train, those that validate and those that test."""

from dataclasses import dataclass, replace

from debategraph.data.dataset import DebateDataset
from debategraph.data.label_splits import SPLITS
from debategraph.data.labelling import NodeLabels
from debategraph.errors import DebateGraphError
from debategraph.splits import split_by_hash

COMPARISON_SHARES = (0.7, 0.1, 0.2)  # of SPLITS


@dataclass
class TrainingData:
    """All that training may see. It holds no label of the test split.

    A thread whose rows are in both splits is in ``training`` and in ``validation``, each time with
    the labels of that split alone. ``used`` has every thread of the two once, and ``labels`` has
    the labels of both.
    """

    training: DebateDataset
    validation: DebateDataset
    used: DebateDataset
    labels: NodeLabels | None = None
    training_labels: NodeLabels | None = None
    validation_labels: NodeLabels | None = None


def split_for_training(
    dataset: DebateDataset,
    held_out: set[str],
    share: float,
    labels: NodeLabels | None,
    unlabelled_too: bool,
) -> TrainingData:
    """Set the test split aside, and divide the rest.

    Args:
        dataset: All the graphs.
        held_out: The ids of threads that validate, beside the labels of the validation split.
        share: The share of the threads that validate if neither of those names any.
        labels: The labels of every split, if there are any.
        unlabelled_too: Whether an objective learns from threads that have no label.
    """
    ids = dataset.thread_ids
    if labels is None:
        data = _split_threads(dataset, [list(range(len(ids)))], held_out, set(), share, {})
        if not len(data.training):
            raise DebateGraphError("no thread is left to train on")
        return data
    learnable = labels.only(ids).without(labels.in_split("test"))
    if labels.node == "author":
        learnable, share = _with_validating_authors(learnable, held_out, share), 0.0
    named = learnable.in_split("validation")
    strata = [[i for i, thread in enumerate(ids) if thread in learnable.by_thread]]
    if unlabelled_too:
        strata.append([i for i, thread in enumerate(ids) if thread not in labels.by_thread])
    shared = (named.by_thread.keys() & learnable.in_split("train").by_thread.keys()) - held_out
    validating = held_out | named.by_thread.keys()
    data = _split_threads(dataset, strata, validating, shared, share, labels.groups)

    training = learnable.only(data.training.thread_ids).without(named)
    if not training.count:
        why = ": no label has the split train" if labels.splits else ""
        raise DebateGraphError(f"no thread is left to train on{why}")
    validation = replace(learnable.without(training), shared_threads=frozenset(shared))
    return replace(data, labels=learnable, training_labels=training, validation_labels=validation)


def _with_validating_authors(labels: NodeLabels, held_out: set[str], share: float) -> NodeLabels:
    """People keep their views and their style from thread to thread, so each is in one split."""
    named = _authors_of(labels.in_split("validation")) + _authors_of(labels.only(held_out))
    splits = _drawn(_authors_of(labels), (1.0, 0.0) if named else (1 - share, share))
    return labels.split_by_author(splits | dict.fromkeys(named, "validation"))


def _authors_of(labels: NodeLabels) -> list[str]:
    return [labels.authors[thread, i] for thread, known in labels.by_thread.items() for i in known]


def _drawn(names: list[str], shares: tuple[float, ...]) -> dict[str, str]:
    """The split of each name."""
    parts = zip(SPLITS, split_by_hash(names, shares), strict=False)
    return {names[i]: split for split, part in parts for i in part}


def _split_threads(
    dataset: DebateDataset,
    strata: list[list[int]],
    validating: set[str],
    shared: set[str],
    share: float,
    groups: dict[str, str],
) -> TrainingData:
    """If no thread is named as ``validating``, a ``share`` of each stratum is."""
    ids = dataset.thread_ids
    training: list[int] = []
    validation: list[int] = []
    for members in strata:
        rest, drawn = split_by_hash(
            [groups.get(ids[i], ids[i]) for i in members], (1 - share, share)
        )
        aside = validating
        if not validating and rest:
            aside = {ids[members[k]] for k in drawn}
        training += [i for i in members if ids[i] not in aside or ids[i] in shared]
        validation += [i for i in members if ids[i] in aside]
    used = list(dict.fromkeys(training + validation))
    return TrainingData(*map(dataset.subset, (training, validation, used)))


@dataclass
class ComparisonData:
    """The labelled threads of each split, the labels to learn from, and those to test on.

    Authors of several splits share threads, so all that ``learnable`` has of them are in ``training``.
    """

    training: DebateDataset
    validation: DebateDataset
    test: DebateDataset
    learnable: NodeLabels
    tested: NodeLabels

    @property
    def known(self) -> DebateDataset:
        return self.training.joined(self.validation)


def split_for_comparison(dataset: DebateDataset, labels: NodeLabels) -> ComparisonData:
    """As the labels say, or else by a hash of the threads or the authors."""
    labelled = labels.threads_of(dataset)
    if labels.node == "author":
        if not labels.splits:
            labels = labels.split_by_author(_drawn(_authors_of(labels), COMPARISON_SHARES))
        tested = labels.in_split("test")
        learnable = labels.without(tested)
        training, test = learnable.threads_of(labelled), tested.threads_of(labelled)
        validation = labelled.subset([])
    else:
        training, validation, test = _whole_threads(labelled, labels)
        tested = labels.only(test.thread_ids)
        learnable = labels.only(training.thread_ids + validation.thread_ids)
    if not (len(training) and len(test)):
        purpose = "testing" if len(training) else "training"
        raise DebateGraphError(f"labels in {len(labelled)} threads leave none for {purpose}")
    return ComparisonData(training, validation, test, learnable, tested)


def _whole_threads(dataset: DebateDataset, labels: NodeLabels) -> list[DebateDataset]:
    if labels.shared_threads:
        raise DebateGraphError(
            f"thread {min(labels.shared_threads)} has labels in several splits, but compare scores "
            "whole threads; keep each thread in one split, or use train and predict"
        )
    if labels.splits:
        return [labels.in_split(name).threads_of(dataset) for name in SPLITS]
    groups = [labels.groups.get(thread, thread) for thread in dataset.thread_ids]
    return [dataset.subset(part) for part in split_by_hash(groups, COMPARISON_SHARES)]
