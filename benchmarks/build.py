"""The whole build, with mining and scores, against the backbone alone on the same comments."""

from pathlib import Path
from tempfile import TemporaryDirectory

import debategraph as dg
from benchmarks.common import arguments, seconds, table
from debategraph.text.turns import chunks


def main() -> None:
    args, settings = arguments(__doc__, threads=24), dg.BuildSettings()
    with TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus")
        dg.ingest(
            args.data / "forum", output=corpus, settings=dg.ReadSettings(max_threads=args.threads)
        )
        threads = list(dg.read_threads(corpus))
        dg.GraphBuilder()(threads[0])  # loads the models
        alone = seconds(lambda: [len(chunk.read(settings.backbone)) for chunk in chunks(threads)])
        whole = seconds(lambda: dg.build(corpus, output=Path(folder, "graphs")))
        stored = sum(path.stat().st_size for path in Path(folder, "graphs").rglob("*.zip"))
    count = sum(len(thread.comments) for thread in threads)
    row = [
        count,
        f"{alone:.1f}",
        f"{whole:.1f}",
        f"{whole / alone:.2f}x",
        f"{stored / count / 1000:.0f}",
    ]
    table(["Comments", "Backbone alone, s", "Build, s", "Ratio", "kB a comment"], [row])


if __name__ == "__main__":
    main()
