"""Camps against the crowd's sides, simulated audits, and the cost of search and of tables."""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from copy import copy
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch_geometric.data import HeteroData

import debategraph as dg
from benchmarks.common import arguments, command_cost, seconds, table
from benchmarks.data import csv_rows, published
from debategraph.data.schema import write_shard
from debategraph.data.store import graph_thread
from debategraph.datasets.fourforums import BASELINES, side_aucs
from debategraph.scores import Array, mean_score
from debategraph.storage.formats import GRAPHS
from debategraph.studies.audit.intervals import corrected_shares, sample_shares
from debategraph.studies.claims.passages import contradict
from debategraph.text.frozen import sentence_vectors
from debategraph.threads import STANCES

AUDIT_SIZES, DRAWS = (50, 100, 200, 400), 2000
OTHER_SPACES = [chr(code) for code in (0x20, 0xA0, *range(0x2000, 0x200B))]
CLAIMS, QUERIES = 100_000, ("Abortion is murder.", "There is no evidence for evolution.", "guns")


def sides(data: Path, work: Path) -> None:
    """The baselines of ``debategraph benchmark 4forums``, with their intervals."""

    def row(split: str) -> list[object]:
        graphs = published(data, work, "4forums", split)
        threads = list(map(graph_thread, graphs))
        aucs = [
            side_aucs(graphs.sides, {t.id: cut(t) for t in threads}) for cut in BASELINES.values()
        ]
        return [split, len(aucs[0]), *(f"{mean_score(own, range(len(own)))}" for own in aucs)]

    table(["Sides, AUC", "Threads", *BASELINES], map(row, ("validation", "test")))


def named(data: Path, work: Path) -> None:
    """How often those whom the tables put for or against the post are so, where the poster has a label."""

    def row(part: str) -> list[object]:
        graphs = published(data, work, "4forums", part)
        crowd = {(row.thread, row.id): row.value for row in graphs.label_rows}
        people = dg.table(graphs, name="participants").to_pylist()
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
        map(row, ("validation", "test")),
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
    graphs = published(data, work, "debagreement", "test")
    crowd = {row.id: STANCES.index(row.value) for row in graphs.label_rows}
    comments = dg.table(graphs, name="comments").to_pylist()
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
        # Equal texts are read once, so each copy has another kind of space.
        space = OTHER_SPACES[turn % len(OTHER_SPACES)]
        data["comment"].text = [re.sub(r"(?<=\w) ", space, text) for text in data["comment"].text]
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
    source, held = published(data, work, "4forums", "validation"), 0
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
    source, costs = published(data, work, "4forums", "validation"), []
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
