"""An epoch's time and memory at ten times the threads, and at ten times one author's comments."""

import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import debategraph as dg
from benchmarks.analysis import copied
from benchmarks.common import arguments, command_cost, table
from benchmarks.data import FORUM, forum_threads, named_graphs
from benchmarks.robustness import COMMAND, TINY

THREADS, COMMENTS, OTHERS = 20, 800, 50


def dominated_thread(texts: list[str], size: int) -> dg.Thread:
    """One author writes every second comment. Each comment answers a random earlier one."""
    rng = random.Random(0)
    comments = [dg.Comment("c0", author="host", text=texts[0])]
    for i in range(1, size):
        parent, author = rng.choice(comments), f"guest{rng.randrange(OTHERS)}" if i % 2 else "host"
        text = " ".join(rng.sample(texts, 2))
        comments.append(dg.Comment(f"c{i}", parent.id, author, text, i, depth=parent.depth + 1))
    return dg.Thread("c0", comments)


def epoch_cost(graphs: Path) -> list[object]:
    """The comments, the seconds of one epoch of the default preset, and the command's peak MB."""
    model = graphs.with_name(f"{graphs.name}-model")
    options = ["--epochs", "1", "--validation", "0"]
    _, memory = command_cost([*COMMAND, "train", graphs, "-o", model, *options])
    epoch = json.loads((model / "metrics.jsonl").read_text().splitlines()[-1])
    return [sum(dg.DebateDataset(graphs).sizes), round(epoch["seconds"], 1), round(memory)]


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"))
    source = named_graphs(args.data, args.work, "forum-tuning")[:THREADS]
    threads = forum_threads(args.data, FORUM["tuning"])
    texts = [comment.text[:80] for thread in threads for comment in thread.comments]
    tiny = dg.BuildSettings(dg.BackboneSettings(TINY[1], context_tokens=0), miner="rules")
    rows = []
    with TemporaryDirectory() as name:
        for count in (THREADS, 10 * THREADS):
            rows.append(
                [f"{count} threads", *epoch_cost(copied(source, count, Path(name, f"{count}")))]
            )
        for size in (COMMENTS, 10 * COMMENTS):
            graphs = Path(name, f"one-{size}")
            dg.build(dominated_thread(texts, size), output=graphs, settings=tiny)
            rows.append([f"{size // 2:,} comments by one author", *epoch_cost(graphs)])
    table(["Graphs", "Comments", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
