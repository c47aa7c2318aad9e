"""The one list of baselines: what a user has without a model.

Most are plain inputs, which a task scores as it scores a model's vectors. The others are guesses
at the labels.
"""

from dataclasses import replace

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.dataset import DebateDataset
from debategraph.data.levels import LEVELS, Level
from debategraph.data.schema import PAIR, RELATIONS, adu_owners, comment_parents, node_values
from debategraph.data.views import with_held_out_links
from debategraph.evaluation.held_out import stored_threads
from debategraph.evaluation.metrics import Guesses
from debategraph.evaluation.probes import FOLDS
from debategraph.evaluation.vectors import Matrices, graph_vectors
from debategraph.labels.classes import stance_numbers
from debategraph.labels.table import Labels
from debategraph.models.classifiers import LinearClassifier
from debategraph.models.inference import labelled_sample
from debategraph.nn.trees import of_parent
from debategraph.scores import Array
from debategraph.studies.replies import replies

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


MOST_LABELS = 20_000  # that a probe is fitted on
# Linear heads on the graphs' features, each with the group of columns that it reads, or None for all.
PROBES = {"probe on counts": "counts", "probe on text": "text", "probe on all inputs": None}


def baseline_inputs(dataset: DebateDataset, labels: Labels, text_model: str | None) -> Matrices:
    """The items' ``raw features`` as an encoder gets them, and plainer inputs from the stored graphs.

    A comment's text is read by ``text_model``. Without one, and at other levels, a text's vector is
    the one that the graphs hold.
    """

    def raw(items: Level) -> dict[str, Tensor]:
        return {"raw features": items.pool(items.data[items.node].x)}

    def plain(items: Level) -> dict[str, Tensor]:
        return {name: items.pool(x) for name, x in _plain_inputs(items, dataset).items()}

    inputs = graph_vectors(dataset, labels, raw) | graph_vectors(
        dataset.untransformed(), labels, plain
    )
    if text_model and labels.level == "comment":
        own, parents = _sentence_vectors(dataset, labels, text_model)
        inputs |= {"text": own, "text with parent": np.hstack([own, parents])}
    return inputs | {"counts": inputs["counts"] - inputs["counts"].mean(0)}


def baseline_guesses(
    dataset: DebateDataset, labels: Labels, fitted: Labels | None = None
) -> Guesses:
    """The commonest label; the miner's own stance for stances; and the bare structure for links.

    They learn from the ``fitted`` labels, or without those from the scored ones.
    """
    guesses = {}
    truth, commonest = commonest_label(labels, fitted)["commonest label"]
    if LEVELS[labels.level].is_structural:
        training = dataset.of_threads(fitted.by_thread).with_labels(None) if fitted else None
        scored = dataset.of_threads(labels.by_thread).with_labels(None)
        links, guess = structure_guesses(scored, training)
        if guess is not None:
            guesses["structure alone"] = links, guess
    elif labels.level == "comment" and (mined := _miner_stances(dataset, labels)).max() >= 0:
        guesses["miner's stance"] = truth, np.where(mined < 0, commonest, mined)
    return guesses | commonest_label(labels, fitted)


def commonest_label(labels: Labels, fitted: Labels | None = None) -> Guesses:
    """The one baseline that needs no graphs."""
    guess = np.full(len(labels), np.bincount((fitted or labels).y).argmax())
    return {"commonest label": (labels.y, guess)}


def probe_guesses(
    dataset: DebateDataset, labels: Labels, fitted: Labels, balanced: bool
) -> Guesses:
    """Those of the ``PROBES``, once they have learned the ``fitted`` labels."""
    samples = labelled_sample(dataset, fitted, most=MOST_LABELS), labelled_sample(dataset, labels)
    guesses = {}
    for name, group in PROBES.items():
        if group is None or samples[0].groups.get(group, torch.empty(0)).numel():
            known, scored = (
                replace(one, groups={group: one.groups[group]}) if group else one for one in samples
            )
            probe = LinearClassifier(len(labels.classes), balanced=balanced).fit(known)
            guesses[name] = scored.y.numpy(), probe.predict_proba(scored).argmax(1).numpy()
    return guesses


def _plain_inputs(items: Level, dataset: DebateDataset) -> dict[str, Tensor]:
    """For each node. An ADU has its own length and text, and the rest of its comment."""
    data = items.data
    parts, depth = dataset.features.parts(data.x_dict), data["comment"].depth[:, None]
    texts, text = node_values(data, "comment", "text"), parts.summary[:, : dataset.features.dim]
    counts, parents = parts.counts, of_parent(text, comment_parents(data))
    if items.node == "adu":
        owner = adu_owners(data)
        spans = zip(owner.tolist(), data["adu"].span.tolist(), strict=True)
        texts, text = [texts[i][start:end] for i, (start, end) in spans], parts.adu_mean
        counts, parents, depth = counts[owner], parents[owner], depth[owner]
    return {
        "length": torch.tensor([len(one.split()) for one in texts]).log1p()[:, None],
        "counts": counts,
        "text": text,
        "text with parent": torch.cat([text, parents], dim=1),
        "tree": torch.cat([depth.log1p(), depth % 2], dim=1),
    }


def _sentence_vectors(dataset: DebateDataset, labels: Labels, model: str) -> tuple[Array, Array]:
    """Of each labelled comment, and of its parent; zeros for a post's."""
    from debategraph.text.frozen import sentence_vectors  # it imports transformers

    pairs: dict[tuple[str, int], tuple[str | None, str | None]] = {}
    for thread in stored_threads(dataset, labels.by_thread):
        texts, parents = [*(comment.text for comment in thread.comments), None], thread.parents()
        pairs |= {
            (thread.id, i): (texts[i], texts[parents[i]]) for i in labels.by_thread[thread.id]
        }
    distinct = list(dict.fromkeys(t for pair in pairs.values() for t in pair if t is not None))
    vectors: dict[str | None, Array] = dict(
        zip(distinct, sentence_vectors(distinct, model), strict=True)
    )
    vectors[None] = np.zeros_like(vectors[distinct[0]])
    own, above = (np.stack([vectors[pairs[item.key][k]] for item in labels]) for k in (0, 1))
    return own, above


def _miner_stances(dataset: DebateDataset, labels: Labels) -> Array:
    """The class that the miner gave each comment; -1 if none, or if the classes are no stances."""
    stances, mined = stance_numbers(labels.classes.names), {}
    for thread in stored_threads(dataset, labels.by_thread) if stances else ():
        for reply in replies(thread):
            mined[thread.id, reply.index] = np.take(reply.probabilities, stances or []).argmax()
    return np.array([mined.get(item.key, -1) for item in labels])
