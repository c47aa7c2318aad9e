"""Train the bundled encoder with the default recipe, on three communities' threads that no task tests on."""

from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory

import debategraph as dg
from benchmarks.common import arguments
from benchmarks.data import named_graphs
from debategraph.storage import BUNDLED

COMMUNITIES = (
    "forum-train",
    "labelled-board",
    "labelled-cmv",
)  # mined anew; their labels are unused


def main() -> None:
    args = arguments(__doc__, output=BUNDLED / "encoder", work=Path("benchmark-work"))
    parts = (named_graphs(args.data, args.work, name) for name in COMMUNITIES)
    with TemporaryDirectory() as folder:
        settings = dg.TrainSettings(epochs=3, batch_size=256, learning_rate=4e-3, validation=0)
        dg.train(reduce(dg.DebateDataset.joined, parts), output=folder, settings=settings)
        dg.DebateEncoder.from_pretrained(folder).save_pretrained(args.output, overwrite=True)


if __name__ == "__main__":
    main()
