"""Authors' vectors, learned from who answers whom in 4forums, as predictors of their sides."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from scipy.sparse import coo_array
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from torch import Tensor

import debategraph as dg
from benchmarks.common import arguments, command_cost, table
from benchmarks.data import csv_rows, debate_threads, digest, graphs_of, named_graphs
from debategraph.data.rounds import Rounds
from debategraph.datasets.fourforums import side_aucs, text_sides
from debategraph.participants.fit import AuthorSettings, fit_authors
from debategraph.participants.history import History, read_history
from debategraph.participants.vectors import AuthorVectors

Lookup = Callable[[str, Sequence[str]], Tensor]  # from a thread and names to their vectors
Sides = dict[str, dict[str, np.ndarray]]  # by thread and then by author
AUTHOR_LENGTH = 0.5  # of what an author's learned vector adds to their memory at each turn
SHOTS, DRAWS, LARGE_TOPICS = 5, 200, 5
PERIODS = 8
PLAIN = AuthorSettings(4, (4.0,), (1.0,), thread_decay=1e6, axis_power=0, starts=1)


class Scorer:
    """The labelled threads of 4forums, held in memory."""

    def __init__(self, data: Path, graphs: dg.DebateDataset, splits: Sequence[str]) -> None:
        self.graphs = {graph.thread_id: graph for graph in graphs}
        self.rounds = {thread: Rounds.of(graph) for thread, graph in self.graphs.items()}
        labels = csv_rows(data / "sides/labels.csv")
        is_test = {thread: digest(thread) % 3 > 0 for thread in self.graphs}
        kept = {"validation": [False], "test": [True], "all": [False, True]}
        self.labels = {s: [r for r in labels if is_test[r["thread_id"]] in kept[s]] for s in splits}

    def of_authors(self, lookup: Lookup) -> Sides:
        names = {thread: list(graph["comment"].author) for thread, graph in self.graphs.items()}
        return {t: dict(zip(own, lookup(t, own).numpy(), strict=True)) for t, own in names.items()}

    @torch.no_grad()
    def of_rounds(self, encoder: dg.ParticipantEncoder, lookup: Lookup | None = None) -> Sides:
        """Each participant's last vector, from a memory that takes in their learned one at each turn."""
        sides = {}
        for thread, graph in self.graphs.items():
            rounds = self.rounds[thread]
            names = [graph["comment"].author[i] for i in rounds.comment.tolist()]
            learned = lookup(thread, names) if lookup else torch.zeros(len(names), 0)

            def widened(_: Any, inputs: tuple, learned: Tensor = learned) -> tuple:
                return torch.cat([inputs[0], AUTHOR_LENGTH * learned], dim=1), *inputs[1:]

            with encoder.memory.register_forward_pre_hook(widened):
                vectors = encoder(graph, rounds)[rounds.comment]
            sides[thread] = dict(zip(names, vectors.numpy(), strict=True))
        return sides

    def aucs(self, sides: Sides) -> list[float]:
        """Within and across threads, for each split."""
        return [f(rows, sides) for rows in self.labels.values() for f in (within, across)]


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


def post_accuracy(scorer: Scorer, rows: Sequence[dict], sides: Sides, column: str) -> float:
    """Cut each thread or topic at its first principal axis, and turn that the better way."""
    posts = Counter((t, name) for t, g in scorer.graphs.items() for name in g["comment"].author)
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


def spectral(history: History, threads: Iterable[str], axes: int = 16) -> Lookup:
    """Whoever replies to someone opposes them, and each community's network is cut spectrally."""
    community = dict(zip(history.thread_ids, history.community.tolist(), strict=True))
    number = {name: i for i, name in enumerate(history.authors)}
    cuts = {}
    for board in {community[thread] for thread in threads}:
        here = history.community[history.thread[history.comment]] == board
        ends = np.stack([history.author[history.comment[here]], history.addressee[here]])
        people, ends = np.unique(ends, return_inverse=True)
        counts = coo_array((np.ones(here.sum()), ends.reshape(2, -1)), (len(people),) * 2).toarray()
        ties = np.sqrt(counts + counts.T)
        scale = (ties.sum(1) + ties.sum(1).mean()) ** -0.5
        values, vectors = np.linalg.eigh(scale[:, None] * ties * scale)
        vectors = normalize(vectors[:, :axes] * values[:axes] ** 2)
        cuts[board] = torch.zeros(len(number), axes, dtype=torch.double)
        cuts[board][people, : vectors.shape[1]] = torch.from_numpy(vectors)
    return lambda thread, names: cuts[community[thread]][[number[n.casefold()] for n in names]]


def looked_up(vectors: AuthorVectors) -> Lookup:
    return lambda thread, names: vectors.lookup(names, thread_id=thread)


def from_the_past(history: History, threads: Iterable[str], settings: AuthorSettings) -> Lookup:
    """The threads fall into periods, and each period's vectors are learned from before it began."""
    numbers = {name: i for i, name in enumerate(history.thread_ids)}
    began = {t: history.time[history.thread.searchsorted(numbers[t])] for t in threads}
    fits = {}
    for period in np.array_split(sorted(began, key=began.__getitem__), PERIODS):
        fits |= dict.fromkeys(period, fit_authors(history.before(began[period[0]]), settings))
    return lambda thread, names: fits[thread].lookup(names, thread_id=thread)


def share_of(history: History, share: float, scored: Iterable[str], seed: int) -> History:
    drawn = np.random.default_rng(seed).random(len(history.thread_ids)) >= share
    return history.without(set(np.array(history.thread_ids)[drawn].tolist()) - set(scored))


def all_opposed(history: History) -> History:
    return replace(history, stance=np.full_like(history.stance, -1))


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


def check_row(name: str, vectors: AuthorVectors) -> list[Any]:
    check = vectors.check
    gain = f"{check.gain:.4f} ± {check.standard_error:.4f}"
    communities = f"{check.communities_with_gain} of {check.communities}"
    return [name, check.mean_stance, check.baseline, gain, check.decay, communities, len(vectors)]


def main() -> None:
    args = arguments(
        __doc__, work=Path("benchmark-work"), seeds=3, splits="validation,test,all", copies="3,26"
    )
    data, work, dump = args.data, args.work, args.data / "history/4forums.zst"
    graphs = graphs_of(work / "sides", lambda: dg.read_threads(data / "sides/threads.zst"))
    # With the scored threads left out, these tell whether replies oppose.
    others = graphs_of(work / "debates-20", lambda: debate_threads(data)[:20])
    history, scored = read_history(graphs, others, dumps=[dump]), graphs.thread_ids
    scorer = Scorer(data, graphs, args.splits.split(","))
    seeds = [AuthorSettings(seed=seed) for seed in range(args.seeds)]
    encoders = []
    for settings in seeds:
        torch.manual_seed(settings.seed)
        encoders.append(dg.ParticipantEncoder(graphs.features.dim).eval())

    def of_rounds(lookups: Iterable[Lookup | None]) -> list[Sides]:
        return [scorer.of_rounds(*pair) for pair in zip(encoders, lookups, strict=True)]

    def both(name: str, lookups: list[Lookup]) -> dict[str, list[Sides]]:
        alone = list(map(scorer.of_authors, lookups))
        return {f"{name}: authors": alone, f"{name}: rounds": of_rounds(lookups)}

    def learned(histories: Iterable[History]) -> list[Lookup]:
        return [looked_up(fit_authors(*pair)) for pair in zip(histories, seeds, strict=True)]

    fits = [fit_authors(history, settings) for settings in seeds]
    plain = [fit_authors(all_opposed(history), replace(PLAIN, seed=s.seed)) for s in seeds]
    models = {"Text": [text_sides(graphs)], "Untrained encoder": of_rounds([None] * len(seeds))}
    models |= {"Spectral cut": [scorer.of_authors(spectral(history, scored))]}
    models |= both("Plain InfoNCE", list(map(looked_up, plain)))
    models |= both("All history", list(map(looked_up, fits)))
    variants = both("Scored threads left out", learned([history.without(scored)] * len(seeds)))
    for share in (0.02, 0.1, 0.3):
        histories = (share_of(history, share, scored, settings.seed) for settings in seeds)
        variants |= both(f"{share:.0%} of the history", learned(histories))
    header = [f"{split}, {kind}" for split in scorer.labels for kind in ("within", "across")]
    named = (models | variants).items()
    table(["AUC", *header], ([name, *spread(map(scorer.aucs, runs))] for name, runs in named))

    sizes = Counter(row["topic"] for row in csv_rows(data / "sides/labels.csv"))
    topics = [topic for topic, _ in sizes.most_common(LARGE_TOPICS)]
    for split, rows in scorer.labels.items():
        table(
            [f"{SHOTS} authors a side, {split}", *topics, "Mean"],
            ([n, *spread(few_shot(rows, s, topics) for s in runs)] for n, runs in models.items()),
        )
        turns = ("thread_id", "topic")
        table(
            [f"Post accuracy, {split}", "Turned by thread", "Turned by topic"],
            (
                [n, *spread([post_accuracy(scorer, rows, s, turn) for turn in turns] for s in runs)]
                for n, runs in models.items()
            ),
        )

    forum = read_history(named_graphs(data, work, "forum-tuning"), dumps=[data / "forum"])
    forums = {"AskAcademia": forum, "AskAcademia, told that all replies oppose": all_opposed(forum)}
    checks = [check_row("4forums", vectors) for vectors in fits]
    checks += [check_row(n, fit_authors(own, s)) for n, own in forums.items() for s in seeds]
    table(["Held out", "Stance", "Baseline", "Gain", "Decay", "Communities", "Vectors"], checks)

    # The vectors of two periods come from two fits, so they do not compare across threads.
    past = both("Only earlier history", [from_the_past(history, scored, s) for s in seeds])
    table(
        ["AUC", *header[::2]],
        ([name, *spread(map(scorer.aucs, runs))[::2]] for name, runs in past.items()),
    )
    costs = (fit_cost(work / "sides", dump, copies) for copies in args.copies.split(","))
    table(["Comments", "Seconds", "CPU seconds", "Peak MB"], costs)


if __name__ == "__main__":
    main()
