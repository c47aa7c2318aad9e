"""Threads to annotated threads."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from debategraph.analysis.exports import write_jsonl
from debategraph.data.loading import Models
from debategraph.ingestion.reading import as_corpus
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_threads
from debategraph.mining.miners import Miner, mined
from debategraph.pipeline.build import in_shards, reading_report
from debategraph.progress import progress
from debategraph.storage.outputs import staged_file
from debategraph.text.settings import Precision
from debategraph.threads import Thread


def mine(
    *inputs: Any,
    output: str | Path,
    miner: str = "bundled",
    threshold: float | None = None,
    reading: ReadSettings | None = None,
    overwrite: bool = False,
    precision: Precision = "fast",
) -> dict[str, Any]:
    """Write the inputs' threads with their ADUs, relations and stances as JSON Lines; return the report."""
    model = Models(precision).miner(miner, threshold)
    with (
        staged_file(output, overwrite, (".jsonl", ".ndjson", ".json"), inputs) as stage,
        as_corpus(inputs, reading or ReadSettings()) as corpus,
    ):
        report = reading_report(corpus, miner) | {"adus": 0, "relations": 0}
        write_jsonl(lambda: _mined(corpus, model, report), stage)
    return report


def _mined(corpus: Path, miner: Miner, report: dict[str, Any]) -> Iterator[Thread]:
    with progress("Mining", report["threads"] + report["comments"]) as advance:
        for shard in in_shards(corpus_threads(corpus)):
            threads = mined(miner, shard)
            advance(sum(len(thread.comments) for thread in threads))
            report["adus"] += sum(len(c.adus) for thread in threads for c in thread.comments)
            report["relations"] += sum(len(thread.relations) for thread in threads)
            yield from threads
