"""The direction model on claims, and positions against the crowd's sides, on subjects left out."""

import random
import re
import shutil
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

import debategraph as dg
from benchmarks.analysis import CLAIMS, copied
from benchmarks.common import arguments, command_cost, table
from benchmarks.data import csv_rows, digest, graphs_of
from benchmarks.direction_data import Example, clean_claims, training_examples
from debategraph.mining.direction import DirectionModel, direction_model
from debategraph.studies.analysis import each_thread
from debategraph.studies.positions.remarks import read_remarks
from debategraph.text.frozen import sentence_vectors
from debategraph.text.hub import PretrainedFiles
from debategraph.text.large_model import BASE
from debategraph.text.windows import batches_by_length
from debategraph.threads import posting_order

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
# Only to score: a comment with one of these touches the topic, in whichever thread it stands.
WORDS = {
    "existence of god": r"\bgods?\b|theis|deit|creator|divine",
    "death penalty": r"death (?:penalt|row|sentenc)|capital punish|execut",
    "marijuana legalization": r"marijuana|cannabis|\bweed\b|\bpot\b",
    "climate change": r"climate|warming|greenhouse|\bco2\b",
    "healthcare": r"health.?care|health insur|medica(?:re|id|l care)|\bnhs\b",
    "communism vs capitalism": r"communis|capitalis|socialis|marx",
}
ABSENT = (
    "Water pistols should be banned",
    "Raw milk should be legalized",
    "The offside penalty should be abolished",
    "Robots should be allowed to marry",
)
UNSEEN_BELOW = 0.7  # the cosine of a proposition to the nearest one in training
CLAIMS_A_SET, RECALL_PROPOSITIONS = 300, 30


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


def recall(data: Path, work: Path) -> None:
    """How many claims are found to be on their own proposition's subject."""
    by_source: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for example in clean_claims(data, "test"):
        by_source[example.source][example.proposition].append(example.text)

    def passed_over(source: str, under_post: bool) -> float:
        asked = list(by_source[source].items())
        asked = random.Random(0).sample(asked, min(len(asked), RECALL_PROPOSITIONS))
        threads = []
        for n, (proposition, texts) in enumerate(asked):
            texts = random.Random(0).sample(texts, min(len(texts), CLAIMS_A_SET // len(asked)))
            own = [dg.Comment(f"{n}-claim{i}", text=text) for i, text in enumerate(texts)]
            if under_post:
                post = dg.Comment(f"{n}-post", text=proposition, title_length=len(proposition))
                own = [replace(claim, parent_id=post.id, depth=1) for claim in own]
                threads.append(dg.Thread(post.id, [post, *own]))
            else:
                threads += [dg.Thread(claim.id, [claim]) for claim in own]
        graphs = graphs_of(work / f"positions-{source}-{under_post}", lambda: threads)
        missed = []
        for n, (proposition, _) in enumerate(asked):
            own_threads = [i for i, id in enumerate(graphs.thread_ids) if id.startswith(f"{n}-")]
            found = read_remarks(graphs.subset(own_threads), proposition, None)
            missed += [bool(r.not_read) for own in found for r in own if "claim" in r.id]
        return float(np.mean(missed))

    table(
        ["Claims passed over", "As replies to the proposition", "As posts, with no context"],
        ([name, passed_over(name, True), passed_over(name, False)] for name in sorted(by_source)),
    )


def sides_graphs(data: Path, work: Path) -> dg.DebateDataset:
    return graphs_of(work / "positions-test", lambda: dg.read_threads(data / "sides/threads.zst"))


def tuning_threads(data: Path) -> Iterator[dg.Thread]:
    """The openings of threads of sides-train, with none on an ``UNTOUCHED`` topic."""
    topics = {row["thread_id"]: row["topic"] for row in csv_rows(data / "sides-train/labels.csv")}
    taken = Counter[str]()
    threads = dg.read_threads(data / "sides-train/threads.zst")
    for thread in sorted(threads, key=lambda thread: digest(thread.id)):
        topic = topics[thread.id]
        taken[topic] += 1
        if topic in TUNING or (topic not in UNTOUCHED and taken[topic] <= 10):
            opening = sorted(posting_order(thread)[:60])
            yield replace(thread, comments=[thread.comments[i] for i in opening])


def placements(
    graphs: dg.DebateDataset, labels: Path, propositions: dict[str, str], output: Path
) -> None:
    """Ask each topic's proposition of all the threads. The pages stay in ``output``, to be read.

    Someone never touches the subject if the crowd's topic of their thread is another, and nothing
    that they wrote in that thread has one of the topic's ``WORDS``.
    """
    crowd = csv_rows(labels)
    topic_of = {row["thread_id"]: row["topic"] for row in crowd}
    written: dict[tuple[str, str | None], str] = defaultdict(str)
    for _, analysis in each_thread(graphs, "Reading the threads"):
        for comment in analysis.thread.comments:
            written[analysis.thread.id, comment.author] += f" {comment.text}"

    def counts(topic: str) -> Counter[str]:
        result = dg.positions(graphs, propositions[topic], output=output / topic, overwrite=True)
        rows = result.participants.to_pylist()
        placed = {(r["thread_id"], r["author"]): r["position"] > 0 for r in rows if r["position"]}
        elsewhere = [key for key in placed if topic_of.get(key[0]) != topic]
        sides = {(r["thread_id"], r["author"]): r["side"] for r in crowd if r["topic"] == topic}
        is_pro = {key: side == "pro" for key, side in sides.items() if key in written}
        both = is_pro.keys() & placed.keys()
        commonest = 2 * sum(is_pro.values()) > len(is_pro)
        return Counter(
            placed=len(placed),
            elsewhere=len(elsewhere),
            never=sum(not re.search(WORDS[topic], written[key], re.I) for key in elsewhere),
            labelled=len(is_pro),
            both=len(both),
            right=sum(placed[key] == is_pro[key] for key in both),
            commonest=sum(is_pro[key] == commonest for key in both),
        )

    def row(name: str, n: Counter[str]) -> list[object]:
        of_placed = [n[key] / max(n["placed"], 1) for key in ("elsewhere", "never")]
        of_both = [n[key] / max(n["both"], 1) for key in ("right", "commonest")]
        return [name, n["placed"], *of_placed, n["labelled"], n["both"] / n["labelled"], *of_both]

    found = {topic: counts(topic) for topic in propositions}
    header = ["Topic", "Placed", "In other topics' threads", "Never touch the subject"]
    table(
        [*header, "Labelled authors", "Of them placed", "Right", "Commonest side"],
        [row(*item) for item in [*found.items(), ("all", sum(found.values(), Counter()))]],
    )


def tuning(data: Path, work: Path) -> None:
    """On the threads on which the weights and thresholds were chosen."""
    graphs = graphs_of(work / "positions-tuning", lambda: tuning_threads(data))
    placements(graphs, data / "sides-train/labels.csv", TUNING, work / "positions/tuning")


def sides(data: Path, work: Path) -> None:
    """On all of data/sides at once."""
    for topics in (UNTOUCHED, TUNING):
        placements(sides_graphs(data, work), data / "sides/labels.csv", topics, work / "positions")


def absent(data: Path, work: Path) -> None:
    """Propositions that are worded like the topics of data/sides, on subjects that it lacks."""
    found = ((text, dg.positions(sides_graphs(data, work), text).participants) for text in ABSENT)
    table(["Proposition", "Placed"], ([text, len(t["position"].drop_null())] for text, t in found))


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
    labels = csv_rows(data / "sides/labels.csv")
    wanted = {row["thread_id"] for row in labels if row["topic"] == "existence of god"}
    source = sides_graphs(data, work)
    source = source.subset([i for i, id in enumerate(source.thread_ids) if id in wanted])
    sizes, held = cycle([int((graph["adu"].kind == 0).sum()) for graph in source]), 0
    threads = next(n for n, size in enumerate(sizes, start=1) if (held := held + size) >= CLAIMS)
    graphs = copied(source, threads, work / "copies")
    command = [sys.executable, "-m", "debategraph", "positions", graphs, TUNING["existence of god"]]
    took, memory = command_cost([*command, "-o", work / "positions/scale", "--overwrite"])
    table(["Claims", "Seconds", "Peak MB"], [[f"{held:,}", round(took), round(memory)]])
    shutil.rmtree(graphs)


MEASURES = {f.__name__: f for f in (claims, recall, tuning, sides, absent, speed, scale)}


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"), only=",".join(MEASURES))
    for name in args.only.split(","):
        MEASURES[name](args.data, args.work)


if __name__ == "__main__":
    main()
