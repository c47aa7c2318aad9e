"""The stage ``build``: from dumps, threads or stored graphs to a folder of graphs."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from debategraph import __version__
from debategraph.building.builder import GraphBuilder
from debategraph.building.plan import (
    WITHHELD,
    Origin,
    inherited_reading,
    inherited_settings,
    public_record,
    settings_for,
)
from debategraph.building.reuse import Rebuilder
from debategraph.building.settings import BuildSettings, RaySettings
from debategraph.building.shards import write_shards
from debategraph.building.stance_tables import StanceTable
from debategraph.data.coverage import is_filtered
from debategraph.data.sources import build_record, model_folder, saved_features
from debategraph.errors import DebateGraphError
from debategraph.ingestion.privacy.anonymising import is_anonymised
from debategraph.ingestion.reading import as_corpus
from debategraph.ingestion.report import without_locations
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_threads
from debategraph.mining.accurate import announce_duration
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import CORPUS, GRAPHS, REPORT
from debategraph.storage.outputs import staged_folder
from debategraph.storage.shards import read_summary
from debategraph.text.turns import check_lengths

MAX_THREAD_COMMENTS = 500_000  # a thread's graph is built in memory


def build(
    *inputs: Any,
    output: str | Path,
    settings: BuildSettings | None = None,
    reading: ReadSettings | None = None,
    ray: RaySettings | None = None,
    overwrite: bool = False,
    for_model: str | Path | None = None,
    stances: str | Path | None = None,
) -> dict[str, Any]:
    """Mine threads, give their nodes features, and store one graph for each.

    This is the only stage that turns text into features. An interrupted build goes on from the
    shards that it had finished.

    Args:
        inputs: anything that :func:`read_threads` takes, or stored graphs, or both. Stored graphs
            alone get new features, and keep their ADUs, relations and stances unless ``settings``
            names a miner. Other input is added to them, with the settings that they were built
            with in the place of the defaults, and only what is new or changed is read.
        output: the folder to write, which :class:`DebateDataset` reads.
        settings: the miner, the backbone and the info scores.
        reading: how to read the inputs, and which threads to keep.
        ray: a Ray cluster to build on.
        overwrite: replace earlier graphs in ``output``.
        for_model: a saved encoder. The graphs get the very features that it was trained on.
        stances: a table of replies' ids with stances or their probabilities, which take the place
            of the miner's. Stored graphs keep their features, and are not read again.

    Returns:
        The report of the reading, with the counts of what was made under ``built``. It counts
        the comments of stored graphs that were ``reused``, and the rows of the ``stances``.

    Example:
        >>> reading = dg.ReadSettings(sample=2)
        >>> report = dg.build("comments.zst", "submissions.zst", output="two", reading=reading)
        >>> report["built"]["graphs"]
        2
    """
    settings, reading = settings or BuildSettings(), reading or ReadSettings()
    table = StanceTable(stances) if stances else None
    asks_for_features = replace(settings, threshold=None) != BuildSettings() or for_model
    only_stances = bool(table) and not (asks_for_features or reading.anonymise)
    origin = Origin(inputs, settings.miner, only_stances, reading.anonymise)
    if origin.stored and (origin.dumps or table) and not for_model:
        settings = inherited_settings(settings, origin.stored)
    if origin.stored and origin.dumps:
        reading = inherited_reading(reading, origin.stored)
    builder = _builder(replace(settings, miner="gold") if origin.annotated else settings, for_model)
    if origin.stored and origin.keeps_features:
        builder.features, ray = origin.stored.features, None  # so that no model is loaded
    scores = builder.settings.scores
    columns = [name.removeprefix("column:") for name in scores if name.startswith("column:")]
    reading = replace(reading, keep=tuple(dict.fromkeys((*reading.keep, *columns))))
    with (
        staged_folder(output, GRAPHS, overwrite, inputs=inputs, resumable=True) as folder,
        _scratch(folder) as scratch,
    ):
        manifest = origin.continued_manifest(_manifest(builder))
        record = TrainingRecord()
        if not origin.keeps_features:
            record = build_record(builder.settings.miner, builder.features)
        with as_corpus(origin.sources(builder.settings.miner), reading, scratch) as corpus:
            report = reading_report(corpus, "auto" if origin.annotated else settings.miner)
            _check(corpus, report, reading.keep)
            report = origin.continued_report(report, builder.settings.miner)
            threads = origin.with_table_stances(corpus_threads(corpus))
            if table:
                table.check(corpus_threads(corpus), is_filtered(report))
                threads = (table.applied(thread, keep=bool(origin.tables)) for thread in threads)
                manifest["stances"] = [*origin.tables, table.source]
                report["stances"] = table.source | table.counts
                record |= table.record
            record = origin.record(record, builder.settings.miner)
            if is_anonymised(report):
                record = public_record(record, map(record.of_thread, corpus_threads(corpus)))
            if reading.anonymise:
                for source in (*manifest.get("stances", ()), report.get("stances", {})):
                    source["fingerprint"] = WITHHELD
            earlier = origin.reusable(manifest, builder.settings.miner)
            if ray is None:
                announce_duration(builder.miner, corpus_threads(corpus), at_most=bool(earlier))
            rebuilder = Rebuilder(builder, earlier, table_stances="stances" in manifest)
            size = report["threads"] + report["comments"]
            shards = write_shards(threads, size, rebuilder, folder, scratch, ray)
        summaries = [read_summary(folder / shard["file"]) for shard in shards]
        built = Counter[str]()
        for summary in summaries:
            built.update(summary["counts"])
        if origin.stored:
            report["reused"] = sum(summary["reused"] for summary in summaries)
        record.write(folder)
        GRAPHS.write(folder, manifest | {"built": built, "shards": shards})
        REPORT.write(folder, report | {"built": built})
    return report | {"built": dict(built)}


def reading_report(corpus: Path, miner: str) -> dict[str, Any]:
    """The corpus's account of its rows, once it is known to hold what the miner needs."""
    report = without_locations(CORPUS.read(corpus))
    if miner == "gold" and not report["annotated"]:
        raise DebateGraphError(f'{_files(report)}: has no annotations, which `miner="gold"` needs')
    return {key: report[key] for key in report if key not in ("format", "version", "parts")}


def _builder(settings: BuildSettings, for_model: str | Path | None) -> GraphBuilder:
    if for_model is None:
        return GraphBuilder(settings)
    features = saved_features(model_folder(for_model))
    if features is None:
        raise DebateGraphError(f"{for_model}: was not made by train, and names no features")
    builder = GraphBuilder(settings_for(features, settings))
    if differences := features.differences(builder.features):
        raise DebateGraphError(
            f"{for_model}: its features cannot be made here: {'; '.join(differences)}"
        )
    return builder


def _manifest(builder: GraphBuilder) -> dict[str, Any]:
    """What makes the graphs."""
    made = msgspec.to_builtins({"features": builder.features, "settings": builder.settings})
    return made | {"miner": getattr(builder.miner, "fingerprint", None), "release": __version__}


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
