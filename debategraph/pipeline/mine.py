"""Threads to annotated threads."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from debategraph.corpus.reading import as_corpus
from debategraph.corpus.store import corpus_threads
from debategraph.formats.exports import write_jsonl
from debategraph.formats.settings import ReadSettings
from debategraph.pipeline.build import in_shards, reading_report
from debategraph.progress import progress
from debategraph.reader.loading import load_miner
from debategraph.reader.miners import Miner, ready_for
from debategraph.reader.turns import chunks
from debategraph.storage import staged_file
from debategraph.threads import Thread


def mine(
    *inputs: Any,
    output: str | Path,
    miner: str = "bundled",
    threshold: float | None = None,
    reading: ReadSettings | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write the inputs' threads with their ADUs and relations as JSON Lines; return the report."""
    model = load_miner(miner, threshold)
    with (
        staged_file(output, overwrite) as stage,
        as_corpus(inputs, reading or ReadSettings()) as corpus,
    ):
        report = reading_report(corpus, miner) | {"adus": 0, "relations": 0}
        write_jsonl(lambda: _mined(corpus, model, report), stage)
    return report


def _mined(corpus: Path, miner: Miner, report: dict[str, Any]) -> Iterator[Thread]:
    with progress("Mining", report["threads"] + report["comments"]) as advance:
        for shard in in_shards(corpus_threads(corpus)):
            threads = ready_for(miner, shard)
            for chunk in chunks(threads):
                miner.annotate(chunk)
                advance(len(chunk.turns))
            report["adus"] += sum(len(c.adus) for thread in threads for c in thread.comments)
            report["relations"] += sum(len(thread.relations) for thread in threads)
            yield from threads
