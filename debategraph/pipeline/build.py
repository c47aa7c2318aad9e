"""The stage ``build``: from dumps, threads or stored graphs to a folder of graphs."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from debategraph.data.arrays import graph_thread
from debategraph.data.builder import GraphBuilder
from debategraph.data.dataset import DebateDataset
from debategraph.data.features import Features
from debategraph.data.loading import HEADS, STORED_SCORES
from debategraph.data.records import build_record
from debategraph.data.settings import BuildSettings
from debategraph.data.store import GraphStore, open_graphs
from debategraph.errors import DebateGraphError
from debategraph.ingestion.reading import as_corpus
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.short_paths import without_locations
from debategraph.ingestion.store import corpus_threads
from debategraph.models.folders import ModelConfig, model_folder
from debategraph.pipeline.settings import RaySettings
from debategraph.pipeline.shards import write_shards
from debategraph.storage.formats import CORPUS, GRAPHS, REPORT
from debategraph.storage.outputs import staged_folder
from debategraph.storage.shards import read_summary
from debategraph.text.settings import BackboneSettings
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
) -> dict[str, Any]:
    """Mine threads, give their nodes features, and store one graph for each.

    This is the only stage that turns text into features. An interrupted build goes on from the
    shards that it had finished.

    Args:
        inputs: anything that :func:`read_threads` takes, or stored graphs. Those get new features,
            and keep their ADUs, relations and stances unless ``settings`` names a miner.
        output: the folder to write, which :class:`DebateDataset` reads.
        settings: the miner, the backbone and the info scores.
        reading: how to read the inputs, and which threads to keep.
        ray: a Ray cluster to build on.
        overwrite: replace earlier graphs in ``output``.
        for_model: a saved encoder. The graphs get the very features that it was trained on.

    Returns:
        The report of the reading, with the counts of what was made under ``built``.

    Example:
        >>> reading = dg.ReadSettings(sample=2)
        >>> report = dg.build("comments.zst", "submissions.zst", output="two", reading=reading)
        >>> report["built"]["graphs"]
        2
    """
    settings, reading = settings or BuildSettings(), reading or ReadSettings()
    stored = _stored_graphs(inputs)
    annotated_by = stored if settings.miner == "auto" else None
    builder = _builder(replace(settings, miner="gold") if annotated_by else settings, for_model)
    scores = builder.settings.scores
    columns = [name.removeprefix("column:") for name in scores if name.startswith("column:")]
    reading = replace(reading, keep=(*reading.keep, *columns))
    threads = [map(graph_thread, stored)] if stored else inputs
    with (
        staged_folder(output, GRAPHS, overwrite, inputs=inputs, resumable=True) as folder,
        _scratch(folder) as scratch,
    ):
        manifest = _manifest(builder, annotated_by)
        record = build_record(builder.settings.miner, builder.features)
        with as_corpus(threads, reading, scratch) as corpus:
            report = reading_report(corpus, settings.miner)
            _check(corpus, report, reading.keep)
            shards = write_shards(corpus, report, builder, folder, scratch, ray)
        if stored:
            report = _continued(report, stored)
        if annotated_by:
            record |= annotated_by.miner_record()
        built = Counter[str]()
        for shard in shards:
            built.update(read_summary(folder / shard["file"])["counts"])
        record.write(folder)
        GRAPHS.write(folder, manifest | {"built": built, "shards": shards})
        REPORT.write(folder, report | {"built": built})
    return report | {"built": dict(built)}


def reading_report(corpus: Path, miner: str) -> dict[str, Any]:
    """The corpus's account of its rows, once it is known to hold what the miner needs."""
    report = without_locations(CORPUS.read(corpus))
    if miner == "gold" and not report["annotated"]:
        raise DebateGraphError(f"{_files(report)}: has no annotations, which --miner gold needs")
    return {key: report[key] for key in report if key not in ("format", "version", "parts")}


def _stored_graphs(inputs: Sequence[Any]) -> GraphStore | None:
    are_graphs = [
        isinstance(item, DebateDataset)
        or (isinstance(item, str | Path) and GRAPHS.describes(Path(item)))
        for item in inputs
    ]
    if not any(are_graphs):
        return None
    if not all(are_graphs):
        raise DebateGraphError(
            f"{inputs[are_graphs.index(True)]}: stored graphs cannot be built together with other inputs"
        )
    return open_graphs(*inputs)


def _builder(settings: BuildSettings, for_model: str | Path | None) -> GraphBuilder:
    if for_model is None:
        return GraphBuilder(settings)
    features = ModelConfig.read(model_folder(for_model)).features
    builder = GraphBuilder(_settings_for(features, settings))
    if differences := features.differences(builder.features):
        raise DebateGraphError(
            f"{for_model}: its features cannot be made here: {'; '.join(differences)}"
        )
    return builder


def _settings_for(features: Features, settings: BuildSettings) -> BuildSettings:
    """The settings that give these features. A backbone or scores that the user names take their place."""
    scores = tuple(dict.fromkeys(map(_scorer_name, features.info))) or ("none",)
    score_miner = features.score_miner
    if score_miner is None and set(scores) & set(HEADS):
        score_miner = STORED_SCORES
    backbone = features.backbone
    if settings.backbone.name != BackboneSettings.name:  # it has moved
        score_miner = None if score_miner == backbone.name else score_miner
        backbone = replace(backbone, name=settings.backbone.name)
    return replace(
        settings,
        backbone=backbone,
        scores=scores if settings.scores == BuildSettings.scores else settings.scores,
        span_encoder="lstm-minus" if features.tokens else settings.span_encoder,
        score_miner=score_miner,
        revisions=features.revisions,
        proposition=settings.proposition or (features.proposition and features.proposition.text),
    )


def _scorer_name(column: str) -> str:
    """The ``--scores`` that gives a column such as ``emotion.joy.max`` or ``column.votes.missing``."""
    if column.startswith("column."):
        return "column:" + column.removeprefix("column.").removesuffix(".missing")
    return column.rsplit(".", 2)[0]


def _manifest(builder: GraphBuilder, annotated_by: GraphStore | None) -> dict[str, Any]:
    """What made the graphs. Annotations that were kept are still those of the miner that made them."""
    manifest: dict[str, Any] = msgspec.to_builtins(
        {"features": builder.features, "settings": builder.settings}
    )
    manifest["miner"] = getattr(builder.miner, "fingerprint", None)
    earlier = annotated_by.manifests if annotated_by else []
    if len({(old["settings"]["miner"], old["miner"]) for old in earlier}) == 1:
        thresholds = [old["settings"]["threshold"] for old in [manifest, *earlier]]
        manifest["settings"]["threshold"] = max(filter(None, thresholds), default=None)
        manifest["settings"]["miner"] = earlier[0]["settings"]["miner"]
        manifest["miner"] = earlier[0]["miner"]
    return manifest


def _continued(report: dict[str, Any], stored: GraphStore) -> dict[str, Any]:
    """The report of reading stored graphs, which goes on from how their own input was read."""
    earlier = [without_locations(old) for old in stored.reports]
    if (
        len(earlier) == 1
        and earlier[0]["threads"] == report["threads"]
        and not any(report["selection"])
    ):
        return {key: value for key, value in earlier[0].items() if key not in ("format", "version")}
    selections = [selection for old in earlier for selection in old.get("selection", [])]
    return report | {"selection": selections + report["selection"]}


def _check(corpus: Path, report: dict[str, Any], columns: Iterable[str]) -> None:
    """Refuse now what would otherwise stop the build hours later."""
    if report["largest_thread"] > MAX_THREAD_COMMENTS:
        raise DebateGraphError(
            f"{_files(report)}: a thread has {report['largest_thread']:,} comments, over the limit of "
            f"{MAX_THREAD_COMMENTS:,}; --max-comments leaves it out"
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
            f"(a corpus needs ingest --keep {absent[0]})"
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
