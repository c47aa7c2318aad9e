"""Groups of claims: which similarity to group at, and what the largest groups of 4forums say."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

import numpy as np

import debategraph as dg
from benchmarks.common import arguments, table
from benchmarks.data import csv_rows, graphs_of, published
from debategraph.data.store import feature_block
from debategraph.studies.claims.claims import typical_rows

SIMILARITIES = (0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85)
LARGEST = 30
Claim = tuple[str, str, str]  # its text, its side, and the point that it makes


def perspectrum(data: Path, split: str) -> list[Claim]:
    rows = csv_rows(data / "texts/positions/perspectrum.csv")
    return [(r["text"], r["label"], r["same_point"]) for r in rows if r["split"] == split]


def argkp(data: Path, split: str) -> list[Claim]:
    """The arguments that match exactly one key point."""
    points = defaultdict(list)
    for row in csv_rows(data / f"texts/argkp/labels_{split}.csv"):
        if row["label"] == "1":
            points[row["arg_id"]].append(row["key_point_id"])
    rows = csv_rows(data / f"texts/argkp/arguments_{split}.csv")
    rows = [row for row in rows if len(points[row["arg_id"]]) == 1]
    return [(row["argument"], row["stance"], points[row["arg_id"]][0]) for row in rows]


def b_cubed(groups: Sequence[Hashable], points: Sequence[Hashable]) -> list[float]:
    """Precision, recall and F1, as means over the claims (Bagga and Baldwin 1998)."""
    pairs = list(zip(groups, points, strict=True))
    both, in_group, in_point = Counter(pairs), Counter(groups), Counter(points)
    precision = float(np.mean([both[group, point] / in_group[group] for group, point in pairs]))
    recall = float(np.mean([both[group, point] / in_point[point] for group, point in pairs]))
    return [precision, recall, 2 * precision * recall / (precision + recall)]


def similarity(data: Path, work: Path) -> None:
    """The labels part a group's two sides here, which is the inference model's job in ``claims``."""
    rows = []
    for read in (perspectrum, argkp):
        texts, sides, points = zip(*read(data, "dev"), strict=True)
        posts = [dg.Comment("p", text=text, adus=[dg.ADU(0, len(text))]) for text in texts]
        threads = [dg.Thread(f"t{i:05}", [post]) for i, post in enumerate(posts)]
        settings = dg.BuildSettings(miner="gold", scores=("none",))
        graphs = graphs_of(work / f"{read.__name__}-claims", threads.copy, settings)
        vectors = np.concatenate(
            [feature_block(g, graphs.features, "adu", "meaning") for g in graphs]
        )
        for least in SIMILARITIES:
            leaders = typical_rows(vectors, np.arange(len(vectors)), least)
            groups = list(zip(leaders, sides, strict=True))
            rows.append([read.__name__, len(texts), least, *b_cubed(groups, points)])
    table(["Set", "Claims", "Similarity", "Precision", "Recall", "F1"], rows)


def largest(data: Path, work: Path) -> None:
    """For a reader to label: does each state something about a subject?"""
    groups = dg.claims(published(data, work, "4forums")).groups.select(
        ["group", "threads", "claims", "text"]
    )
    table(groups.column_names, (list(row.values()) for row in groups[:LARGEST].to_pylist()))


MEASURES: dict[str, Callable[[Path, Path], None]] = {f.__name__: f for f in (similarity, largest)}


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"), only=",".join(MEASURES))
    for name in args.only.split(","):
        MEASURES[name](args.data, args.work)


if __name__ == "__main__":
    main()
