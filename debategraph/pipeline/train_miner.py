"""Annotated threads to a miner folder, and a miner's scores on annotated threads."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from accelerate.utils import set_seed

from debategraph.corpus.reading import read_threads
from debategraph.errors import DebateGraphError
from debategraph.evaluation.miners import MinerEvaluation
from debategraph.formats.labels import Classes, read_labels
from debategraph.graph.loading import Models, is_reader, reader_folder
from debategraph.outputs import staged_folder
from debategraph.reader.frozen import FrozenReader
from debategraph.reader.miners import GoldMiner
from debategraph.reader.model import Reader
from debategraph.reader.settings import MinerSettings
from debategraph.reader.turns import turns_of
from debategraph.splits import split_by_hash
from debategraph.storage import CARD, MINER
from debategraph.threads import STANCES, Thread, bare_id
from debategraph.training.card import write_card
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.loop import History, fit
from debategraph.training.reader import anchor, calibrate_links, calibrate_stance
from debategraph.training.reader_layout import fit_layout
from debategraph.training.reader_targets import Lesson, annotated_lessons
from debategraph.training.reader_task import ReaderTask
from debategraph.training.settings import READER_TRAINING, TrainSettings


def train_miner(
    *inputs: Any,
    output: str | Path,
    settings: MinerSettings | None = None,
    training: TrainSettings | None = None,
    stance: tuple[Path, Path] | None = None,
    overwrite: bool = False,
) -> History:
    """Fine-tune a reader on brat, CMV XML or annotated threads, and save it in ``output``.

    ``stance`` is a dump and a file that labels its replies ``disagree``, ``neutral`` or
    ``agree``: cheap extra supervision for stances, and so for the links between comments.
    """
    settings, training = settings or MinerSettings(), training or READER_TRAINING
    with staged_folder(output, MINER, overwrite, CARD, resumable=True) as folder:
        threads = _annotated(inputs)
        replies = list(_labelled_replies(*stance)) if stance else []
        shares = (1 - training.validation, training.validation)
        parts = split_by_hash([thread.id for thread in threads], shares, training.seed)
        kept, held = ([threads[i] for i in part] for part in (parts if parts[0] else parts[::-1]))
        lessons, checks = (
            [one for t in part for one in annotated_lessons(t)] for part in (kept, held)
        )
        lessons += replies

        set_seed(training.seed)
        reader = _starting_reader(settings)
        if settings.fine_tune:
            anchor(reader, lessons)
        task = ReaderTask(reader, (lessons, checks), training)
        checkpoint = Checkpoint.of(
            folder, task, [settings, training, threads, [one.stance for one in replies]]
        )
        history = fit(task, training, is_reader(settings.backbone.name), checkpoint)
        fit_layout(reader, (lessons, checks), training.seed)
        frozen = FrozenReader.of(reader)
        calibrate_stance(frozen, checks)
        calibrate_links(frozen, held)

        reader.write(folder)
        adus = sum(len(comment.adus) for thread in threads for comment in thread.comments)
        data = f"{len(threads):,} threads with {adus:,} ADUs, and {len(replies):,} replies labelled by stance"
        write_card(
            folder,
            "Reader",
            f"{data}, from {settings.backbone.name}",
            history,
            [reader.settings, training],
        )
        checkpoint.path.unlink(missing_ok=True)
    return history


def _starting_reader(settings: MinerSettings) -> Reader:
    if not is_reader(name := settings.backbone.name):
        return Reader(settings).eval()
    context = 0 if settings.form == "two-text" else settings.backbone.context_tokens
    reader = Reader.from_pretrained(reader_folder(name), context)
    reader.settings = replace(settings, backbone=reader.settings.backbone)
    return reader


def evaluate_miner(*inputs: Any, miner: str = "bundled") -> dict[str, dict[str, dict[str, float]]]:
    """The scores of ``miner`` and of the rule miner on annotated threads."""
    threads, results = _annotated(inputs), {}
    for name in dict.fromkeys([miner, "rules"]):
        if isinstance(model := Models().miner(name), GoldMiner):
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


def _labelled_replies(dump: Path, labels: Path) -> Iterator[Lesson]:
    turns = {t.comment.id: t for thread in read_threads(dump) for t in turns_of(thread) if t.parent}
    classes = Classes(STANCES)
    for label in read_labels(labels):
        if bare_id(label.id) not in turns:
            raise DebateGraphError(f"{label.place}: {dump} has no reply {label.id!r}")
        if (index := classes.index(label.value, label.place)) >= 0:
            yield Lesson(turns[bare_id(label.id)], index)
