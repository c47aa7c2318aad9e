"""What 200 stance labels do to the miner's accuracy on the other replies, by crowd workers' labels."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

import debategraph as dg
from benchmarks.common import arguments, table
from benchmarks.data import agreement_labels, csv_rows, digest, graphs_of, named_graphs
from benchmarks.miner_data import _untokenised
from debategraph.analysis.audit_population import Population
from debategraph.models.heads import miner_inputs
from debategraph.threads import STANCES
from debategraph.training.miner_adjustment import cross_validated

LABELS, DRAWS, BOARD_PAIRS = 200, 40, 900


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


def measured(graphs: dg.DebateDataset, crowd: dict[str, str]) -> list[object]:
    """Of the replies that the miner has not seen. Each is in a thread of its own."""
    unseen = Population(graphs, 0, []).rows
    replies = dg.table(graphs, name="comments").to_pandas()
    is_unseen = [
        node in unseen
        for node in zip(replies.thread_id, replies.groupby("thread_id").cumcount(), strict=True)
    ]
    replies = replies[replies.id.isin(crowd) & is_unseen].assign(label=lambda r: r.id.map(crowd))
    draws = [replies.sample(frac=1, random_state=seed) for seed in range(DRAWS)]
    columns = [f"p_{stance}" for stance in STANCES]

    results = []
    for own, rest in ((draw[:LABELS], draw[LABELS:]) for draw in draws):
        truth = own.label.map(STANCES.index).to_numpy()
        result = cross_validated(
            own[columns].to_numpy(copy=True), truth, list(own.thread_id), [0, 1, 2]
        )
        logits = miner_inputs(torch.tensor(rest[columns].to_numpy())).numpy() @ result.weights
        guesses = [own.label.mode()[0], rest.stance, np.array(STANCES)[logits.argmax(1)]]
        results.append([*((rest.label == guess).mean() for guess in guesses), result.gains])

    def by_the_commands(probe: bool | None) -> float:
        own, rest = draws[0][:LABELS], draws[0][LABELS:]
        settings = dg.TrainSettings() if probe is None else dg.TrainSettings(probe=probe)
        with TemporaryDirectory() as name:
            folder = Path(name)
            own[["id", "label"]].to_csv(folder / "own.csv", index=False)
            labels = dg.LabelSettings(folder / "own.csv")
            dg.train(graphs, output=folder / "model", labels=labels, settings=settings)
            dg.predict(graphs, model=folder / "model", output=folder / "stances.csv")
            written = pd.read_csv(folder / "stances.csv").set_index("id").label
        return float((rest.label == rest.id.map(written)).mean())

    first_draw = [results[0][1], by_the_commands(None), by_the_commands(False)]
    return [len(replies), *np.mean(results, 0).tolist(), *first_draw]


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"))
    crowd = {row["id"]: row["label"] for row in agreement_labels(args.data, test=True)}
    sets = {
        "DEBAGREEMENT, test": (named_graphs(args.data, args.work, "agreement-test"), crowd),
        "4forums pairs": board(args.data, args.work),
    }
    header = ["Data", "Replies", "Commonest label", "Miner", "With the labels", "Called a gain"]
    header += ["First draw: miner", "train and predict", "the same, trained head alone"]
    table(header, ([name, *measured(*labelled)] for name, labelled in sets.items()))


if __name__ == "__main__":
    main()
