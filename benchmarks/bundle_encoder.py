"""Train the bundled encoder with the default recipe, on forum threads that no task tests on."""

from pathlib import Path
from tempfile import TemporaryDirectory

import debategraph as dg
from benchmarks.common import arguments
from benchmarks.data import named_graphs
from debategraph.storage import BUNDLED


def main() -> None:
    args = arguments(__doc__, output=BUNDLED / "encoder", work=Path("benchmark-work"), cache=None)
    forum, tuning, debates = (
        named_graphs(args.data, args.work, name)
        for name in ("forum-train", "forum-tuning", "agreement-train")
    )
    with TemporaryDirectory() as folder:
        dg.train(
            forum.joined(debates[::4]),
            held_out=tuning,
            output=folder,
            settings=dg.TrainSettings(epochs=7, batch_size=256, learning_rate=5e-3),
        )
        dg.DebateEncoder.from_pretrained(folder).save_pretrained(args.output, overwrite=True)


if __name__ == "__main__":
    main()
