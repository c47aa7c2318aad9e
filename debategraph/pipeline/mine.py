"""Threads to annotated threads."""

import json
from pathlib import Path
from typing import Any

from debategraph.io.annotated import annotated_record
from debategraph.io.corpus import corpus_threads
from debategraph.io.reading import as_corpus
from debategraph.mining.base import ready_for
from debategraph.mining.loading import load_miner
from debategraph.pipeline.build import in_shards, reading_report
from debategraph.progress import progress
from debategraph.settings import ReadSettings
from debategraph.storage import staged_file
from debategraph.text.turns import chunks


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
        stage.open("w", encoding="utf-8") as file,
    ):
        report = reading_report(corpus, miner) | {"adus": 0, "relations": 0}
        with progress("Mining", report["threads"] + report["comments"]) as advance:
            for shard in in_shards(corpus_threads(corpus)):
                threads = ready_for(model, shard)
                for chunk in chunks(threads):
                    model.annotate(chunk)
                    advance(len(chunk.turns))
                for thread in threads:
                    print(json.dumps(annotated_record(thread), ensure_ascii=False), file=file)
                    report["adus"] += sum(len(comment.adus) for comment in thread.comments)
                    report["relations"] += len(thread.relations)
    return report
