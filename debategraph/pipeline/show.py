"""Graphs to pages: one thread, or the report of a run."""

from pathlib import Path
from typing import Any

import numpy as np

from debategraph.evaluation.probes import Score
from debategraph.graph.dataset import DebateDataset, as_dataset
from debategraph.models.blocks import SIZES
from debategraph.models.encoder import DebateEncoder
from debategraph.pipeline.encoding import encoded_threads, loaded
from debategraph.report.page import Page, excerpt
from debategraph.report.plots import EmbeddedThread, comment_map, loss_curves, participant_paths
from debategraph.report.thread_page import thread_page
from debategraph.training.card import learned
from debategraph.training.loop import History

LINKED_THREADS = 6
MAPPED_THREADS, MAPPED_COMMENTS = 10, 120  # of each thread


def show(
    *graphs: str | Path | DebateDataset, thread: str | None = None, model: str | Path | None = None
) -> Page:
    """A thread, by default the first, as a page to save or to see in a notebook.

    It shows the attention of ``model``, or of the bundled one if that can read the graphs.
    """
    model = model or DebateEncoder.bundled_for(as_dataset(*graphs).features)
    dataset, encoder = loaded(graphs, model) if model else (as_dataset(*graphs), None)
    return thread_page(dataset[0] if thread is None else dataset.thread(thread), encoder)


def write_report(
    folder: Path,
    dataset: DebateDataset,
    encoder: DebateEncoder,
    report: dict[str, Any],
    history: History,
    scores: dict[str, dict[str, Score]],
) -> None:
    """``report.html``, and under ``threads/`` the pages of some threads of a readable size."""
    sizes, threads = dataset.sizes, []
    chosen = dataset.subset(
        sorted(range(len(sizes)), key=lambda i: abs(sizes[i] - 60))[:MAPPED_THREADS]
    )
    for number, (rows, vectors) in enumerate(encoded_threads(chosen, encoder, "comment")):
        texts, authors = chosen.text(number)["comment/text"], rows["author"].to_pylist()
        order = np.argsort(rows["created_utc"].to_numpy(), kind="stable")[:MAPPED_COMMENTS]
        title = excerpt(texts[0].partition("\n")[0], 120) or f"Thread {chosen.thread_ids[number]}"
        thread = EmbeddedThread(
            title,
            [authors[i] for i in order],
            [texts[i] for i in order],
            vectors[order],
            vectors[order, SIZES["speaker"] if encoder.blocks else 0 :],
        )
        if number < LINKED_THREADS:
            thread.link = f"threads/{number + 1}.html"
            thread_page(chosen[number], encoder).save(folder / thread.link, overwrite=True)
        threads.append(thread)
    page = Page.render(
        "report.html",
        title="debategraph report",
        report=report,
        learned=learned(history),
        curves=loss_curves(history),
        scores=scores,
        blocks=bool(encoder.blocks),
        threads=threads,
        points=comment_map(threads),
        paths=[(thread, participant_paths(thread)) for thread in threads if thread.link],
    )
    page.save(folder / "report.html", overwrite=True)
