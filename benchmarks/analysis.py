"""Camps against the crowd's sides, simulated audits, and the cost of search and of tables."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from torch_geometric.data import HeteroData

import debategraph as dg
from benchmarks.common import arguments, command_cost, seconds, table
from benchmarks.data import agreement_labels, csv_rows, named_graphs
from debategraph.analysis.denials import contradict
from debategraph.analysis.intervals import corrected_shares, sample_shares
from debategraph.analysis.replies import Reply, replies
from debategraph.analysis.sides import camps
from debategraph.data.arrays import graph_thread
from debategraph.data.shards import write_shard
from debategraph.evaluation.scores import Array, mean_score
from debategraph.storage.formats import GRAPHS
from debategraph.text.sentence_encoder import sentence_vectors
from debategraph.threads import STANCES

Sides = dict[str, Any]  # by author
AUDIT_SIZES, DRAWS = (50, 100, 200, 400), 2000
CLAIMS, QUERIES = 100_000, ("Abortion is murder.", "There is no evidence for evolution.", "guns")


def side_aucs(data: Path, sides: dict[str, Sides]) -> Array:
    """By thread: how well the inner product of two labelled authors' sides tells that they share one."""
    crowd: dict[str, dict[str, str]] = defaultdict(dict)
    for row in csv_rows(data / "sides/labels.csv"):
        crowd[row["thread_id"]][row["author"]] = row["side"]
    aucs = []
    for thread, found in sides.items():
        truth = np.array(list(crowd[thread].values()))
        nowhere = 0 * next(iter(found.values()), 0)
        side = np.array([np.atleast_1d(found.get(author, nowhere)) for author in crowd[thread]])
        a, b = np.triu_indices(len(truth), 1)
        if len(set(truth[a] == truth[b])) == 2:
            aucs.append(roc_auc_score(truth[a] == truth[b], (side[a] * side[b]).sum(-1)))
    return np.array(aucs)


def spectral_baseline(thread: dg.Thread) -> Sides:
    """No text: whoever replies to someone opposes them, and that network is cut spectrally."""
    names = list(dict.fromkeys(c.author for c in thread.comments if c.author))
    ties = np.zeros((len(names), len(names)))
    for comment, parent in zip(thread.comments[1:], thread.parents()[1:], strict=True):
        pair = comment.author, thread.comments[parent].author
        if all(pair) and pair[0] != pair[1] and not comment.orphan:
            ties[names.index(pair[0]), names.index(pair[1])] += 1
    ties += ties.T
    scale = np.maximum(ties.sum(1), 1) ** -0.5
    return dict(zip(names, np.linalg.eigh(scale[:, None] * ties * scale)[1][:, 0], strict=True))


def without_text(thread: dg.Thread) -> Sides:
    """Our own model, told that every reply disagrees."""
    opposed = [Reply(r.index, r.parent, "disagree", (1, 0, 0), True) for r in replies(thread)]
    return camps(thread, opposed).sides


def methods_aucs(data: Path, graphs: dg.DebateDataset) -> Array:
    """``[threads, 3]``: of ``side`` as the tables give it, and of the two baselines."""
    ours: dict[str, Sides] = defaultdict(dict)
    for person in dg.table(graphs, name="participants").to_pylist():
        ours[person["thread_id"]][person["author"]] = person["side"]
    threads = list(map(graph_thread, graphs))
    cuts = (lambda thread: ours[thread.id], spectral_baseline, without_text)
    return np.stack([side_aucs(data, {t.id: cut(t) for t in threads}) for cut in cuts], axis=1)


def sides(data: Path, work: Path) -> None:
    aucs = {
        part: methods_aucs(data, named_graphs(data, work, f"sides-{part}"))
        for part in ("tuning", "test")
    }
    aucs["all"] = np.concatenate(list(aucs.values()))
    table(
        ["Sides, AUC", "Threads", "`side`", "No text, spectral", "No text, our model"],
        (
            [part, len(own), *(f"{mean_score(column, range(len(own)))}" for column in own.T)]
            for part, own in aucs.items()
        ),
    )


def named(data: Path, work: Path) -> None:
    """How often those whom the tables put for or against the post are so, where the poster has a label."""
    crowd = {(r["thread_id"], r["author"]): r["side"] for r in csv_rows(data / "sides/labels.csv")}

    def row(part: str) -> list[object]:
        people = dg.table(
            named_graphs(data, work, f"sides-{part}"), name="participants"
        ).to_pylist()
        side = {
            (p["thread_id"], p["author"]): crowd.get((p["thread_id"], p["author"])) for p in people
        }
        post = {p["thread_id"]: side[p["thread_id"], p["author"]] for p in people if p["is_poster"]}
        known = [
            (p["camp"], side[p["thread_id"], p["author"]] == post[p["thread_id"]])
            for p in people
            if side[p["thread_id"], p["author"]] and post.get(p["thread_id"]) and not p["is_poster"]
        ]
        right = [(camp == "for") == same for camp, same in known if camp]
        against = np.mean([not same for camp, same in known if camp])
        return [part, len(known), len(right), float(np.mean(right)), float(against)]

    table(
        ["Threads", "Labelled", "With a camp", "Right", "If all were against"],
        map(row, ("tuning", "test")),
    )


def denials(data: Path, work: Path) -> None:
    """Pairs of Perspectrum that are near enough to share a group: opposed ones, and paraphrases."""

    def row(split: str) -> list[object]:
        rows = [
            r for r in csv_rows(data / "texts/positions/perspectrum.csv") if r["split"] == split
        ]
        vectors = normalize(sentence_vectors([r["text"] for r in rows]))
        near = np.argwhere(np.triu(vectors @ vectors.T >= dg.ClaimSettings.similarity, 1))
        pairs = [(rows[a], rows[b]) for a, b in np.random.default_rng(0).permutation(near)]
        pairs = [(a, b) for a, b in pairs if a["proposition"] == b["proposition"]]
        opposed = [(a["text"], b["text"]) for a, b in pairs if a["label"] != b["label"]][:300]
        same = [(a["text"], b["text"]) for a, b in pairs if a["same_point"] == b["same_point"]][
            :300
        ]
        return [split, len(opposed), contradict(opposed).mean(), len(same), contradict(same).mean()]

    table(["Split", "Opposed pairs", "Parted", "Paraphrases", "Parted"], map(row, ("dev", "test")))


def simulated_audits(truth: Array, guess: Array) -> Iterator[list[object]]:
    """``truth`` is one-hot. Each draw labels some of the replies, and estimates the shares of all."""
    rng, total = np.random.default_rng(0), len(truth)
    for size in AUDIT_SIZES:
        bounds, weights = [], np.full(size, total / size)
        for rows in (rng.choice(total, size, replace=False) for _ in range(DRAWS)):
            corrected = corrected_shares(truth[rows], guess[rows], guess.mean(0), weights)
            bounds.append(
                [(s.low, s.high) for s in corrected + sample_shares(truth[rows], weights)]
            )
        low, high = np.array(bounds).reshape(DRAWS, 2, len(STANCES), 2).transpose(3, 0, 1, 2)
        covers = ((low <= truth.mean(0)) & (truth.mean(0) <= high)).mean(0)
        widths, counted = (high - low).mean(0), np.bincount(guess.argmax(1), minlength=3) / total
        for k, stance in enumerate(STANCES):
            yield [size, stance, truth[:, k].mean(), counted[k], *covers[:, k], *widths[:, k]]


def audit(data: Path, work: Path) -> None:
    crowd = {row["id"]: STANCES.index(row["label"]) for row in agreement_labels(data, test=True)}
    comments = dg.table(named_graphs(data, work, "agreement-test"), name="comments").to_pylist()
    rows = [row for row in comments if row["id"] in crowd and row["stance"]]
    truth = np.eye(len(STANCES))[[crowd[row["id"]] for row in rows]]
    guess = np.array([[row[f"p_{stance}"] for stance in STANCES] for row in rows])
    header = ["Labels", f"Stance, of {len(rows):,}", "Crowd's share", "Model's", "Covered"]
    header += ["Covered, sample alone", "Width", "Width, sample alone"]
    table(header, simulated_audits(truth, guess))


def copied(source: dg.DebateDataset, threads: int, folder: Path) -> Path:
    """So many threads, by repeating those of ``source`` with new ids, new authors and a little noise."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "shards").mkdir(parents=True)

    def again(data: HeteroData, turn: int) -> HeteroData:
        data = copy(data)
        data.thread_id = f"{data.thread_id}x{turn}"
        data["comment"].author = [name and f"{name}x{turn}" for name in data["comment"].author]
        meaning = source.features.named(data.x_dict, "adu")["meaning"]
        meaning[:] = torch.nn.functional.normalize(meaning + 0.01 * torch.randn_like(meaning))
        return data

    torch.manual_seed(0)
    shards = []
    for n, data in enumerate(islice((again(d, t) for t in count() for d in source), threads)):
        write_shard(folder / (file := f"shards/{n:05}.zip"), [data], {"digest": "copy"})
        shards.append(
            {"file": file, "digest": "copy", "threads": [(data.thread_id, len(data["comment"].id))]}
        )
    GRAPHS.write(folder, source.manifests[0] | {"shards": shards})
    return folder


def search(data: Path, work: Path) -> None:
    source, held = named_graphs(data, work, "sides-tuning"), 0
    sizes = cycle([int((graph["adu"].kind == 0).sum()) for graph in source])
    threads = next(n for n, size in enumerate(sizes, start=1) if (held := held + size) >= CLAIMS)
    graphs, loaded = copied(source, threads, work / "copies"), []
    loading = seconds(lambda: loaded.append(dg.ClaimIndex(graphs)))
    slowest = max(seconds(lambda text=text: loaded[0].search(text)) for text in QUERIES)
    table(
        ["Claims", "Loading, s", "Slowest search, s", "Grouping with its loading, s"],
        [[f"{len(loaded[0]):,}", loading, slowest, seconds(lambda: dg.claims(graphs))]],
    )
    shutil.rmtree(graphs)


def tables(data: Path, work: Path) -> None:
    """The whole command, and ``dg.tables`` alone, which leaves out the imports."""
    source, costs = named_graphs(data, work, "sides-tuning"), []
    code = (
        "import sys, time, pathlib; from debategraph import tables; began = time.perf_counter(); "
    )
    code += "tables(sys.argv[1], output=sys.argv[2], overwrite=True); "
    code += "pathlib.Path(sys.argv[2], 'seconds').write_text(str(time.perf_counter() - began))"
    for times in (1, 10):
        graphs = copied(source, times * len(source), work / "copies")
        whole, memory = command_cost([sys.executable, "-c", code, graphs, work / "tables"])
        alone = float((work / "tables/seconds").read_text())
        costs.append([times * len(source), times * sum(source.sizes), whole, alone, memory])
    shutil.rmtree(graphs)
    ratios = [
        "ratio",
        *(large / small for small, large in zip(costs[0][1:], costs[1][1:], strict=True)),
    ]
    table(["Threads", "Comments", "With imports, s", "Without, s", "Peak MB"], [*costs, ratios])


MEASURES: dict[str, Callable[[Path, Path], None]] = {
    f.__name__: f for f in (sides, named, denials, audit, search, tables)
}


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"), only=",".join(MEASURES))
    for name in args.only.split(","):
        MEASURES[name](args.data, args.work)


if __name__ == "__main__":
    main()
