"""Train the bundled encoder with the default recipe, on forum threads that no task tests on."""

from pathlib import Path
from tempfile import TemporaryDirectory

import debategraph as dg
from benchmarks.common import arguments
from benchmarks.data import named_graphs
from debategraph.storage import BUNDLED


def main() -> None:
    args = arguments(__doc__, output=BUNDLED / "encoder", work=Path("benchmark-work"))
    forum, tuning = (
        named_graphs(args.data, args.work, f"forum-{part}") for part in ("train", "tuning")
    )
    with TemporaryDirectory() as folder:
        settings = dg.TrainSettings(epochs=6, batch_size=256, learning_rate=5e-3, validation=0)
        dg.train(forum.joined(tuning), output=folder, settings=settings)
        dg.DebateEncoder.from_pretrained(folder).save_pretrained(args.output, overwrite=True)


if __name__ == "__main__":
    main()
