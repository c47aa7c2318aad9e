"""Heads on graph nodes: contrastive losses on MELD, and OLL against CE on the agreement data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import debategraph as dg
from benchmarks.common import arguments, spread, table
from benchmarks.data import agreement_labels, csv_rows, graphs_of, named_graphs, write_rows
from debategraph.threads import STANCES


def compare(
    choices: dict[str, dict],
    metrics: list[str],
    test: dg.DebateDataset,
    truth: Path,
    **shared: object,
) -> None:
    graphs, settings = shared.pop("graphs"), shared.pop("settings")

    def rows() -> Iterator[list[object]]:
        for name, choice in choices.items():
            runs = []
            for seed in range(3):
                with TemporaryDirectory() as folder:
                    model, labels = Path(folder, "model"), dg.LabelSettings(truth)
                    dg.train(
                        graphs,
                        output=model,
                        settings=replace(settings, seed=seed),
                        **shared,
                        **choice,
                    )
                    runs.append(
                        dg.predict(
                            test, model=model, output=Path(folder, "p"), labels=labels
                        ).metrics
                    )
            yield [name, *(spread([run["model"][metric] for run in runs]) for metric in metrics)]
        yield ["commonest label", *(runs[0]["commonest label"][metric] for metric in metrics)]

    table(["Loss", *metrics], rows())


def meld(data: Path, work: Path, miner: str) -> None:
    """Each dialogue is a chain in which an utterance replies to the one before."""
    graphs, labels = {}, {}
    for part in ("train", "dev", "test"):
        chains, labels[part] = defaultdict(list), []
        for row in csv_rows(data / f"texts/meld/{part}_sent_emo.csv"):
            thread, name = f"{part}{row['Dialogue_ID']}", f"{part}-{row['Sr No.']}"
            chain = chains[thread]
            full_name = f"t1_{name}" if chain else f"t3_{name}"
            chain.append(
                dg.Comment(name, chain[-1].id if chain else None, row["Speaker"], row["Utterance"])
            )
            labels[part].append({"thread_id": thread, "id": full_name, "label": row["Emotion"]})
        # A serial number may recur in a dialogue; as in the graphs, the last stands.
        labels[part] = list({(row["thread_id"], row["id"]): row for row in labels[part]}.values())
        threads = [dg.Thread(name, chain) for name, chain in chains.items()]
        graphs[part] = graphs_of(
            work / f"meld-{part}-{miner}", threads.copy, dg.BuildSettings(miner=miner)
        )
    compare(
        {
            "CE": {},
            "CE + SupCon": {"losses": ["supcon:on=label,weight=0.3"]},
            "CE + SSLCL": {"head": "sslcl"},
        },
        ["weighted_f1", "macro_f1", "accuracy"],
        graphs["test"],
        write_rows(work / "meld-test.parquet", labels["test"]),
        graphs=graphs["train"],
        held_out=graphs["dev"],
        labels=dg.LabelSettings(write_rows(work / "meld.parquet", labels["train"] + labels["dev"])),
        settings=dg.TrainSettings(epochs=4, batch_size=256, learning_rate=1e-3),
    )


def agreement(data: Path, work: Path, miner: str) -> None:
    train, test = (
        named_graphs(data, work, f"agreement-{part}", miner) for part in ("train", "test")
    )
    files = []
    for is_test in (False, True):
        files.append(
            write_rows(work / f"agreement-{is_test}.parquet", agreement_labels(data, is_test))
        )
    compare(
        {"CE": {"head": "ce"}, "OLL-1": {"head": "oll-1"}},
        ["macro_f1", "accuracy", "mae", "mse"],
        test,
        files[1],
        graphs=train,
        labels=dg.LabelSettings(files[0], STANCES),
        settings=dg.TrainSettings(epochs=3, batch_size=256, learning_rate=5e-4),
    )


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"), only="", miner="bundled")
    for task in (agreement, meld):
        if args.only in task.__name__:
            task(args.data, args.work, args.miner)


if __name__ == "__main__":
    main()
