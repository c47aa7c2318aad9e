"""The stages ``build`` and ``mine``: from dumps or threads to graphs, or to annotated threads."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from debategraph.building.loading import ModelLoader
from debategraph.building.plan import WITHHELD, Plan, public_record
from debategraph.building.reuse import Rebuilder
from debategraph.building.settings import BuildSettings, RaySettings
from debategraph.building.shards import in_shards, write_shards
from debategraph.building.stance_tables import StanceTable
from debategraph.building.text_encoder import TextEncoder
from debategraph.data.coverage import is_filtered
from debategraph.errors import DebateGraphError
from debategraph.ingestion.privacy.anonymising import is_anonymised
from debategraph.ingestion.readers.annotated import write_jsonl
from debategraph.ingestion.reading import as_corpus
from debategraph.ingestion.report import without_locations
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_threads
from debategraph.mining.accurate import announce_duration
from debategraph.mining.miners import Miner, mine_groups
from debategraph.progress import progress
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import CORPUS, GRAPHS, REPORT
from debategraph.storage.outputs import staged_file, staged_folder
from debategraph.storage.shards import read_summary
from debategraph.text.settings import Precision
from debategraph.text.turns import check_lengths
from debategraph.threads import Thread

MAX_THREAD_COMMENTS = 500_000  # a thread's graph is built in memory


def build(
    *inputs: Any,
    output: str | Path,
    settings: BuildSettings | Mapping[str, Any] | None = None,
    reading: ReadSettings | Mapping[str, Any] | None = None,
    ray: RaySettings | None = None,
    overwrite: bool = False,
    for_model: str | Path | None = None,
    stances: str | Path | None = None,
    text_encoder: TextEncoder | None = None,
) -> dict[str, Any]:
    """Mine threads, give their nodes features, and store one graph for each.

    An interrupted build goes on from the shards that it had finished.

    Args:
        inputs: anything that :func:`read_threads` takes, or stored graphs, or both. Stored graphs
            alone get new features, and keep their ADUs, relations and stances unless ``settings``
            names a miner. Other input is added to them, with the settings that they were built
            with in the place of the defaults, and only what is new or changed is read.
        output: the folder to write, which :class:`DebateDataset` reads.
        settings: the miner, the backbone and the info scores. In a dict of its fields, such as
            ``{"precision": "fast"}``, even a default takes the place of the stored graphs' value.
        reading: how to read the inputs, and which threads to keep. A dict will do here too.
        ray: a Ray cluster to build on.
        overwrite: replace earlier graphs in ``output``.
        for_model: a saved encoder. The graphs get the very features that it was trained on.
        stances: a table of replies' ids with stances or their probabilities, which take the place
            of the miner's. Stored graphs keep their features, and are not read again.
        text_encoder: a function from a list of texts to a matrix with a row for each, such as a
            sentence-transformer's ``encode``. Its vectors of comments and ADUs take the place of the
            backbone's. It also gets four fixed sentences, by whose vectors it is recognised later.

    Returns:
        The report of the reading, with the counts of what was made under ``built``. It counts
        the comments of stored graphs that were ``reused``, and the rows of the ``stances``.

    Example:
        >>> reading = dg.ReadSettings(sample=2)
        >>> report = dg.build("comments.zst", "submissions.zst", output="two", reading=reading)
        >>> report["built"]["graphs"]
        2
    """
    if ray and text_encoder:
        raise DebateGraphError("a text_encoder runs in this process, and not on Ray; leave out ray")
    table = StanceTable(stances) if stances else None
    plan = Plan(inputs, settings, reading, for_model, bool(table), text_encoder)
    ray = None if plan.keeps_features else ray
    with (
        staged_folder(output, GRAPHS, overwrite, inputs=inputs, resumable=True) as folder,
        _scratch(folder) as scratch,
    ):
        manifest = plan.manifest()
        with as_corpus(plan.sources(), plan.reading, scratch) as corpus:
            report = _reading_report(corpus, "auto" if plan.keeps_annotations else plan.miner)
            _check(corpus, report, plan.reading.keep)
            report = plan.continued_report(report)
            threads = plan.with_table_stances(corpus_threads(corpus))
            if table:
                table.check(corpus_threads(corpus), is_filtered(report))
                threads = (table.applied(thread, keep=bool(plan.tables)) for thread in threads)
                manifest["stances"] = [*plan.tables, table.source]
                report["stances"] = table.source | table.counts
            record = plan.record(table.record if table else TrainingRecord())
            if is_anonymised(report):
                record = public_record(record, map(record.of_thread, corpus_threads(corpus)))
            if plan.reading.anonymise:
                for source in (*manifest.get("stances", ()), report.get("stances", {})):
                    source["fingerprint"] = WITHHELD
            earlier = plan.reusable(manifest)
            if ray is None:
                announce_duration(plan.builder.miner, corpus_threads(corpus), at_most=bool(earlier))
            rebuilder = Rebuilder(plan.builder, earlier, table_stances="stances" in manifest)
            size = report["threads"] + report["comments"]
            shards = write_shards(threads, size, rebuilder, folder, scratch, ray)
        summaries = [read_summary(folder / shard["file"]) for shard in shards]
        built = Counter[str]()
        for summary in summaries:
            built.update(summary["counts"])
        if plan.stored:
            report["reused"] = sum(summary["reused"] for summary in summaries)
        record.write(folder)
        GRAPHS.write(folder, manifest | {"built": built, "shards": shards})
        REPORT.write(folder, report | {"built": built})
    return report | {"built": dict(built)}


def _reading_report(corpus: Path, miner: str) -> dict[str, Any]:
    """The corpus's account of its rows, once it is known to hold what the miner needs."""
    report = without_locations(CORPUS.read(corpus))
    if miner == "gold" and not report["annotated"]:
        raise DebateGraphError(f'{_files(report)}: has no annotations, which `miner="gold"` needs')
    return {key: report[key] for key in report if key not in ("format", "version", "parts")}


def _check(corpus: Path, report: dict[str, Any], columns: Iterable[str]) -> None:
    """Refuse now what would otherwise stop the build hours later."""
    if report["largest_thread"] > MAX_THREAD_COMMENTS:
        raise DebateGraphError(
            f"{_files(report)}: a thread has {report['largest_thread']:,} comments, over the limit of "
            f"{MAX_THREAD_COMMENTS:,}; `max_comments` leaves it out"
        )
    absent = list(columns)
    for thread in corpus_threads(corpus):
        absent = [name for name in absent if all(c.column(name) is None for c in thread.comments)]
        try:
            check_lengths(thread)
        except DebateGraphError as error:
            raise DebateGraphError(f"{_files(report)}: {error}") from error
    if absent:
        raise DebateGraphError(
            f"{_files(report)}: no row has the column {absent[0]!r} "
            f"(a corpus needs it in `keep` when it is ingested)"
        )


def _files(report: dict[str, Any]) -> str:
    return ", ".join(file["path"] for file in report["files"][:3])


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Beside the output, where there is room and where workers reach; a killed build's is cleared."""
    scratch = folder / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch)


def mine(
    *inputs: Any,
    output: str | Path,
    miner: str = "bundled",
    threshold: float | None = None,
    reading: ReadSettings | None = None,
    overwrite: bool = False,
    precision: Precision = "fast",
) -> dict[str, Any]:
    """Find the ADUs, relations and stances of threads, and write them as annotated threads.

    Args:
        inputs: anything that :func:`read_threads` takes.
        output: the JSON Lines file to write.
        miner: ``bundled``, ``accurate``, ``cascade``, ``rules``, ``gold`` or a folder.
        threshold: the least confidence of a relation; None takes the miner's own.
        reading: how to read the inputs, and which threads to keep.
        overwrite: replace ``output`` if it exists.
        precision: ``fast`` or ``full``, as in :class:`BuildSettings`.

    Returns:
        The report of the reading, with the numbers of ``adus`` and ``relations``.

    Example:
        >>> dg.mine("comments.zst", "submissions.zst", output="mined.jsonl", miner="rules")["threads"]
        6
    """
    model = ModelLoader(precision).miner(miner, threshold)
    with (
        staged_file(output, overwrite, (".jsonl", ".ndjson", ".json"), inputs) as stage,
        as_corpus(inputs, reading or ReadSettings()) as corpus,
    ):
        report = _reading_report(corpus, miner) | {"adus": 0, "relations": 0}
        announce_duration(model, corpus_threads(corpus))
        write_jsonl(lambda: _mined(corpus, model, report), stage)
    return report


def _mined(corpus: Path, miner: Miner, report: dict[str, Any]) -> Iterator[Thread]:
    with progress("Mining", report["threads"] + report["comments"]) as advance:
        for _, threads in mine_groups(miner, in_shards(corpus_threads(corpus))):
            advance(sum(len(thread.comments) for thread in threads))
            report["adus"] += sum(len(c.adus) for thread in threads for c in thread.comments)
            report["relations"] += sum(len(thread.relations) for thread in threads)
            yield from threads
