"""The direction model on claims, and positions against the crowd's sides, on subjects left out."""

import random
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

import debategraph as dg
from benchmarks.analysis import CLAIMS, copied
from benchmarks.common import arguments, command_cost, table
from benchmarks.data import csv_rows, graphs_of
from benchmarks.direction_data import Example, clean_claims, training_examples
from debategraph.analysis.leanings import LEAST_POSITION, thread_evidence
from debategraph.analysis.remarks import find_remarks, read_remarks
from debategraph.mining.direction import DirectionModel, direction_model
from debategraph.text.hub import PretrainedFiles
from debategraph.text.large_model import BASE
from debategraph.text.sentence_encoder import sentence_vectors
from debategraph.text.windows import batches_by_length

# What "pro" means in each topic that the model was not trained on.
TUNING = {
    "existence of god": "God exists.",
    "death penalty": "The death penalty should be used.",
    "marijuana legalization": "Marijuana should be legalized.",
}
UNTOUCHED = {
    "climate change": "Humans are causing global warming.",
    "healthcare": "The government should provide health care for everyone.",
    "communism vs capitalism": "Capitalism is better than communism.",
}
UNSEEN_BELOW = 0.7  # the cosine of a proposition to the nearest one in training
CLAIMS_A_SET = 300
Labels = dict[tuple[str, str], bool]  # by thread and author: whether they are pro


def unseen_claims(data: Path, split: str) -> dict[str, list[Example]]:
    """By source, a sample of the claims on propositions that are far from all those in training."""
    trained = {e.proposition for e in training_examples(data) if e.source != "pairs"}
    examples = list(clean_claims(data, split))
    asked = sorted({example.proposition for example in examples})
    nearest = (sentence_vectors(asked) @ sentence_vectors(sorted(trained)).T).max(1)
    unseen = {text for text, cosine in zip(asked, nearest, strict=True) if cosine < UNSEEN_BELOW}
    by_source = defaultdict(list)
    for example in random.Random(0).sample(examples, len(examples)):
        if example.proposition in unseen and len(by_source[example.source]) < CLAIMS_A_SET:
            by_source[example.source].append(example)
    return by_source


def claim_accuracy(model: DirectionModel, examples: list[Example]) -> float:
    pro, _, con = model([(e.text, e.proposition) for e in examples]).probabilities.T
    return float(np.mean((pro > con).numpy() == [e.label == "pro" for e in examples]))


def claims(data: Path, work: Path) -> None:
    models = direction_model(), DirectionModel(adapter=None)
    table(
        ["Pro or con, accuracy", "Propositions", "Claims", "With the adapter", "Without"],
        (
            [source, len({e.proposition for e in own}), len(own)]
            + [claim_accuracy(model, own) for model in models]
            for source, own in sorted(unseen_claims(data, "test").items())
        ),
    )


def topic_graphs(
    data: Path, work: Path, folder: str, topic: str
) -> tuple[dg.DebateDataset, Labels]:
    """The threads of one topic in ``sides`` or ``sides-train``, and their authors' sides."""
    labels = [
        row for row in csv_rows(data / folder / "labels.csv") if row["topic"] in TUNING | UNTOUCHED
    ]
    wanted = {row["thread_id"] for row in labels if folder == "sides" or row["topic"] in TUNING}
    graphs = graphs_of(
        work / f"positions-{folder}",
        lambda: (t for t in dg.read_threads(data / folder / "threads.zst") if t.id in wanted),
    )
    sides = {
        (r["thread_id"], r["author"]): r["side"] == "pro" for r in labels if r["topic"] == topic
    }
    threads = {thread for thread, _ in sides}
    return graphs.subset([i for i, id in enumerate(graphs.thread_ids) if id in threads]), sides


def tuning(data: Path, work: Path) -> None:
    """The choice of the least position that is shown, on threads of sides-train."""
    signed = []
    for topic, proposition in TUNING.items():
        graphs, sides = topic_graphs(data, work, "sides-train", topic)
        threads = find_remarks(graphs, proposition)
        read_remarks(threads, proposition, None)
        found = {
            (own[0].thread_id, a): e for own in threads for a, e in thread_evidence(own).items()
        }
        signed += [np.tanh(found.get(key, 0)) * (1 if pro else -1) for key, pro in sides.items()]
    rows = []
    for least in sorted({0.1, 0.2, 0.3, 0.4, 0.5, LEAST_POSITION}):
        shown = np.array(signed)[np.abs(signed) >= least]
        rows.append([least, len(shown) / len(signed), float(np.mean(shown > 0))])
    table(["Least position", f"Given one, of {len(signed)}", "Right"], rows)


@cache
def topic_outcomes(data: Path, work: Path, topic: str) -> np.ndarray:
    """For each labelled author: their side, their position or 0, and whether they "moved"."""
    graphs, sides = topic_graphs(data, work, "sides", topic)
    output = work / "positions" / topic
    result = dg.positions(graphs, (TUNING | UNTOUCHED)[topic], output=output, overwrite=True)
    found = {(row["thread_id"], row["author"]): row for row in result.participants.to_pylist()}
    rows = [(pro, found.get(key, {})) for key, pro in sides.items()]
    return np.array(
        [(2 * pro - 1, row.get("position") or 0, row.get("moved", 0)) for pro, row in rows]
    )


def sides(data: Path, work: Path) -> None:
    """On data/sides. The tables and pages stay in the work folder, to be read."""

    def row(name: str, topics: list[str]) -> list[object]:
        by_topic = [topic_outcomes(data, work, topic) for topic in topics]
        truth, position, moved = np.concatenate(by_topic).T
        commonest = np.concatenate(
            [np.full(len(own), np.sign(own[:, 0].sum())) for own in by_topic]
        )
        shown = position != 0
        right = [np.mean((truth * guess)[shown] > 0) for guess in (position, 1, commonest)]
        return [name, len(truth), float(shown.mean()), *map(float, right), int(moved.sum())]

    def rows() -> Iterator[list[object]]:
        yield from (row(topic, [topic]) for topic in TUNING | UNTOUCHED)
        yield row("the last three", list(UNTOUCHED))
        yield row("all six", [*TUNING, *UNTOUCHED])

    header = ["Topic", "Labelled", "Given a position", "Right", "If all were for"]
    table([*header, "If all took the topic's commonest side", "Said to move"], rows())


@torch.no_grad()
def speed(data: Path, work: Path) -> None:
    """Against stock transformers in float32, in batches by length, on passages of forum posts."""
    posts = [(e.text, e.proposition) for e in training_examples(data) if e.source == "posts"]
    pairs = random.Random(0).sample(posts, 100)
    files = PretrainedFiles(BASE)
    stock, tokenizer = files.model(AutoModelForSequenceClassification), files.tokenizer()
    ids, fast = tokenizer(pairs)["input_ids"], direction_model()

    def in_batches() -> None:
        for batch in batches_by_length(list(map(len, ids)), 2048, least_fill=0.9):
            stock(**tokenizer.pad({"input_ids": [ids[i] for i in batch]}, return_tensors="pt"))

    def rate(read: Callable[[], object]) -> float:
        started = time.perf_counter()
        read()
        return sum(map(len, ids)) / (time.perf_counter() - started)

    ours, theirs = rate(lambda: fast(pairs)), rate(in_batches)
    change = (fast(pairs).probabilities - DirectionModel("full")(pairs).probabilities).abs()
    table(
        ["Tokens a second", "Stock, float32", "Ratio", "Mean change of a probability"],
        [[round(ours), round(theirs), ours / theirs, float(change.mean())]],
    )


def scale(data: Path, work: Path) -> None:
    """The whole command on copies of threads. The limit on reading is reached, as on one subject."""
    source, _ = topic_graphs(data, work, "sides", "existence of god")
    sizes, held = cycle([int((graph["adu"].kind == 0).sum()) for graph in source]), 0
    threads = next(n for n, size in enumerate(sizes, start=1) if (held := held + size) >= CLAIMS)
    graphs = copied(source, threads, work / "copies")
    command = [sys.executable, "-m", "debategraph", "positions", graphs, TUNING["existence of god"]]
    took, memory = command_cost([*command, "-o", work / "positions/scale", "--overwrite"])
    table(["Claims", "Seconds", "Peak MB"], [[f"{held:,}", round(took), round(memory)]])
    shutil.rmtree(graphs)


MEASURES = {f.__name__: f for f in (claims, tuning, sides, speed, scale)}


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"), only=",".join(MEASURES))
    for name in args.only.split(","):
        MEASURES[name](args.data, args.work)


if __name__ == "__main__":
    main()
