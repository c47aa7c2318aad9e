"""A whole default build beside the first release's, and the ways of running the reader's layers."""

import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import debategraph as dg
from benchmarks.common import arguments, command_cost, released, seconds, table
from debategraph.data.loading import ModelLoader
from debategraph.text.turns import turns_of


def builds(data: Path, threads: int) -> list[dg.Thread]:
    """Both are commands, timed from start to exit, with their models in the cache."""
    with TemporaryDirectory() as name:
        corpus, new, old = (Path(name, part) for part in ("corpus", "new", "old"))
        dg.ingest(data / "forum", output=corpus, settings=dg.ReadSettings(sample=threads))
        sample = list(dg.read_threads(corpus))
        for miner in ("bundled", "bundled-1"):
            ModelLoader().miner(miner)
        times = {
            new: command_cost([sys.executable, "-m", "debategraph", "build", corpus, "-o", new])[0],
            old: seconds(lambda: released(Path(name), "build", corpus, "-o", old)),
        }
        count = sum(len(thread.comments) for thread in sample)
        table(
            [f"{count:,} comments", "Seconds", "Comments a second", "Ratio", "kB a comment"],
            (
                [
                    *(
                        label,
                        f"{times[out]:.0f}",
                        f"{count / times[out]:.1f}",
                        f"{times[old] / times[out]:.1f}x",
                    ),
                    f"{sum(p.stat().st_size for p in out.rglob('*') if p.is_file()) / count / 1000:.1f}",
                ]
                for label, out in (("This release", new), ("The first release", old))
            ),
        )
    return sample


@torch.no_grad()
def paths(threads: list[dg.Thread], count: int) -> None:
    turns = [turn for thread in threads for turn in turns_of(thread) if turn.comment.text.strip()]
    pairs = [turn.texts for turn in random.Random(0).sample(turns, count)]
    source = ModelLoader().reader()
    backbone = source.reader.backbone

    def alone(windows: list) -> list[torch.Tensor]:
        return [backbone.encode([window])[0] for window in windows]

    def bf16(windows: list) -> list[torch.Tensor]:
        with torch.autocast("cpu", torch.bfloat16):
            layers = [backbone.model(**backbone.collate([window])) for window in windows]
        return [torch.cat([own[i][0] for i in backbone.layers], 1).float() for own in layers]

    exact = [reading.states for reading in backbone(pairs)]

    def row(name: str, encode: object, size: int) -> list[object]:
        found = []
        took = seconds(lambda: found.extend(backbone(pairs[:size], encode)))
        cosine = torch.cosine_similarity(
            torch.cat([r.states for r in found]), torch.cat(exact[:size])
        )
        tokens = sum(map(len, exact[:size]))
        return [name, f"{tokens / took:,.0f}", f"{cosine.mean():.4f}"]

    choices = [
        ("torch float32, batches by length (`--precision full`)", None, count),
        ("torch float32, one window a call", alone, count),
        ("torch bf16, one window a call", bf16, count // 16),
        ("ONNX Runtime int8, one window a call (the default)", source.encode, count),
    ]
    table(["Path", "Tokens a second", "Cosine to float32"], (row(*choice) for choice in choices))


def main() -> None:
    args = arguments(__doc__, threads=60, comments=192)
    paths(builds(args.data, args.threads), args.comments)


if __name__ == "__main__":
    main()
