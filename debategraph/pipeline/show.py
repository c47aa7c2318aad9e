"""Graphs to pages: one thread, or the report of a run."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from debategraph.analysis.coverage import coverage
from debategraph.analysis.findings import Findings
from debategraph.analysis.methods import caution
from debategraph.analysis.rows import ThreadRows
from debategraph.analysis.tables import each_thread
from debategraph.data.dataset import DebateDataset, as_dataset
from debategraph.evaluation.probes import Score
from debategraph.models.encoder import DebateEncoder
from debategraph.models.inference import BATCH_COMMENTS, Model, encoded_threads, loaded
from debategraph.report.page import Page
from debategraph.report.plots import EmbeddedThread, comment_map, loss_curves, participant_paths
from debategraph.report.thread_page import thread_page
from debategraph.report.verdicts import METHODS, verdict
from debategraph.stances import no_stance_in_words
from debategraph.training.card import learned
from debategraph.training.loop import History

TRACED_THREADS = 6
MAPPED_THREADS, MAPPED_COMMENTS = 10, 120  # of each thread


def show(
    *graphs: str | Path | DebateDataset,
    thread: str | None = None,
    model: Model | None = None,
    min_confidence: float | None = None,
) -> Page:
    """A thread, by default the first, as a page to save or to see in a notebook.

    It shows the attention of ``model``, or of the bundled one if that can read the graphs.
    Relations are shown from ``min_confidence``, which by default is where six in ten are right.
    """
    model = model or DebateEncoder.bundled_for(as_dataset(*graphs).features)
    dataset, encoder = loaded(graphs, model) if model else (as_dataset(*graphs), None)
    data = dataset[0] if thread is None else dataset.thread(thread)
    return thread_page(
        data, encoder, caution(dataset, min_confidence), min_confidence=min_confidence
    )


def write_report(
    folder: Path,
    dataset: DebateDataset,
    encoder: DebateEncoder,
    report: dict[str, Any],
    history: History,
    scores: dict[str, dict[str, Score]],
) -> Findings:
    """``report.html``, the list ``threads.html``, and under ``threads/`` a page for every thread.

    ``folder`` is the run's stage.
    """
    findings, warning = Findings(), caution(dataset)
    shutil.rmtree(folder / "threads", ignore_errors=True)  # an interrupted run's
    (folder / "threads").mkdir()
    for number, (data, thread) in enumerate(each_thread(dataset, "Writing pages"), start=1):
        findings.add(ThreadRows(thread), link=(link := f"threads/{number}.html"))
        fits = len(thread.comments) <= BATCH_COMMENTS  # attention needs the thread in one batch
        page = thread_page(data, encoder if fits else None, warning, linked=True)
        (folder / link).write_text(page.html, encoding="utf-8")
    listing = Page.render("threads.html", title="Every thread", threads=findings.by_contest())
    (folder / "threads.html").write_text(listing.html, encoding="utf-8")
    mapped = list(_mapped(dataset, encoder, findings))
    page = Page.render(
        "report.html",
        title="debategraph report",
        findings=findings,
        caution=warning,
        coverage=coverage(dataset),
        no_stance=no_stance_in_words(findings.totals),
        report=report,
        learned=learned(history),
        curves=loss_curves(history),
        scores=scores,
        verdicts={task: verdict(own) for task, own in scores.items()},
        method_names=METHODS,
        blocks=bool(encoder.blocks),
        threads=mapped,
        points=comment_map(mapped),
        paths=[(thread, participant_paths(thread)) for thread in mapped[:TRACED_THREADS]],
    )
    page.save(folder / "report.html", overwrite=True)
    return findings


def _mapped(
    dataset: DebateDataset, encoder: DebateEncoder, findings: Findings
) -> Iterator[EmbeddedThread]:
    """Some threads of a readable size."""
    sizes = dataset.sizes
    chosen = sorted(range(len(sizes)), key=lambda i: abs(sizes[i] - 60))[:MAPPED_THREADS]
    encoded = encoded_threads(dataset.subset(chosen), encoder, "comment")
    for index, (rows, vectors) in zip(chosen, encoded, strict=True):
        texts, authors = dataset.text(index)["comment/text"], rows["author"].to_pylist()
        order = np.argsort(rows["created_utc"].to_numpy(), kind="stable")[:MAPPED_COMMENTS]
        about = findings.threads[index]
        yield EmbeddedThread(
            about["title"] or f"Thread {about['thread_id']}",
            [authors[i] for i in order],
            [texts[i] for i in order],
            vectors[order],
            vectors[order],
            about["link"],
            order.tolist(),
        )
