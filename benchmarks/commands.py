"""Every command, and the function behind it, on a small and a large sample of 4forums.

A command is timed from start to exit. Its function is timed after a first call on the small sample, so
the difference between the two is the start-up. `demo` and `benchmark` bring their own input.
`--only` names commands.
"""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import debategraph as dg
from benchmarks.common import arguments, command_cost, seconds, table
from benchmarks.data import write_rows
from debategraph.training.settings import MINER_TRAINING, TEXT_TRAINING

CLAIM = "Guns should be banned"
Call = Callable[..., Any]
FEW = 6
PROGRAM = [sys.executable, "-m", "debategraph"]
SMALL = dg.ReadSettings(sample=12, min_comments=5, max_comments=12)


def stages() -> dict[str, tuple[str | None, Call]]:
    """By command line, the suffix of its output, if it has one, and the same call in Python."""
    labels: dict[str, Any] = {"labels": "labels.csv"}
    return {
        "ingest dump": ("", partial(dg.ingest, "dump")),
        "mine corpus": (".jsonl", partial(dg.mine, "corpus")),
        "build corpus": ("", partial(dg.build, "corpus")),
        "run corpus": ("", partial(dg.run, "corpus", say=lambda _: None)),
        "tables graphs": ("", partial(dg.tables, "graphs")),
        "export graphs": (".graphml", partial(dg.export, "graphs")),
        "export graphs --share": ("", partial(dg.export, "graphs", share=True)),
        "audit graphs": (".csv", partial(dg.draw_audit, "graphs")),
        "claims graphs": ("", partial(dg.claims, "graphs")),
        f"search graphs '{CLAIM}'": (None, partial(dg.search, "graphs", text=CLAIM)),
        f"positions graphs '{CLAIM}'": ("", partial(dg.positions, "graphs", proposition=CLAIM)),
        "show graphs": (".html", lambda output: dg.show("graphs").save(output)),
        "embed graphs": (".parquet", partial(dg.embed, "graphs")),
        "embed graphs --level participant --block stance": (
            ".parquet",
            partial(dg.embed, "graphs", level="participant", block="stance"),
        ),
        "neighbours vectors.parquet --id ID": (
            None,
            lambda: dg.nearest("vectors.parquet", first_id()),
        ),
        "train graphs": ("", partial(dg.train, "graphs")),
        "train graphs --labels labels.csv": ("", partial(dg.train, "graphs", **labels)),
        "predict graphs --model head": (".csv", partial(dg.predict, "graphs", model="head")),
        "evaluate graphs": (".json", partial(dg.evaluate, "graphs")),
        "evaluate graphs --labels labels.csv": (".json", partial(dg.evaluate, "graphs", **labels)),
        "compare graphs --labels labels.csv --seeds 1": (
            ".csv",
            partial(dg.compare, "graphs", seeds=1, **labels),
        ),
        "evaluate-miner mined.jsonl": (None, partial(dg.evaluate_miner, "mined.jsonl")),
        "train-miner mined.jsonl --epochs 1": (
            "",
            partial(dg.train_miner, "mined.jsonl", training=replace(MINER_TRAINING, epochs=1)),
        ),
        "train-text texts.csv --epochs 1": (
            "",
            partial(dg.train_text, "texts.csv", settings=replace(TEXT_TRAINING, epochs=1)),
        ),
    }


def first_id() -> str:
    return dg.DebateDataset("graphs")[0]["comment"].id[1]


def prepare(folder: Path, dump: Path, source: Path, sample: dg.ReadSettings) -> str:
    """Write what the commands read, and describe it. Language models train on its first threads."""
    folder.mkdir()
    with chdir(folder):
        Path("dump").symlink_to(dump)
        dg.ingest(source, output="corpus", settings=sample)
        dg.build("corpus", output="graphs")
        dg.embed("graphs", output="vectors.parquet")
        threads = list(dg.read_threads("corpus"))
        rows = [
            {"id": c.id, "text": c.text[:200], "label": str("?" in c.text)}
            for t in threads
            for c in t.comments
        ]
        few = sum(len(thread.comments) for thread in threads[:FEW])
        write_rows(Path("labels.csv"), rows)
        write_rows(Path("texts.csv"), rows[:few])
        dg.mine(threads[:FEW], output="mined.jsonl")
        dg.train("graphs", output="head", labels="labels.csv", settings=dg.TrainSettings(epochs=1))
    return f"{len(rows):,} posts in {len(threads)} threads; {few} in the first {FEW}"


def timings(folders: list[Path], only: list[str]) -> Iterator[list[str]]:
    numbers = count()

    def output(suffix: str | None) -> dict[str, str]:
        return {} if suffix is None else {"output": f"output-{next(numbers)}{suffix}"}

    for line, (suffix, call) in stages().items():
        if only and line.split()[0] not in only:
            continue
        with chdir(folders[0]):
            call(**output(suffix))
        row = [f"`{line}`"]
        for folder in folders:
            with chdir(folder):
                words = shlex.split(line.replace("ID", first_id()))
                words += [f"--output={name}" for name in output(suffix).values()]
                command, peak = command_cost([*PROGRAM, *words])
                row += [f"{command:.1f}", f"{seconds(partial(call, **output(suffix))):.2f}"]
        yield [*row, f"{peak:,.0f}"]


def own_input_timings(folder: Path, mirror: Path, only: list[str]) -> Iterator[list[str]]:
    """Each command runs twice. The second time, a benchmark finds its graphs built."""
    places = [f"--root={folder / 'benchmarks'}", f"--mirror={mirror}"]
    for line, options in {
        "demo": [f"--output={folder / 'demo'}", "--overwrite"],
        "benchmark debagreement": places,
        "benchmark mt-csd": places,
    }.items():
        if not only or line.split()[0] in only:
            command = [*PROGRAM, *line.split(), *options]
            (first, peak), (second, _) = command_cost(command), command_cost(command)
            yield [f"`{line}`", f"{first:.1f}", f"{second:.1f}", f"{peak:,.0f}"]


def main() -> None:
    args = arguments(__doc__, threads=120, only="")
    data, only = args.data.resolve(), args.only.split()
    source = data / "unlabelled"
    with TemporaryDirectory() as name:
        small, large = Path(name, "small"), Path(name, "large")
        print("Small:", prepare(small, data / "dumps/reddit-api", source, SMALL))
        print("Large:", prepare(large, source, source, dg.ReadSettings(sample=args.threads)))
        header = ["Command", "Small, CLI", "Python", "Large, CLI", "Python", "Peak MB"]
        table(header, timings([small, large], only))
        header = ["Command", "First run", "Second run", "Peak MB"]
        table(header, own_input_timings(Path(name), data / "sources", only))


if __name__ == "__main__":
    main()
