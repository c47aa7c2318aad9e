"""The geometry of the report's plots, in a unit square. The template draws them as SVG."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import minmax_scale, normalize

from debategraph.evaluation.scores import Array
from debategraph.training.loop import History
from debategraph.wording import excerpt

PATHS_A_THREAD = 4


@dataclass
class EmbeddedThread:
    """A thread's comments in time order: their own words, and their vectors. ``link`` is its page."""

    title: str
    link: str
    authors: list[str | None]
    texts: list[str]
    vectors: Array
    positions: list[int]  # in the thread

    def point(self, row: int, at: Sequence[float]) -> dict[str, Any]:
        link = f"{self.link}#p{self.positions[row]}"
        text = excerpt(self.texts[row], 280) or "(No words of their own.)"
        return {"text": text, "link": link, "at": at}


def loss_curves(history: History) -> list[dict[str, Any]]:
    """For each loss, the points of its training and validation lines."""
    epochs = history.epochs
    last = max(len(epochs) - 1, 1)
    curves = []
    for name in dict.fromkeys(name for e in epochs for name in e.train | e.validation):
        train = {e.epoch: e.train[name] for e in epochs if name in e.train}
        validation = {e.epoch: e.validation[name] for e in epochs if name in e.validation}
        values = [*train.values(), *validation.values()]
        low, high = min(values), max(values)
        lines = [
            [(epoch / last, (loss - low) / (high - low or 1)) for epoch, loss in line.items()]
            for line in (train, validation)
        ]
        scale = {"low": low, "high": high, "epochs": last}
        curves.append({"name": name, "lines": lines, "kept": history.best / last} | scale)
    return curves


def comment_map(threads: Sequence[EmbeddedThread]) -> list[dict[str, Any]]:
    """A point for each comment: by t-SNE of the cosines, or by principal components for a handful."""
    x = normalize(np.concatenate([thread.vectors for thread in threads]))
    if len(x) > 10:
        plane = TSNE(perplexity=min(30, len(x) / 4), max_iter=500, random_state=0).fit_transform(x)
    else:
        plane = _principal_plane(x)
    places = iter(minmax_scale(plane).tolist())
    points = []
    for number, thread in enumerate(threads):
        for row, author in enumerate(thread.authors):
            who = f"{excerpt(author or 'unknown', 40)} in “{excerpt(thread.title, 60)}”"
            points.append(thread.point(row, next(places)) | {"thread": number, "who": who})
    return points


def participant_paths(thread: EmbeddedThread) -> list[dict[str, Any]]:
    """The most active authors' vectors round by round, on the plane that spreads those most."""
    rows_of = defaultdict(list)
    for row, author in enumerate(thread.authors):
        if author:
            rows_of[author].append(row)
    returning = [author for author, rows in rows_of.items() if len(rows) > 1]
    active = sorted(returning, key=lambda author: -len(rows_of[author]))[:PATHS_A_THREAD]
    if not active:
        return []
    running_means = []
    for author in active:
        vectors = thread.vectors[rows_of[author]]
        running_means.append(vectors.cumsum(0) / np.arange(1, len(vectors) + 1)[:, None])
    places = iter(minmax_scale(_principal_plane(np.concatenate(running_means))).tolist())
    return [
        {"author": author, "rounds": [thread.point(row, next(places)) for row in rows_of[author]]}
        for author in active
    ]


def _principal_plane(x: Array) -> Array:
    if (x == x[0]).all():  # one point has no principal components
        return np.zeros((len(x), 2))
    return PCA(2, svd_solver="full").fit_transform(x)
