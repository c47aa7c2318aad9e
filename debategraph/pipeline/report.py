"""Graphs and an encoder to pages: one thread, or the report of a run with its plots."""

import shutil
from collections import defaultdict
from collections.abc import Mapping
from copy import copy
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import minmax_scale, normalize
from torch import nn
from torch_geometric.data import HeteroData

from debategraph.data.coverage import coverage
from debategraph.data.dataset import DebateDataset, as_dataset
from debategraph.data.features import Features
from debategraph.data.store import Graph, feature_block, graph_thread
from debategraph.devices import best_device
from debategraph.errors import DebateGraphError
from debategraph.ingestion.report import GAPS, in_words
from debategraph.models.embed import level_vectors
from debategraph.models.encoder import DebateEncoder
from debategraph.models.inference import BATCH_COMMENTS, thread_vectors
from debategraph.models.model import ModelSource, bundled_for, model_for
from debategraph.progress import log
from debategraph.scores import Array, Score
from debategraph.stances import NO_STANCE, is_bot
from debategraph.studies.analysis import Analysis, TableRow, each_thread
from debategraph.studies.methods import camp_caution, caution
from debategraph.studies.pages import Page
from debategraph.studies.pages.findings import Belief, Findings, opposed_beliefs
from debategraph.studies.pages.thread import thread_page
from debategraph.threads import posting_order
from debategraph.training.authors import check_lines
from debategraph.training.loop import History
from debategraph.training.reporting import learned
from debategraph.training.trainer import TrainedModel
from debategraph.wording import excerpt

READABLE_SIZE = 60  # the threads nearest to it are mapped
MAPPED_THREADS, MAPPED_COMMENTS = 10, 120  # of the map of comments, and of a thread on it
PARTICIPANT_MAPS, MAPPED_PEOPLE = 3, 60
TRACED_THREADS, TRACED_ROUNDS = 100, 15  # of a map of participants, and of a person on it
Point = dict[str, Any]  # a comment on a map


def show(
    *graphs: str | Path | DebateDataset,
    thread: str | None = None,
    model: ModelSource | None = None,
    min_confidence: float | None = None,
) -> Page:
    """Make an HTML page of one thread, with its claims, premises, relations and camps.

    Args:
        graphs: folders written by ``build``, or datasets.
        thread: the thread's id. By default it is the first.
        model: an encoder or its folder, whose attention the page shows. By default it is the
            bundled one if that can read the graphs, and otherwise none.
        min_confidence: the least confidence of a relation that is shown when the page opens. By
            default it is the one from which six in ten are right, and a reply with no such
            relation shows its likeliest target as a guess.

    Returns:
        A page that shows itself in a notebook. It has the text ``html``, and a method
        ``save(path, overwrite=False)``.

    Example:
        >>> dg.show("graphs", thread="demo1").save("demo1.html")
    """
    dataset = as_dataset(*graphs)
    model = model or bundled_for(dataset.features)
    data = dataset[0] if thread is None else dataset.thread(thread)
    weights = {}
    if model:
        loaded = model_for(dataset, model)
        [read] = loaded.with_text_outputs(dataset.of_threads([data.thread_id]))
        weights = _attention(read, loaded.encoder)
    analysis = Analysis(graph_thread(data), min_confidence)
    beliefs = _CampClaims(dataset.features)(data, analysis)
    cautions = caution(dataset, min_confidence), camp_caution(dataset)
    return thread_page(analysis, weights, beliefs, *cautions)


def write_report(
    folder: Path,
    dataset: DebateDataset,
    encoder: DebateEncoder,
    report: dict[str, Any],
    history: TrainedModel,
    scores: dict[str, dict[str, Score]],
) -> Findings:
    """Write ``report.html``, the list ``threads.html``, and every thread's page into a run's stage."""
    sizes = dataset.sizes
    usual = sorted(range(len(sizes)), key=lambda i: abs(sizes[i] - READABLE_SIZE))[:MAPPED_THREADS]
    communities = _communities(dataset, encoder)
    groups = (communities or [[index] for index in usual])[:PARTICIPANT_MAPS]
    mapped = set(usual).union(*groups)
    points = {}  # of those threads, taken while each is analysed for its page

    findings = Findings()
    cautions = caution(dataset), camp_caution(dataset)
    camp_claims = _CampClaims(dataset.features)
    shutil.rmtree(folder / "threads", ignore_errors=True)  # an interrupted run's
    (folder / "threads").mkdir()
    for index, (data, analysis) in enumerate(each_thread(dataset, "Writing pages")):
        link = f"threads/{index + 1}.html"
        beliefs = camp_claims(data, analysis)
        findings.add(analysis, link, beliefs)
        fits = sizes[index] <= BATCH_COMMENTS  # attention needs the thread in one batch
        weights = _attention(data, encoder) if fits else {}
        page = thread_page(analysis, weights, beliefs, *cautions, linked=True)
        (folder / link).write_text(page.html, encoding="utf-8")
        if index in mapped:
            points[index] = _points(analysis, findings.threads[index])
    listing = Page.render("threads.html", title="Every thread", threads=findings.by_contest())
    (folder / "threads.html").write_text(listing.html, encoding="utf-8")

    maps = [_people_map(dataset, encoder, group, points, bool(communities)) for group in groups]
    no_stance = {f"replies {words}": findings.totals[key] for key, words in NO_STANCE.items()}
    repaired = report["repaired"].items()
    Page.render(
        "report.html",
        title="debategraph report",
        report=report,
        findings=findings,
        cautions=cautions,
        coverage=coverage(dataset),
        dropped=in_words(report["dropped"]),
        no_stance=in_words(no_stance),
        gaps=in_words({key: count for key, count in repaired if key in GAPS}),
        mended=in_words({key: count for key, count in repaired if key not in GAPS}),
        threads=[findings.threads[index] for index in usual],
        points=_comment_map(dataset, encoder, usual, points),
        maps=list(filter(None, maps)),
        author_check=check_lines(history.author_check) if history.author_check else [],
        scores=scores,
        verdict=verdict,
        method_names=METHODS,
        learned=learned(history),
        curves=_loss_curves(history),
    ).save(folder / "report.html", overwrite=True)
    return findings


class _CampClaims:
    """Gives a thread's :func:`opposed_beliefs`, or None where claims cannot be compared."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.can_compare = "meaning" in features.blocks("adu")

    def __call__(self, graph: Graph, analysis: Analysis) -> list[Belief] | None:
        if not self.can_compare:
            return None
        try:
            meanings = feature_block(graph, self.features, "adu", "meaning")
            return opposed_beliefs(analysis, meanings)
        except DebateGraphError as error:  # a download must not cost a run at its last step
            log.warning(f"warning: the pages show no claims of the camps: {error}")
            self.can_compare = False
            return None


@torch.no_grad()
def _attention(data: HeteroData, encoder: nn.Module) -> dict[int, list[float]]:
    """By comment, its ADUs' weights in its pool; nothing unless that pool reaches its vector."""
    weights: dict[int, list[float]] = defaultdict(list)
    if not (isinstance(encoder, DebateEncoder) and encoder.settings.adus):
        return weights
    device = best_device()
    encoding = encoder.to(device).eval().encode(copy(data).to(device), blocks=())
    for owner, weight in zip(encoding.owner.tolist(), encoding.adu_weights.tolist(), strict=True):
        weights[owner].append(weight)
    return weights


def _points(analysis: Analysis, summary: TableRow) -> list[Point]:
    """What the maps show of each comment of a thread, in the order of time."""
    points = []
    for i in posting_order(analysis.thread):
        comment = analysis.thread.comments[i]
        words = " ".join(comment.text[start:end] for start, end in analysis.own_sentences(i))
        point = {
            "thread": summary,
            "position": i,
            "id": comment.id,
            "author": comment.author,
            "is_bot": is_bot(comment),
            "time": comment.created_utc or 0,
            "text": excerpt(words, 280) or "(No words of their own.)",
            "link": f"{summary['link']}#p{i}",
        }
        points.append(point)
    return points


def _comment_map(
    dataset: DebateDataset, encoder: nn.Module, chosen: list[int], points: Mapping[int, list[Point]]
) -> list[Point]:
    """The first comments of the ``chosen`` threads, by t-SNE of their cosines. A handful takes PCA."""
    shown, rows = [], []
    embedded = thread_vectors(dataset.subset(chosen), encoder, "comment")
    for number, (_, vectors) in enumerate(embedded):
        for point in points[chosen[number]][:MAPPED_COMMENTS]:
            shown.append(point | {"colour": number})
            rows.append(vectors[point["position"]])
    x = normalize(np.stack(rows))
    if len(x) > 10:
        plane = TSNE(perplexity=min(30, len(x) / 4), max_iter=500, random_state=0).fit_transform(x)
    else:
        plane = _principal_plane(x)
    places = minmax_scale(plane).tolist()
    return [point | {"at": at} for point, at in zip(shown, places, strict=True)]


def _communities(dataset: DebateDataset, encoder: DebateEncoder) -> list[list[int]]:
    """The positions of some threads of each community that has author vectors, the largest first."""
    if not (authors := encoder.authors):
        return []
    communities = defaultdict(list)
    for index, thread_id in enumerate(dataset.thread_ids):
        text = dataset.text(index)
        if (authors.rows(text["comment/author"], text["/subreddit"], thread_id) >= 0).any():
            communities[authors.community_key(text["/subreddit"], thread_id)].append(index)
    return [group[:TRACED_THREADS] for group in sorted(communities.values(), key=len, reverse=True)]


def _people_map(
    dataset: DebateDataset,
    encoder: DebateEncoder,
    group: list[int],
    points: Mapping[int, list[Point]],
    is_community: bool,
) -> dict[str, Any] | None:
    """The most active people of a community's threads or of a single one, if there are two."""
    turns = defaultdict(list)
    block = "stance" if encoder.participants else None
    embedded = level_vectors(dataset.subset(group), encoder, "participant", block)
    for index, (rows, vectors) in zip(group, embedded, strict=True):
        written = {(p["id"], (p["author"] or "").casefold()): p for p in points[index]}
        for row, vector in zip(rows.to_pylist(), vectors, strict=True):
            point = written[row["comment_id"], row["id"].casefold()]
            if not point["is_bot"]:
                turns[point["author"]].append(point | {"round": row["round"], "vector": vector})
    active = sorted(turns.values(), key=len, reverse=True)[:MAPPED_PEOPLE]
    if len(active) < 2:
        return None
    active = [sorted(own, key=itemgetter("time")) for own in active]
    x = np.stack([turn["vector"] for own in active for turn in own])
    if is_community and encoder.authors:  # the other columns compare only within a thread
        x = x[:, -encoder.authors.vectors.size(1) :]
    places = np.split(minmax_scale(_principal_plane(x)), np.cumsum(list(map(len, active))))
    people = [
        {
            "at": at.mean(0),
            "count": len(own),
            "rounds": [*zip(own, at, strict=True)][-TRACED_ROUNDS:],
        }
        for own, at in zip(active, places, strict=False)
    ]
    first = points[group[0]][0]["thread"]
    return {"first": first, "people": people, "threads": len(group), "learned": is_community}


def _principal_plane(x: Array) -> Array:
    if (x == x[0]).all():  # one point has no principal components
        return np.zeros((len(x), 2))
    return PCA(2, svd_solver="full").fit_transform(x)


def _loss_curves(history: History) -> list[dict[str, Any]]:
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


METHODS = {
    "model": "this run's vectors",
    "speaker block": "their speaker block (embed --block speaker)",
    "untrained": "the same encoder, untrained",
    "untrained speaker block": "its speaker block, untrained",
    "raw features": "the encoder's inputs",
    "length": "the comments' length",
    "counts": "plain counts",
    "text": "the text alone",
    "text with parent": "the text with its parent's",
    "tree": "the reply tree alone",
}


def verdict(scores: Mapping[str, Score]) -> str:
    """Of the vectors that are meant for the task, against the best baseline.

    A gap is clear if their intervals do not meet.
    """
    model = scores.get("speaker block", scores["model"])
    name = max(scores.keys() - {"model", "speaker block"}, key=lambda n: (scores[n].value, n))
    best = scores[name]
    figures = f"{model.value:.2f} against {best.value:.2f}"
    rival = f"the best simple baseline, {METHODS.get(name, name)} ({figures})"
    if model.low == model.high or best.low == best.high:
        return f"There are too few threads to say whether the vectors beat {rival}."
    if model.low > best.high:
        return f"The vectors beat {rival}."
    if model.high < best.low:
        return f"The vectors lose to {rival}."
    if model.value > best.value:
        return (
            f"The vectors are ahead of {rival}, but the intervals overlap, so that may be chance."
        )
    return f"The vectors do not beat {rival}, though the intervals overlap."
