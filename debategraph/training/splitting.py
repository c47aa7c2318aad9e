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


def split_for_comparison(dataset: DebateDataset, labels: NodeLabels) -> list[DebateDataset]:
    """The labelled threads of each of ``SPLITS``: as the labels say, or else by a hash."""
    if labels.shared_threads:
        raise DebateGraphError(
            f"thread {min(labels.shared_threads)} has labels in several splits, but compare scores "
            "whole threads; keep each thread in one split, or use train and predict"
        )
    labelled = labels.threads_of(dataset)
    if labels.splits:
        parts = [labels.in_split(name).threads_of(labelled) for name in SPLITS]
    else:
        groups = [labels.groups.get(thread, thread) for thread in labelled.thread_ids]
        parts = [labelled.subset(part) for part in split_by_hash(groups, COMPARISON_SHARES)]
    training, _, test = parts
    if not (len(training) and len(test)):
        purpose = "testing" if len(training) else "training"
        raise DebateGraphError(f"labels in {len(labelled)} threads leave none for {purpose}")
    return parts
