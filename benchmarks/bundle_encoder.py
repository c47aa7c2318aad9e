"""Train the bundled encoder with the default recipe, on three communities' threads that no task tests on.

Its participant encoder is then trained anew, on threads in which authors return. ``--only participants``
does that alone, and ``--only record`` writes the record of what it learns from.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import debategraph as dg
from benchmarks.common import arguments
from benchmarks.data import FORUM, debate_threads, forum_threads, graphs_of
from debategraph.data.sources import miner_record
from debategraph.models.provenance import certify, training_record
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import BUNDLED

# All are mined anew, so the labelled ones' labels are unused.
COMMUNITIES = ("forum-train", "labelled-board", "labelled-cmv")
DEBATES = ("debates", "forum-tuning")


def threads(data: Path, name: str) -> Iterable[dg.Thread]:
    kind, _, part = name.partition("-")
    if kind == "debates":
        return debate_threads(data)
    if kind == "forum":
        return forum_threads(data, FORUM[part])
    return dg.read_threads(data / f"model-labelled/{part}.jsonl")


def main() -> None:
    args = arguments(__doc__, output=BUNDLED / "encoder", work=Path("benchmark-work"), only="")
    if args.only == "record":  # the same as train makes of their graphs
        every = (thread for name in COMMUNITIES + DEBATES for thread in threads(args.data, name))
        (miner_record("bundled") | TrainingRecord.of_encoded(every)).write(args.output)
        return

    def trained(names: tuple[str, ...], epochs: int, **recipe: Any) -> dg.DebateEncoder:
        parts = [graphs_of(args.work / name, partial(threads, args.data, name)) for name in names]
        settings = dg.TrainSettings(epochs, batch_size=256, learning_rate=4e-3, validation=0)
        return dg.train(*parts, settings=settings, **recipe).encoder

    if args.only == "participants":
        encoder = dg.DebateEncoder.from_pretrained()
    else:
        encoder = trained(COMMUNITIES, epochs=3)
    record = training_record(encoder)
    encoder.participants = None  # train makes a new one
    certify(encoder, record)
    encoder = trained(DEBATES, epochs=4, init=encoder, losses=["exchanges"])
    encoder.save_pretrained(args.output, overwrite=True)


if __name__ == "__main__":
    main()
