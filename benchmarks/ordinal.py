"""The ordinal losses on SST-5, and on the SNLI subset as the pair case, with a tiny BERT."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

import debategraph as dg
from benchmarks.common import arguments, table
from debategraph.cli.printing import spread

BACKBONE = "google/bert_uncased_L-2_H-128_A-2"
HEADS = ["ce", "oll-1", "oll-1.5", "oll-2", "wkl", "soft-2", "soft-3", "soft-4", "emd", "coral"]
PARTS = ("train", "dev", "test")
METRICS = ["accuracy", "off_by_1", "mae", "mse", "kendall_tau"]


def compare(tables: list[Path], heads: list[str], epochs: int, label: str, **task: object) -> None:
    def rows() -> Iterator[list[object]]:
        for head in heads:
            runs = []
            for seed in range(3):
                settings = dg.TrainSettings(epochs, 128, 4e-4, seed=seed, balanced=False)
                with TemporaryDirectory() as folder:
                    model, truth = Path(folder, "model"), dg.LabelSettings(f"column:{label}")
                    dg.train_text(
                        tables[0],
                        output=model,
                        head=head,
                        label=label,
                        backbone=BACKBONE,
                        settings=settings,
                        held_out=tables[1],
                        **task,
                    )
                    runs.append(
                        dg.predict(
                            tables[2], model=model, output=Path(folder, "p"), labels=truth
                        ).metrics
                    )
            yield [head, *(spread([run["model"][name] for run in runs]) for name in METRICS)]
        yield ["commonest label", *(runs[0]["commonest label"][name] for name in METRICS)]

    table(["Head", *METRICS], rows())


def sst5_tables(data: Path, folder: Path) -> list[Path]:
    """Write its three splits as tables."""
    paths = [folder / f"sst5-{part}.parquet" for part in PARTS]
    for part, path in zip(PARTS, paths, strict=True):
        text = (data / f"texts/sst5/sst_{part}.txt").read_text(encoding="utf-8")
        rows = (line.removeprefix("__label__").split("\t") for line in text.strip().split("\n"))
        labels, texts = zip(*rows, strict=True)
        pq.write_table(pa.table({"text": texts, "label": labels}), path)
    return paths


def main() -> None:
    args = arguments(__doc__)
    with TemporaryDirectory() as folder:
        compare(sst5_tables(args.data, Path(folder)), HEADS, 2, "label")
    compare(
        [args.data / f"texts/snli/{part}.tsv" for part in PARTS],
        ["ce", "oll-1.5"],
        8,
        "gold_label",
        columns=["sentence1", "sentence2"],
        classes=["contradiction", "neutral", "entailment"],
    )


if __name__ == "__main__":
    main()
