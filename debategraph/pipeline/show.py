"""Graphs to pages: one thread, or the report of a run."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from debategraph.analysis.accuracy import camp_caution, caution
from debategraph.analysis.beliefs import Belief, opposed_beliefs
from debategraph.analysis.coverage import coverage
from debategraph.analysis.findings import Findings
from debategraph.analysis.rows import ThreadRows
from debategraph.analysis.tables import each_thread
from debategraph.data.arrays import Graph, feature_block, graph_thread
from debategraph.data.dataset import DebateDataset, as_dataset
from debategraph.data.features import Features
from debategraph.errors import DebateGraphError
from debategraph.evaluation.scores import Score
from debategraph.ingestion.reasons import GAPS, in_words
from debategraph.models.encoder import DebateEncoder
from debategraph.models.inference import BATCH_COMMENTS, thread_vectors
from debategraph.models.model import ModelSource, bundled_for, encoder_for
from debategraph.progress import console
from debategraph.report.page import Page
from debategraph.report.paragraphs import own_words
from debategraph.report.plots import EmbeddedThread, comment_map, loss_curves, participant_paths
from debategraph.report.thread_page import thread_page
from debategraph.report.verdicts import METHODS, verdict
from debategraph.stances import NO_STANCE
from debategraph.threads import posting_order
from debategraph.training.card import learned
from debategraph.training.loop import History

TRACED_THREADS = 6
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
    encoder = encoder_for(dataset, model) if model else None
    data = dataset[0] if thread is None else dataset.thread(thread)
    return thread_page(
        data,
        encoder if isinstance(encoder, DebateEncoder) else None,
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
            console.print(f"warning: the pages show no claims of the camps: {error}")
            self.can_compare = False
            return None


def write_report(
    folder: Path,
    dataset: DebateDataset,
    encoder: DebateEncoder,
    report: dict[str, Any],
    history: History,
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
            encoder if fits else None,
            warning,
            linked=True,
            camp_caution=camp_warning,
            beliefs=beliefs,
        )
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
        camp_caution=camp_warning,
        **_left_out(report, findings),
        report=report,
        learned=learned(history),
        curves=loss_curves(history),
        scores=scores,
        verdict=verdict,
        method_names=METHODS,
        blocks=encoder.settings.blocks,
        threads=mapped,
        points=comment_map(mapped),
        paths=[(thread, participant_paths(thread)) for thread in mapped[:TRACED_THREADS]],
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
    dataset: DebateDataset, encoder: DebateEncoder, findings: Findings
) -> Iterator[EmbeddedThread]:
    """Some threads of a readable size."""
    sizes = dataset.sizes
    chosen = sorted(range(len(sizes)), key=lambda i: abs(sizes[i] - READABLE_SIZE))[:MAPPED_THREADS]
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
