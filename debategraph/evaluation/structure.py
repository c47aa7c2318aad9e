"""The baseline of link prediction: where two ADUs stand, and the edges around them, with no text."""

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict
from torch_geometric.data import HeteroData

from debategraph.data.dataset import DebateDataset
from debategraph.data.links import with_held_out_links
from debategraph.data.schema import PAIR, RELATIONS, adu_owners
from debategraph.evaluation.probes import FOLDS
from debategraph.evaluation.scores import Array

MOST_PAIRS = 10_000  # that a tree is grown on


def structure_guesses(
    scored: DebateDataset, training: DebateDataset | None = None
) -> tuple[Array, Array | None]:
    """The classes of the held-out pairs of ``scored``, and a random forest's guesses.

    It is fitted on ``training``, or without that cross-validated by thread. The guesses are None
    if there is no other thread to fit it on.
    """
    x, y, threads = _pairs(scored)
    known_x, known_y, _ = _pairs(training) if training else (x, y, threads)
    folds = min(FOLDS, len(set(threads)))
    if not (len(y) and len(known_y)) or (not training and folds < 2):
        return y, None
    share = min(1.0, MOST_PAIRS / len(known_y))
    forest = RandomForestClassifier(50, min_samples_leaf=3, max_samples=share, random_state=0)
    if training:
        return y, forest.fit(known_x, known_y).predict(x)
    return y, cross_val_predict(forest, x, y, groups=threads, cv=GroupKFold(folds))


def _pairs(dataset: DebateDataset) -> tuple[Array, Array, Array]:
    """The features, classes and thread numbers of the held-out pairs."""
    features = []
    classes = []
    for data in map(with_held_out_links, dataset):
        features.append(_features(data))
        classes.append(data[PAIR].y.numpy())
    threads = np.repeat(range(len(classes)), list(map(len, classes)))
    return np.concatenate(features), np.concatenate(classes), threads


def _features(data: HeteroData) -> Array:
    """``[pairs, features]``: each end's position, depth and degrees, and the distance between them."""
    owner = adu_owners(data)
    source, target = data[PAIR].edge_index
    sizes = owner.bincount(minlength=data["comment"].num_nodes)
    place = torch.arange(len(owner)) - (sizes.cumsum(0) - sizes)[owner]
    of_adus = [place, sizes[owner], data["comment"].depth[owner], data["adu"].is_title]
    for edge_type in RELATIONS:
        start, end = data[edge_type].edge_index
        of_adus += [start.bincount(minlength=len(owner)), end.bincount(minlength=len(owner))]
        answering = owner[start][owner[start] != owner[end]]
        of_adus.append(answering.bincount(minlength=len(sizes))[owner])
    inner = owner[source] == owner[target]
    columns = [inner, (target - source) * inner]
    for column in of_adus:
        columns += [column[source], column[target]]
    return torch.stack([column.float() for column in columns], dim=1).numpy()
