"""The geometry of the report's plots. The template draws them as SVG."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from debategraph.training.loop import History
from debategraph.wording import excerpt

PATHS_A_THREAD = 4


@dataclass
class EmbeddedThread:
    """A thread's comments in time order, with their vectors. ``link`` is its page."""

    title: str
    authors: list[str | None]
    texts: list[str]
    vectors: NDArray[np.float32]
    content: NDArray[np.float32]  # without the speaker block, in which a participant stands still
    link: str
    positions: list[int]  # in the thread

    def point(self, row: int) -> dict[str, Any]:
        return {
            "text": excerpt(self.texts[row], 280),
            "link": f"{self.link}#p{self.positions[row]}",
        }


def loss_curves(history: History) -> list[dict[str, Any]]:
    """For each loss, the points of its training and validation lines in a unit square."""
    curves, last = [], max(len(history.epochs) - 1, 1)
    for name in dict.fromkeys(name for e in history.epochs for name in e.train | e.validation):
        lines = {
            side: [
                (e.epoch / last, getattr(e, side)[name])
                for e in history.epochs
                if name in getattr(e, side)
            ]
            for side in ("train", "validation")
        }
        values = [value for line in lines.values() for _, value in line]
        low, high = min(values), max(values)
        scaled = {
            side: [(x, (y - low) / (high - low or 1)) for x, y in line]
            for side, line in lines.items()
        }
        curves.append(
            {
                "name": name,
                "lines": scaled,
                "low": low,
                "high": high,
                "epochs": last,
                "kept": history.best / last,
            }
        )
    return curves


def comment_map(threads: Sequence[EmbeddedThread]) -> list[dict[str, Any]]:
    """t-SNE by cosine, or principal components for a handful."""
    x = normalize(np.concatenate([thread.vectors for thread in threads]))
    if len(x) > 10:
        places = _in_unit_square(
            TSNE(perplexity=min(30, len(x) / 4), max_iter=500, random_state=0).fit_transform(x)
        )
    else:
        places = _in_unit_square(_plane(x))
    described = [
        thread.point(row)
        | {
            "thread": number,
            "who": f"{excerpt(author or 'unknown', 40)} in “{excerpt(thread.title, 60)}”",
        }
        for number, thread in enumerate(threads)
        for row, author in enumerate(thread.authors)
    ]
    return [point | {"at": place} for point, place in zip(described, places.tolist(), strict=True)]


def participant_paths(thread: EmbeddedThread) -> list[dict[str, Any]]:
    """The most active authors' vectors round by round, on the plane that spreads those most."""
    turns = defaultdict(list)
    for row, author in enumerate(thread.authors):
        if author:
            turns[author].append(row)
    active = sorted((a for a in turns if len(turns[a]) > 1), key=lambda a: -len(turns[a]))[
        :PATHS_A_THREAD
    ]
    if not active:
        return []
    rounds = [
        thread.content[turns[a]].cumsum(0) / np.arange(1, len(turns[a]) + 1)[:, None]
        for a in active
    ]
    places = iter(_in_unit_square(_plane(np.concatenate(rounds))).tolist())
    return [
        {
            "author": a,
            "rounds": [thread.point(row) | {"at": next(places)} for row in turns[a]],
        }
        for a in active
    ]


def _plane(x: NDArray[Any]) -> NDArray[Any]:
    centred = x - x.mean(0)
    axes = np.linalg.svd(centred, full_matrices=False)[2][:2]
    return np.pad(centred @ axes.T, ((0, 0), (0, 2 - len(axes))))


def _in_unit_square(points: NDArray[Any]) -> NDArray[Any]:
    return (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
