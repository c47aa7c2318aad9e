"""A whole default build, and the start of two other commands, beside those of an earlier commit.

The earlier code is unpacked from this repository's history, and runs in the same environment.
Commands are timed from start to exit, in turns, with their models in the cache. The layers run on
threads of their own, so the work outside them is the CPU time of the main thread in a second build.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch

import debategraph as dg
from benchmarks.common import arguments, seconds, table
from debategraph.building.loading import ModelLoader
from debategraph.text.backbone import Backbone
from debategraph.text.fast.longformer import OnnxGraph
from debategraph.text.turns import turns_of

REPOSITORY = Path(__file__).parents[1]
OUTSIDE = """
import sys, time
import debategraph as dg
for corpus, output in (sys.argv[1:3], sys.argv[3:]):
    started = time.thread_time()
    dg.build(corpus, output=output)
print(time.thread_time() - started)
"""


def unpack(commit: str, folder: Path) -> Path:
    """Write the package as it was at ``commit`` into a new ``folder``."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "-C", REPOSITORY, "archive", commit, "debategraph"])
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def command(code: Path, *words: object) -> None:
    """Run a command of the package that lies in the folder ``code``."""
    line = [sys.executable, "-m", "debategraph", *map(str, words)]
    subprocess.run(line, cwd=code, check=True, capture_output=True)


def command_seconds(code: Path, corpus: Path, tiny: Path, folder: Path) -> dict[str, float]:
    """The tiny build comes first and is not timed, so that Python has compiled what it imports."""
    command(code, "build", tiny, "-o", folder / "first")
    commands = {
        "`build`": ["build", corpus, "-o", folder / "graphs"],
        "`build`, two threads": ["build", tiny, "-o", folder / "tiny"],
        "`tables`, two threads": ["tables", folder / "tiny", "-o", folder / "tables"],
        "`audit`, two threads": ["audit", folder / "tiny", "-o", folder / "audit.csv"],
    }
    times = {name: seconds(partial(command, code, *words)) for name, words in commands.items()}
    line = [sys.executable, "-c", OUTSIDE, tiny, folder / "warm", corpus, folder / "again"]
    alone = os.environ | {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    outside = subprocess.check_output(line, cwd=code, env=alone).split()[-1]
    return times | {"`build`, outside the layers": float(outside)}


def multiply_rate(backbone: Backbone) -> float:
    """Tokens a second on all cores, if the layers' 8-bit matrix products were all that there was to do."""
    layer, cores, repeats = backbone.model.model.encoder.layer[0], torch.get_num_threads(), 100
    attention = layer.attention.self
    per_token = 0.0
    for linears in (
        (attention.query, attention.key, attention.value),
        (layer.attention.output.dense,),
        (layer.intermediate.dense,),
        (layer.output.dense,),
    ):
        graph, times = OnnxGraph(), []
        product = graph.dense("x", *linears)
        run = partial(graph.session({"x": "float32"}, product).run, None)
        with ThreadPoolExecutor(cores) as workers:
            for rows in (64, 128, 256, 512):
                inputs = [{"x": torch.randn(rows, linears[0].in_features).numpy()}] * repeats
                took = seconds(lambda: list(workers.map(run, inputs)), 3)  # noqa: B023
                times.append(took / repeats / rows)
        per_token += min(times)
    return 1 / (per_token * backbone.config.num_hidden_layers)


def main() -> None:
    args = arguments(__doc__, threads=70, against="1d30a21", repeats=3)
    with TemporaryDirectory() as name:
        corpus, tiny = Path(name, "corpus"), Path(name, "tiny")
        dg.ingest(args.data / "forum", output=corpus, settings=dg.ReadSettings(sample=args.threads))
        dg.ingest(corpus, output=tiny, settings=dg.ReadSettings(sample=2, max_comments=10))
        turns = [turn for thread in dg.read_threads(corpus) for turn in turns_of(thread)]
        runs = {REPOSITORY: [], unpack(args.against, Path(name, "earlier")): []}
        for _ in range(args.repeats):
            for code, timings in runs.items():
                with TemporaryDirectory() as folder:
                    timings.append(command_seconds(code, corpus, tiny, Path(folder)))
    now, earlier = ({k: median(run[k] for run in own) for k in own[0]} for own in runs.values())
    rows = ([name, now[name], earlier[name], earlier[name] / now[name]] for name in now)
    table(["Command", "Seconds", f"At `{args.against}`", "Ratio"], rows)

    miner = ModelLoader().frozen_miner()
    backbone = miner.model.backbone
    texts = backbone.windower.tokenize([turn.comment.text for turn in turns])
    tokens = sum(len(w.ids) for text in texts for w in backbone.windower.windows(text.ids, []))
    limit, build = tokens / multiply_rate(backbone), now["`build`"]
    print(
        f"\n{len(turns):,} comments of {tokens:,} tokens: {len(turns) / build:.0f} comments a second."
    )
    print(
        f"Their 8-bit matrix products alone take {limit:.1f} s, {limit / build:.0%} of the build."
    )


if __name__ == "__main__":
    main()
