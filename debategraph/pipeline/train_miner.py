"""Annotated threads to a miner folder, and a miner's scores on annotated threads."""

from pathlib import Path
from typing import Any

from debategraph.corpus.reading import read_threads
from debategraph.errors import DebateGraphError
from debategraph.evaluation.miners import MinerEvaluation
from debategraph.formats.labels import Classes, read_labels
from debategraph.legacy.network import STANCES
from debategraph.reader.loading import load_miner
from debategraph.reader.miners import GoldMiner
from debategraph.reader.settings import MinerSettings
from debategraph.reader.turns import Turn, turns_of
from debategraph.storage import staged_folder
from debategraph.threads import Thread, bare_id
from debategraph.training.card import write_card
from debategraph.training.loop import History
from debategraph.training.miner import default_training, fit_miner, fit_stance
from debategraph.training.settings import TrainSettings


def train_miner(
    *inputs: Any,
    output: str | Path,
    settings: MinerSettings | None = None,
    training: TrainSettings | None = None,
    stance: tuple[Path, Path] | None = None,
    overwrite: bool = False,
) -> History:
    """Train a miner on brat, CMV XML or annotated threads, and save it in ``output``.

    ``stance`` is a dump and a file that labels its replies ``disagree``, ``neutral`` or
    ``agree``: cheap extra supervision for the links between comments and their type.
    """
    settings = settings or MinerSettings()
    training = training or default_training(settings)
    with staged_folder(output, overwrite) as folder:
        threads = _annotated(inputs)
        replies = _labelled_replies(*stance) if stance else []
        layer = fit_stance(replies, settings.backbone) if stance else None
        miner, backbone, history = fit_miner(threads, settings, training, layer)
        miner.write(folder)
        if backbone:
            backbone.save_pretrained(folder / "backbone")
        adus = sum(len(comment.adus) for thread in threads for comment in thread.comments)
        data = f"{len(threads):,} threads with {adus:,} ADUs, and {len(replies):,} replies labelled by stance"
        write_card(folder, "Argument miner", data, history, [settings, training])
    return history


def evaluate_miner(*inputs: Any, miner: str = "bundled") -> dict[str, dict[str, dict[str, float]]]:
    """The scores of ``miner`` and of the rule miner on annotated threads."""
    threads, results = _annotated(inputs), {}
    for name in dict.fromkeys([miner, "rules"]):
        if isinstance(model := load_miner(name), GoldMiner):
            raise DebateGraphError("the gold miner is what the others are scored against")
        evaluation = MinerEvaluation()
        evaluation.add(model, threads)
        results[name] = evaluation.result()
    return results


def _annotated(inputs: tuple[Any, ...]) -> list[Thread]:
    threads = list(read_threads(*inputs))
    if not any(comment.adus for thread in threads for comment in thread.comments):
        raise DebateGraphError(f"{', '.join(map(str, inputs))}: has no annotated ADU")
    return threads


def _labelled_replies(dump: Path, labels: Path) -> list[tuple[Turn, int]]:
    turns = {t.comment.id: t for thread in read_threads(dump) for t in turns_of(thread) if t.parent}
    classes, replies = Classes(STANCES), []
    for label in read_labels(labels):
        if bare_id(label.id) not in turns:
            raise DebateGraphError(f"{label.place}: {dump} has no reply {label.id!r}")
        if (index := classes.index(label.value, label.place)) >= 0:
            replies.append((turns[bare_id(label.id)], index))
    return replies
