"""What 200 stance labels do to the miner's accuracy on the other replies, by crowd workers' labels."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

import debategraph as dg
from benchmarks.common import arguments, table
from benchmarks.data import csv_rows, digest, graphs_of, published
from benchmarks.miner_data import _untokenised
from debategraph.models.classifiers import Sample
from debategraph.scores import macro_f1
from debategraph.studies.audit.population import Population
from debategraph.threads import STANCES
from debategraph.training.selection import adjust_miner

LABELS, DRAWS, BOARD_PAIRS = 200, 40, 900
COLUMNS = [f"p_{stance}" for stance in STANCES]


def board(data: Path, work: Path) -> tuple[dg.DebateDataset, dict[str, str]]:
    """Pairs of 4forums, whose crowd calls far more replies neutral than the miner does."""
    rows = csv_rows(data / "texts/stance/4forums.csv")
    rows = sorted(rows, key=lambda row: digest(row["parent"] + row["reply"]))[:BOARD_PAIRS]

    def threads() -> Iterator[dg.Thread]:
        for i, row in enumerate(rows):
            reply = dg.Comment(f"c{i}", f"p{i}", text=_untokenised(row["reply"]), depth=1)
            yield dg.Thread(f"p{i}", [dg.Comment(f"p{i}", text=_untokenised(row["parent"])), reply])

    labels = {f"c{i}": row["label"] for i, row in enumerate(rows)}
    return graphs_of(work / "board-pairs", threads), labels


def unseen_replies(graphs: dg.DebateDataset, crowd: dict[str, str]) -> pd.DataFrame:
    """Those that the miner has not learned, with the crowd's ``label``. No two share a thread."""
    unseen = Population(graphs, 0, []).rows
    comments = dg.table(graphs, name="comments").to_pandas()
    nodes = zip(comments.thread_id, comments.groupby("thread_id").cumcount(), strict=True)
    replies = comments[[node in unseen for node in nodes]]
    return replies.assign(label=replies.id.map(crowd)).dropna(subset="label")


def split(replies: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    shuffled = replies.sample(frac=1, random_state=seed)
    return shuffled[:LABELS], shuffled[LABELS:]


def over_draws(replies: pd.DataFrame) -> list[float]:
    """Accuracy and macro-F1 of the commonest label, the miner and its adjustment; how often that gained."""
    results = []
    for own, rest in (split(replies, seed) for seed in range(DRAWS)):
        known, truth = (part.label.map(STANCES.index).to_numpy() for part in (own, rest))
        result = adjust_miner(
            own[COLUMNS].to_numpy(copy=True), known, list(own.thread_id), [0, 1, 2]
        )
        sample = Sample(mined=torch.tensor(rest[COLUMNS].to_numpy()))
        adjusted = result.classifier.predict_proba(sample).argmax(1).numpy()
        commonest = np.full_like(truth, np.bincount(known).argmax())
        guesses = [commonest, sample.mined.argmax(1).numpy(), adjusted]
        accuracies = [(guess == truth).mean() for guess in guesses]
        results.append([*accuracies, *(macro_f1(truth, guess) for guess in guesses), result.gains])
    return np.mean(results, 0).tolist()


def by_the_commands(graphs: dg.DebateDataset, replies: pd.DataFrame) -> Iterator[float]:
    """On the first draw: the accuracy of the miner, of train and predict, and of a trained head alone."""
    own, rest = split(replies, 0)
    yield float((rest.label == rest.stance).mean())
    for settings in (dg.TrainSettings(), dg.TrainSettings(probe=False)):
        with TemporaryDirectory() as name:
            folder = Path(name)
            own[["id", "label"]].to_csv(folder / "own.csv", index=False)
            labels = dg.LabelSettings(folder / "own.csv")
            dg.train(graphs, output=folder / "model", labels=labels, settings=settings)
            dg.predict(graphs, model=folder / "model", output=folder / "stances.csv")
            written = pd.read_csv(folder / "stances.csv").set_index("id").label
        yield float((rest.label == rest.id.map(written)).mean())


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"), only="draws,commands")
    agreement = published(args.data, args.work, "debagreement", "test")
    sets = {
        "DEBAGREEMENT, test": (agreement, {row.id: row.value for row in agreement.label_rows}),
        "4forums pairs": board(args.data, args.work),
    }
    replies = {name: unseen_replies(*labelled) for name, labelled in sets.items()}
    if "draws" in args.only:
        methods = ("commonest label", "miner", "with the labels")
        header = [
            f"{measure}, {method}" for measure in ("Accuracy", "Macro-F1") for method in methods
        ]
        rows = ([name, len(own), *over_draws(own)] for name, own in replies.items())
        table(["Data", "Replies", *header, "Called a gain"], rows)
    if "commands" in args.only:
        rows = ([name, *by_the_commands(sets[name][0], own)] for name, own in replies.items())
        table(["Data", "Miner", "train and predict", "The same with --no-probe"], rows)


if __name__ == "__main__":
    main()
