"""Graphs and an encoder to pages: one thread, or the report of a run with its plots."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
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
from debategraph.studies.pages.findings import Belief, Findings, opposed_beliefs
from debategraph.studies.pages.page import Page
from debategraph.studies.pages.thread import own_words, thread_page
from debategraph.studies.reliable import camp_caution, caution
from debategraph.studies.tables.rows import ThreadRows
from debategraph.studies.tables.tables import each_thread
from debategraph.threads import posting_order
from debategraph.training.authors import check_lines
from debategraph.training.loop import History
from debategraph.training.reporting import learned
from debategraph.training.trainer import TrainedModel
from debategraph.wording import excerpt

PARTICIPANT_MAPS, MAPPED_PEOPLE = 3, 60
TRACED_THREADS, TRACED_ROUNDS = 100, 15  # of a map, and of a person on it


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
        return _comment_tip(self.texts[row], self.link, self.positions[row]) | {"at": at}


def _comment_tip(text: str, page: str, position: int) -> dict[str, Any]:
    return {"text": excerpt(text, 280) or "(No words of their own.)", "link": f"{page}#p{position}"}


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


def participant_maps(
    dataset: DebateDataset, encoder: DebateEncoder, findings: Findings, usual: Sequence[int]
) -> Iterator[dict[str, Any]]:
    """One for each of the largest communities that have author vectors, or else for single threads.

    ``usual`` has the positions of some threads of a readable size.
    """
    communities = defaultdict(list)
    for index in range(len(dataset)) if (authors := encoder.authors) else ():
        text = dataset.text(index)
        place = text["/subreddit"], dataset.thread_ids[index]
        if authors and (authors.rows(text["comment/author"], *place) >= 0).any():
            communities[authors.community_key(*place)].append(index)
    groups = sorted(communities.values(), key=len, reverse=True) or [[index] for index in usual]
    for group in groups[:PARTICIPANT_MAPS]:
        turns = _turns(dataset, encoder, findings, group[:TRACED_THREADS])
        active = sorted(turns.values(), key=len, reverse=True)[:MAPPED_PEOPLE]
        if len(active) < 2:
            continue
        vectors = np.stack([turn["vector"] for own in active for turn in own])
        if authors and communities:  # the other columns compare only within a thread
            vectors = vectors[:, -authors.vectors.size(1) :]
            title = dataset.text(group[0])["/subreddit"] or "A community with no name"
        else:
            title = findings.threads[group[0]]["title"] or f"Thread {dataset.thread_ids[group[0]]}"
        places = np.split(
            minmax_scale(_principal_plane(vectors)), np.cumsum(list(map(len, active)))
        )
        people = [
            {
                "at": at.mean(0),
                "count": len(own),
                "rounds": list(zip(own, at, strict=True))[-TRACED_ROUNDS:],
            }
            for own, at in zip(active, places, strict=False)
        ]
        threads = min(len(group), TRACED_THREADS)
        yield {"title": title, "people": people, "threads": threads, "learned": bool(communities)}


def _turns(
    dataset: DebateDataset, encoder: DebateEncoder, findings: Findings, indices: list[int]
) -> dict[str, list[dict[str, Any]]]:
    """Each person's rounds in these threads, in the order of time."""
    turns = defaultdict(list)
    block = "stance" if encoder.participants else None
    embedded = level_vectors(dataset.subset(indices), encoder, "participant", block)
    for index, (rows, vectors) in zip(indices, embedded, strict=True):
        thread, summary = graph_thread(dataset[index]), findings.threads[index]
        texts = own_words(thread)
        positions = {(c.id, c.author): i for i, c in enumerate(thread.comments) if not is_bot(c)}
        for row, vector in zip(rows.to_pylist(), vectors, strict=True):
            if (i := positions.get((row["comment_id"], row["id"]))) is not None:
                turn = _comment_tip(texts[i], summary["link"], i) | {"round": row["round"]}
                turn |= {"author": row["id"], "title": summary["title"] or row["thread_id"]}
                turn |= {"vector": vector, "time": thread.comments[i].created_utc or 0}
                turns[row["id"].casefold()].append(turn)
    return {name: sorted(own, key=itemgetter("time")) for name, own in turns.items()}


def _principal_plane(x: Array) -> Array:
    if (x == x[0]).all():  # one point has no principal components
        return np.zeros((len(x), 2))
    return PCA(2, svd_solver="full").fit_transform(x)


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


MAPPED_THREADS = 10
MAPPED_COMMENTS = 120  # of each thread
READABLE_SIZE = 60  # the threads nearest to it are mapped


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
    attention = {}
    if model:
        loaded = model_for(dataset, model)
        [read] = loaded.with_text_outputs(dataset.of_threads([data.thread_id]))
        attention = _attention(read, loaded.encoder)
    return thread_page(
        data,
        attention,
        caution(dataset, min_confidence),
        min_confidence=min_confidence,
        camp_caution=camp_caution(dataset),
        beliefs=_CampClaims(dataset.features)(data, ThreadRows(graph_thread(data))),
    )


class _CampClaims:
    """Gives a thread's :func:`opposed_beliefs`, or None where claims cannot be compared."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.can_compare = "meaning" in features.blocks("adu")

    def __call__(self, graph: Graph, rows: ThreadRows) -> list[Belief] | None:
        if not self.can_compare:
            return None
        try:
            return opposed_beliefs(rows, feature_block(graph, self.features, "adu", "meaning"))
        except DebateGraphError as error:  # a download must not cost a run at its last step
            log.warning(f"warning: the pages show no claims of the camps: {error}")
            self.can_compare = False
            return None


def write_report(
    folder: Path,
    dataset: DebateDataset,
    encoder: DebateEncoder,
    report: dict[str, Any],
    history: TrainedModel,
    scores: dict[str, dict[str, Score]],
) -> Findings:
    """Write ``report.html``, the list ``threads.html``, and every thread's page into a run's stage."""
    findings = Findings()
    warning = caution(dataset)
    camp_warning = camp_caution(dataset)
    camp_claims = _CampClaims(dataset.features)
    shutil.rmtree(folder / "threads", ignore_errors=True)  # an interrupted run's
    (folder / "threads").mkdir()
    for number, (data, thread) in enumerate(each_thread(dataset, "Writing pages"), start=1):
        link = f"threads/{number}.html"
        rows = ThreadRows(thread)
        beliefs = camp_claims(data, rows)
        findings.add(rows, link, beliefs)
        fits = len(thread.comments) <= BATCH_COMMENTS  # attention needs the thread in one batch
        page = thread_page(
            data,
            _attention(data, encoder) if fits else {},
            warning,
            linked=True,
            camp_caution=camp_warning,
            beliefs=beliefs,
        )
        (folder / link).write_text(page.html, encoding="utf-8")
    listing = Page.render("threads.html", title="Every thread", threads=findings.by_contest())
    (folder / "threads.html").write_text(listing.html, encoding="utf-8")
    sizes = dataset.sizes
    usual = sorted(range(len(sizes)), key=lambda i: abs(sizes[i] - READABLE_SIZE))[:MAPPED_THREADS]
    mapped = list(_mapped(dataset, encoder, findings, usual))
    page = Page.render(
        "report.html",
        title="debategraph report",
        findings=findings,
        caution=warning,
        coverage=coverage(dataset),
        camp_caution=camp_warning,
        **_left_out(report, findings),
        report=report,
        learned=learned(history),
        curves=loss_curves(history),
        scores=scores,
        verdict=verdict,
        method_names=METHODS,
        author_check=check_lines(history.author_check) if history.author_check else [],
        threads=mapped,
        points=comment_map(mapped),
        maps=list(participant_maps(dataset, encoder, findings, usual)),
    )
    page.save(folder / "report.html", overwrite=True)
    return findings


def _left_out(report: dict[str, Any], findings: Findings) -> dict[str, list[tuple[int, str]]]:
    """Counts with their reasons, in words."""
    repaired = report["repaired"]
    no_stance = {f"replies {words}": findings.totals[key] for key, words in NO_STANCE.items()}
    return {
        "dropped": in_words(report["dropped"]),
        "no_stance": in_words(no_stance),
        "gaps": in_words({key: count for key, count in repaired.items() if key in GAPS}),
        "mended": in_words({key: count for key, count in repaired.items() if key not in GAPS}),
    }


def _mapped(
    dataset: DebateDataset, encoder: DebateEncoder, findings: Findings, chosen: list[int]
) -> Iterator[EmbeddedThread]:
    encoded = thread_vectors(dataset.subset(chosen), encoder, "comment")
    for index, (rows, vectors) in zip(chosen, encoded, strict=True):
        thread = graph_thread(dataset[index])
        texts = own_words(thread)
        authors = rows["author"].to_pylist()
        order = posting_order(thread)[:MAPPED_COMMENTS]
        summary = findings.threads[index]
        yield EmbeddedThread(
            title=summary["title"] or f"Thread {summary['thread_id']}",
            link=summary["link"],
            authors=[authors[i] for i in order],
            texts=[texts[i] for i in order],
            vectors=vectors[order],
            positions=order,
        )


@torch.no_grad()
def _attention(data: HeteroData, encoder: nn.Module | None) -> dict[int, list[float]]:
    """By comment, its ADUs' weights in its pool; nothing unless that pool reaches its vector."""
    weights: dict[int, list[float]] = defaultdict(list)
    if not (isinstance(encoder, DebateEncoder) and encoder.settings.adus):
        return weights
    device = best_device()
    encoding = encoder.to(device).eval().encode(copy(data).to(device), blocks=())
    for owner, weight in zip(encoding.owner.tolist(), encoding.adu_weights.tolist(), strict=True):
        weights[owner].append(weight)
    return weights
