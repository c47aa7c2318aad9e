"""Authors' vectors, learned from who answers whom in 4forums, as predictors of their sides."""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import torch
from scipy.sparse import coo_array
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import debategraph as dg
from benchmarks.common import arguments, command_cost, table
from benchmarks.data import csv_rows, debate_threads, digest, graphs_of, named_graphs
from debategraph.datasets.fourforums import side_aucs, text_sides
from debategraph.participants.fit import AuthorSettings, fit_authors
from debategraph.participants.history import History, read_history

Sides = dict[str, dict[str, np.ndarray]]  # by thread and then by author
SHOTS, DRAWS, LARGE_TOPICS, PERIODS = 5, 200, 5, 8
PLAIN = AuthorSettings(4, (4.0,), (1.0,), thread_decay=1e6, axis_power=0, starts=1)


def embedded(graphs: dg.DebateDataset, model: Any, level: str) -> Sides:
    """What ``embed`` writes for each author of each thread; of a participant, their last round."""
    sides: Sides = defaultdict(dict)
    with TemporaryDirectory() as folder:
        path, block = Path(folder, "v.parquet"), "stance" if level == "participant" else None
        dg.embed(graphs, model=model, output=path, level=level, block=block)
        for row in pq.read_table(path).to_pylist():
            for thread in row.get("thread_ids", [row["thread_id"]]):
                sides[thread][row["id"]] = np.array(row["embedding"])
    return sides


def grouped(rows: Iterable[dict], column: str) -> dict[str, list[dict]]:
    groups: dict[str, list[dict]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups


def matrix(rows: Sequence[dict], sides: Sides) -> np.ndarray:
    return np.stack([sides[row["thread_id"]][row["author"]] for row in rows])


def is_pro(rows: Sequence[dict]) -> np.ndarray:
    return np.array([row["side"] == "pro" for row in rows])


def within(rows: Sequence[dict], sides: Sides) -> float:
    threads = grouped(rows, "thread_id").items()
    crowd = {t: {r["author"]: int(r["side"] == "pro") for r in own} for t, own in threads}
    return float(side_aucs(crowd, sides).mean())


def across(rows: Sequence[dict], sides: Sides) -> float:
    """The AUC over pairs of two authors in two threads of a topic; the mean over topics, by size."""
    aucs, sizes = [], []
    for own in grouped(rows, "topic").values():
        a, b = np.triu_indices(len(own), 1)
        threads, authors = (np.array([row[key] for row in own]) for key in ("thread_id", "author"))
        is_pair = (threads[a] != threads[b]) & (authors[a] != authors[b])
        same, vectors = (is_pro(own)[a] == is_pro(own)[b])[is_pair], matrix(own, sides)
        if len(set(same)) == 2:
            aucs.append(roc_auc_score(same, (vectors @ vectors.T)[a, b][is_pair]))
            sizes.append(len(own))
    return float(np.average(aucs, weights=sizes))


def few_shot(rows: Sequence[dict], sides: Sides, topics: Sequence[str]) -> list[float]:
    """By topic and on average: the balanced accuracy of the nearer mean of a few authors a side."""
    rng, scores = np.random.default_rng(0), []
    for topic in topics:
        authors = grouped(grouped(rows, "topic")[topic], "author").values()
        vectors = np.stack([matrix(own, sides).mean(0) for own in authors])
        votes = np.array([is_pro(own).mean() for own in authors])
        draws = []
        for _ in range(DRAWS):
            pro, anti = rng.permutation(vectors[votes > 0.5]), rng.permutation(vectors[votes < 0.5])
            a, b = pro[:SHOTS].mean(0), anti[:SHOTS].mean(0)
            pro, anti = ((own[SHOTS:] - (a + b) / 2) @ (a - b) for own in (pro, anti))
            draws.append(((pro > 0).mean() + (anti <= 0).mean()) / 2)
        scores.append(float(np.mean(draws)))
    return [*scores, float(np.mean(scores))]


def post_accuracy(posts: Counter, rows: Sequence[dict], sides: Sides, column: str) -> float:
    """Cut each thread or topic at its first principal axis, and turn that the better way."""
    right = total = 0
    for own in grouped(rows, column).values():
        threads = {row["thread_id"] for row in own}
        everyone = [n**0.5 * sides[t][name] for (t, name), n in posts.items() if t in threads]
        axis = np.linalg.svd(np.stack(everyone), full_matrices=False)[2][0]
        counts = np.array([posts[row["thread_id"], row["author"]] for row in own])
        agrees = (matrix(own, sides) @ axis > 0) == is_pro(own)
        right += max(counts[agrees].sum(), counts[~agrees].sum())
        total += counts.sum()
    return float(right / total)


def spectral(history: History, posts: Counter, axes: int = 16) -> Sides:
    """Whoever replies to someone opposes them, and each community's network is cut spectrally."""
    community = dict(zip(history.thread_ids, history.community.tolist(), strict=True))
    number = {name: i for i, name in enumerate(history.authors)}
    cuts = {}
    for board in {community[thread] for thread, _ in posts}:
        here = history.community[history.thread[history.comment]] == board
        ends = np.stack([history.author[history.comment[here]], history.addressee[here]])
        people, ends = np.unique(ends, return_inverse=True)
        counts = coo_array((np.ones(here.sum()), ends.reshape(2, -1)), (len(people),) * 2).toarray()
        ties = np.sqrt(counts + counts.T)
        scale = (ties.sum(1) + ties.sum(1).mean()) ** -0.5
        values, vectors = np.linalg.eigh(scale[:, None] * ties * scale)
        vectors = normalize(vectors[:, :axes] * values[:axes] ** 2)
        cuts[board] = np.zeros((len(number), axes))
        cuts[board][people, : vectors.shape[1]] = vectors
    sides: Sides = defaultdict(dict)
    for thread, name in posts:
        sides[thread][name] = cuts[community[thread]][number[name.casefold()]]
    return sides


def plain_infonce(history: History, seed: int) -> dg.DebateEncoder:
    """An ablation: every reply opposes, and there is one fit with fixed settings."""
    encoder, opposed = dg.DebateEncoder.from_pretrained(), np.full_like(history.stance, -1)
    assert encoder.participants
    encoder.participants.authors = fit_authors(
        replace(history, stance=opposed), replace(PLAIN, seed=seed)
    )
    return encoder


def copied(history: History, copies: int) -> History:
    """So many forums alike, which share no thread, community or author."""

    def names(own: list[str]) -> list[str]:
        return [f"{copy}/{name}" for copy in range(copies) for name in own]

    def shifted(numbers: np.ndarray, size: int) -> np.ndarray:
        parts = [np.where(numbers < 0, -1, numbers + copy * size) for copy in range(copies)]
        return np.concatenate(parts)

    return History(
        *map(names, (history.thread_ids, history.communities, history.authors)),
        shifted(history.community, len(history.communities)),
        shifted(history.thread, len(history.thread_ids)),
        shifted(history.author, len(history.authors)),
        np.tile(history.time, copies),
        shifted(history.comment, len(history.thread)),
        shifted(history.addressee, len(history.authors)),
        np.tile(history.stance, copies),
    )


def timed_fit(graphs: str, dump: str, copies: str, output: str) -> None:
    history = copied(read_history(graphs, dumps=[dump]), int(copies))
    started, cpu = time.perf_counter(), time.process_time()
    fit_authors(history)
    figures = len(history.thread), time.perf_counter() - started, time.process_time() - cpu
    Path(output).write_text(" ".join(str(round(figure)) for figure in figures))


def fit_cost(graphs: Path, dump: Path, copies: str) -> list[Any]:
    """The comments, the wall and CPU seconds of the fit, and the peak MB of its whole process."""
    code = "import sys; from benchmarks.participants import timed_fit; timed_fit(*sys.argv[1:])"
    with TemporaryDirectory() as folder:
        output = Path(folder, "figures")
        _, memory = command_cost([sys.executable, "-c", code, graphs, dump, copies, output])
        return [*output.read_text().split(), round(memory)]


def spread(runs: Iterable[Sequence[float]]) -> list[str]:
    """For each figure, its mean and standard deviation over the runs."""
    return [f"{np.mean(own):.3f} ± {np.std(own):.3f}" for own in zip(*runs, strict=True)]


def main() -> None:
    args = arguments(
        __doc__,
        work=Path("benchmark-work"),
        seeds=3,
        only="sides,curve,past,forum,cost",
        copies="1,3",
    )
    data, work, seeds, only = args.data, args.work, range(args.seeds), args.only.split(",")
    graphs = graphs_of(work / "sides", lambda: dg.read_threads(data / "sides/threads.zst"))
    # With the scored threads left out, these tell whether replies oppose.
    others = graphs_of(work / "debates-20", lambda: debate_threads(data)[:20])
    if not (corpus := work / "history").exists():
        dg.ingest(data / "history/4forums.zst", output=corpus)
    history, labels = (
        read_history(graphs, others, dumps=corpus),
        csv_rows(data / "sides/labels.csv"),
    )
    test = [row for row in labels if digest(row["thread_id"]) % 3]
    splits = {"validation": [row for row in labels if row not in test], "test": test, "all": labels}
    header = [f"{split}, {kind}" for split in splits for kind in ("within", "across")]
    unscored = sorted(set(history.thread_ids) - set(graphs.thread_ids))

    def trained(seed: int, *built: Any, threads: Sequence[str] = (), **options: Any) -> Any:
        options |= {"reading": dg.ReadSettings(thread_ids=tuple(threads))}
        return dg.train(
            others, *built, history=corpus, settings=dg.TrainSettings(seed=seed), **options
        )

    def both(name: str, models: list[Any]) -> dict[str, list[Sides]]:
        levels = ("author", "participant")
        return {
            f"{name}: {level}": [embedded(graphs, m, level) for m in models] for level in levels
        }

    def aucs(runs: list[Sides]) -> list[str]:
        return spread(
            [f(rows, run) for rows in splits.values() for f in (within, across)] for run in runs
        )

    if "sides" in only:
        posts = Counter((g.thread_id, name) for g in graphs for name in g["comment"].author)
        torch.manual_seed(0)
        untrained = [dg.DebateEncoder.from_preset("default", graphs.features) for _ in seeds]
        runs = {"Text": [text_sides(graphs)], "Spectral cut": [spectral(history, posts)]}
        runs["Untrained encoder"] = [embedded(graphs, one, "participant") for one in untrained]
        runs |= both("Plain InfoNCE", [plain_infonce(history, seed) for seed in seeds])
        runs |= both("All history", models := [trained(seed, graphs) for seed in seeds])
        runs |= both("Scored threads left out", [trained(seed, held_out=graphs) for seed in seeds])
        runs |= both(
            "And their boards unknown", [trained(seed, threads=unscored) for seed in seeds]
        )
        table(["AUC", *header], ([name, *aucs(own)] for name, own in runs.items()))
        topics = [t for t, _ in Counter(row["topic"] for row in labels).most_common(LARGE_TOPICS)]

        def labelled(sides: Sides) -> list[float]:
            turned = (post_accuracy(posts, labels, sides, by) for by in ("thread_id", "topic"))
            return [*few_shot(labels, sides, topics), *turned]

        columns = [
            f"{SHOTS} authors a side",
            *topics,
            "Mean",
            "Posts, by thread",
            "Posts, by topic",
        ]
        table(columns, ([name, *spread(map(labelled, own))] for name, own in runs.items()))
        print(*(model.author_check for model in models), sep="\n")

    if "curve" in only:

        def of_share(share: float, seed: int) -> Sides:
            drawn = np.array(unscored)[np.random.default_rng(seed).random(len(unscored)) < share]
            model = trained(
                seed, graphs, threads=[*drawn.tolist(), *graphs.thread_ids, *others.thread_ids]
            )
            return embedded(graphs, model, "participant")

        table(
            ["History", *header],
            ([share, *aucs([of_share(share, s) for s in seeds])] for share in (0.02, 0.1, 0.3)),
        )

    if "past" in only:  # each period has its own fit, so only figures within threads mean anything
        began = {g.thread_id: float(g["comment"].created_utc.min()) for g in graphs}
        past: list[Sides] = [{} for _ in seeds]
        for period in np.array_split(sorted(began, key=began.__getitem__), PERIODS):
            until = datetime.fromtimestamp(began[period[0]], UTC).isoformat()
            for seed in seeds:
                model = trained(seed, graphs, until=until)
                past[seed] |= embedded(graphs.of_threads(set(period)), model, "participant")
        figures = spread([within(rows, run) for rows in splits.values()] for run in past)
        table(["AUC", *header[::2]], [["Only earlier history", *figures]])

    for seed in seeds if "forum" in only else ():
        forum, settings = named_graphs(data, work, "forum-tuning"), dg.TrainSettings(seed=seed)
        print(dg.train(forum, history=data / "forum", settings=settings).author_check)

    if "cost" in only:
        costs = (fit_cost(work / "sides", corpus, copies) for copies in args.copies.split(","))
        table(["Comments", "Seconds", "CPU seconds", "Peak MB"], costs)


if __name__ == "__main__":
    main()
