"""Train the bundled info-score heads, and print their held-out quality."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import Tensor
from torch.nn.functional import one_hot

from benchmarks.common import arguments, table
from benchmarks.data import agreement_replies, csv_rows, digest
from debategraph.legacy.network import STANCES
from debategraph.legacy.scores import Head, HeadInfo
from debategraph.reader.backbone import frozen_backbone
from debategraph.reader.settings import BackboneSettings
from debategraph.storage import BUNDLED, SCORES, staged_folder
from debategraph.training.linear import fit_linear
from debategraph.weights import save_tensors

BACKBONE = BackboneSettings()
EMOTION_ROWS = 16_000
Split = tuple[Tensor, Tensor]


def summaries(pairs: Sequence[tuple[str, str | None]]) -> Tensor:
    read = frozen_backbone(BACKBONE).read
    parts = (read(pairs[start : start + 512]) for start in range(0, len(pairs), 512))
    return torch.stack([reading.summary() for part in parts for reading in part])


def means(texts: Sequence[str]) -> Tensor:
    return summaries([(text, None) for text in texts])[:, : frozen_backbone(BACKBONE).dim]


def emotion(data: Path) -> tuple[HeadInfo, list[Split]]:
    folder, splits = data / "texts/goemotions", []
    classes = tuple((folder / "labels.txt").read_text().split())
    for name, count in (("train", EMOTION_ROWS), ("dev", 2000), ("test", None)):
        lines = (folder / f"{name}.tsv").read_text(encoding="utf-8").strip().split("\n")[:count]
        texts, labels, _ = zip(*(line.split("\t") for line in lines), strict=True)
        flags = [[str(i) in own.split(",") for i in range(len(classes))] for own in labels]
        splits.append((means(texts), torch.tensor(flags)))
    return HeadInfo(classes, "sentence", exclusive=False, default=True), splits


def toxicity(data: Path) -> tuple[HeadInfo, list[Split]]:
    rows = csv_rows(data / "texts/toxicity/toxicity_en.csv")
    x = means([r["text"] for r in rows])
    y = torch.tensor([[r["is_toxic"] == "Toxic"] for r in rows])
    part = torch.tensor([max(digest(row["text"]) % 6 - 3, 0) for row in rows])
    splits = [(x[part == k], y[part == k]) for k in range(3)]
    return HeadInfo(("toxic",), "sentence", exclusive=False, default=True), splits


def fallacy(data: Path) -> tuple[HeadInfo, list[Split]]:
    parts = [csv_rows(data / f"texts/fallacy/edu_{name}.csv") for name in ("train", "dev", "test")]
    classes = tuple(sorted({row["updated_label"] for row in parts[0]}))
    splits = [
        (
            means([r["source_article"] for r in rows]),
            torch.tensor([classes.index(r["updated_label"]) for r in rows]),
        )
        for rows in parts
    ]
    # Its data has no class for sound reasoning, so it would find a fallacy in every sentence.
    return HeadInfo(classes, "sentence", exclusive=True, default=False), splits


def stance(data: Path) -> tuple[HeadInfo, list[Split]]:
    splits = []
    for test in (False, True):
        turns, labels = zip(*agreement_replies(data, test), strict=True)
        splits.append((summaries([turn.texts for turn in turns]), torch.tensor(labels)))
    (x, y), held = splits[0], torch.arange(len(splits[0][1])) % 5 == 0
    return HeadInfo(STANCES, "reply", exclusive=True, default=True), [
        (x[~held], y[~held]),
        (x[held], y[held]),
        splits[1],
    ]


def quality(head: Head, split: Split) -> tuple[float, float, float]:
    """Mean over classes of average precision, of its chance level, and of ROC AUC."""
    x, y = split
    flags = one_hot(y, len(head.info.classes)) if y.dim() == 1 else y
    present = flags.any(0).bool()
    truth, scores = flags[:, present].long(), head(x)[:, present]
    return (
        average_precision_score(truth, scores),
        truth.float().mean().item(),
        roc_auc_score(truth, scores),
    )


def fitted(info: HeadInfo, split: Split, strength: float) -> Head:
    layer = fit_linear(*split, strength)
    return Head(BACKBONE, info, layer.weight, layer.bias)


def rows(data: Path, heads: dict[str, Head]) -> Iterator[list[object]]:
    for load in (emotion, toxicity, fallacy, stance):
        info, (train, validation, test) = load(data)
        strength = max(
            (3e-4, 1e-3, 3e-3, 1e-2), key=lambda c: quality(fitted(info, train, c), validation)[0]
        )
        both = (torch.cat([train[0], validation[0]]), torch.cat([train[1], validation[1]]))
        heads[load.__name__] = head = fitted(info, both, strength)
        yield [load.__name__, len(both[0]), len(test[0]), *quality(head, test), info.default]


def main() -> None:
    args, heads = arguments(__doc__, output=BUNDLED / "scores", cache=None), {}
    header = [
        "Head",
        "Training rows",
        "Test rows",
        "Average precision",
        "By chance",
        "ROC AUC",
        "Default",
    ]
    table(header, rows(args.data, heads))
    with staged_folder(args.output, overwrite=True) as folder:
        SCORES.write(
            folder,
            {"backbone": asdict(BACKBONE), "heads": {n: asdict(h.info) for n, h in heads.items()}},
        )
        tensors = {
            f"{n}.{part}": getattr(h, part) for n, h in heads.items() for part in ("weight", "bias")
        }
        save_tensors(tensors, folder / "model.safetensors")


if __name__ == "__main__":
    main()
