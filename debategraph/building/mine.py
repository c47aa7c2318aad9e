"""Threads to annotated threads."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from debategraph.building.build import reading_report
from debategraph.building.loading import ModelLoader
from debategraph.building.shards import in_shards
from debategraph.ingestion.readers.annotated import write_jsonl
from debategraph.ingestion.reading import as_corpus
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_threads
from debategraph.mining.accurate import announce_duration
from debategraph.mining.miners import Miner, mine_groups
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
        report = reading_report(corpus, miner) | {"adus": 0, "relations": 0}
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
