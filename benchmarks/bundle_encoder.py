"""Train the bundled encoder with the default recipe, on three communities' threads that no task tests on.

``--only record`` writes the record of what it learns from, and trains nothing.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import debategraph as dg
from benchmarks.common import arguments
from benchmarks.data import FORUM, forum_threads, graphs_of
from debategraph.data.records import miner_record
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import BUNDLED

# Named as in benchmarks.data. All are mined anew, so the labelled ones' labels are unused.
COMMUNITIES = ("forum-train", "labelled-board", "labelled-cmv")


def threads(data: Path, name: str) -> Iterable[dg.Thread]:
    kind, _, part = name.partition("-")
    if kind == "forum":
        return forum_threads(data, FORUM[part])
    return dg.read_threads(data / f"model-labelled/{part}.jsonl")


def main() -> None:
    args = arguments(__doc__, output=BUNDLED / "encoder", work=Path("benchmark-work"), only="")
    if args.only == "record":  # the same as train makes of their graphs
        every = (thread for name in COMMUNITIES for thread in threads(args.data, name))
        (miner_record("bundled") | TrainingRecord.of_encoded(every)).write(args.output)
        return
    parts = [graphs_of(args.work / name, partial(threads, args.data, name)) for name in COMMUNITIES]
    with TemporaryDirectory() as folder:
        settings = dg.TrainSettings(epochs=3, batch_size=256, learning_rate=4e-3, validation=0)
        dg.train(*parts, output=folder, settings=settings)
        dg.DebateEncoder.from_pretrained(folder).save_pretrained(args.output, overwrite=True)


if __name__ == "__main__":
    main()
