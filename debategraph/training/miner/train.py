"""Annotated threads to a miner folder, and a miner's scores on annotated threads."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from debategraph.building.loading import ModelLoader
from debategraph.data.sources import backbone_record, miner_record
from debategraph.devices import seeded
from debategraph.errors import DebateGraphError
from debategraph.evaluation.metrics import can_judge, judge_gain, too_few
from debategraph.ingestion.reading import read_threads
from debategraph.labels.classes import Classes
from debategraph.labels.files import read_labels
from debategraph.labels.table import SPLITS, Item, Labels, split_by_hash
from debategraph.mining.miners import FrozenMiner, GoldMiner
from debategraph.mining.model import ArgumentMiner
from debategraph.mining.settings import MinerSettings, is_miner_model, miner_folder
from debategraph.progress import log
from debategraph.seen import ThreadFingerprints
from debategraph.storage.formats import CARD, MINER
from debategraph.storage.outputs import staged_folder
from debategraph.text.languages import languages_of
from debategraph.text.turns import turns_of
from debategraph.threads import STANCES, Thread, bare_id
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.loop import History, fit
from debategraph.training.miner.calibration import (
    anchor,
    calibrate_links,
    calibrate_stance,
    fit_layout,
    stance_guesses,
)
from debategraph.training.miner.scores import MinerEvaluation
from debategraph.training.miner.task import (
    MinerExample,
    MinerTask,
    annotated_examples,
    examples_record,
)
from debategraph.training.reporting import write_card
from debategraph.training.settings import MINER_TRAINING, TrainSettings
from debategraph.wording import many

FOLDS = 3
ENOUGH_TESTED = 500  # labels, after which the other folds are not trained


class NothingToTrainOnError(DebateGraphError):
    """Every annotated thread is kept for validation or testing."""


def train_miner(
    *inputs: Any,
    output: str | Path,
    settings: MinerSettings | None = None,
    training: TrainSettings | None = None,
    stance: tuple[Path, Path] | None = None,
    overwrite: bool = False,
    cross_validate: bool = True,
) -> History:
    """Fine-tune a miner on brat, CMV XML or annotated threads, and save it in ``output``.

    Args:
        inputs: annotated threads, in any form that :func:`read_threads` takes.
        output: the folder of the new miner, which ``miner`` in a build can then name.
        settings: what to start from, and the miner's form. By default the bundled miner is fine-tuned.
        training: the epochs, the learning rate and the share of threads for validation.
        stance: a dump, and a file that labels its replies ``disagree``, ``neutral`` or ``agree``:
            cheap extra supervision for stances. Threads with the split ``test`` there are not
            used, even if they are annotated, and those with ``validation`` choose the epoch.
        overwrite: replace an earlier miner in ``output``.
        cross_validate: with ``stance``, train up to three more times, each without some threads, to
            say whether the stances gain over those of the miner that it started from.

    Returns:
        The losses of every epoch, which epoch was kept, and that verdict in ``notes``.
    """
    settings, training = settings or MinerSettings(), training or MINER_TRAINING
    with staged_folder(output, MINER, overwrite, CARD, resumable=True) as folder:
        threads = _annotated(inputs)
        by_split = _labelled_replies(*stance) if stance else {name: [] for name in SPLITS}
        verdicts = []
        if stance and cross_validate and is_miner_model(settings.backbone.name):
            verdicts.append(_cross_validated(threads, by_split, settings, training))
        model, history, data = _trained(threads, by_split, settings, training, folder)
        model.write(folder)
        history.notes += verdicts
        if tests := len(by_split["test"]):
            history.notes.append(f"Set aside {many(tests, 'label')} of the test split")
        data += f", from {settings.backbone.name}"
        write_card(folder, "Argument miner", data, history, [model.settings, training])
    return history


def _trained(
    threads: list[Thread],
    by_split: dict[str, list[MinerExample]],
    settings: MinerSettings,
    training: TrainSettings,
    folder: Path | None = None,
) -> tuple[ArgumentMiner, History, str]:
    """A calibrated miner, its history, and its data in words. ``folder`` holds a checkpoint."""
    kept, held = _split(threads, by_split, training)
    threads, replies = kept + held, by_split["train"] + by_split["validation"]
    examples = [example for thread in kept for example in annotated_examples(thread)]
    checks = [example for thread in held for example in annotated_examples(thread)]
    examples += by_split["train"]
    checks += by_split["validation"]

    with seeded(training.seed):
        model = _starting_model(settings, [example.turn.comment.text for example in examples])
        if settings.fine_tune:
            anchor(model, examples)
        task = MinerTask(model, (examples, checks), training)
        stances = [(reply.turn.texts, reply.stance) for reply in replies]
        choices = [settings, training, kept, held, stances, len(checks)]
        checkpoint = Checkpoint.of(folder, task, choices) if folder else None
        history = fit(task, training, is_miner_model(settings.backbone.name), checkpoint)
        fit_layout(model, (examples, checks), training.seed)
    frozen = FrozenMiner(model)
    calibrate_stance(frozen, checks)
    calibrate_links(frozen, held)
    if checkpoint:
        checkpoint.path.unlink(missing_ok=True)

    model.trained_on = backbone_record(settings.backbone.name) | examples_record(examples + checks)
    adus = sum(len(comment.adus) for thread in threads for comment in thread.comments)
    data = f"{len(threads):,} threads with {adus:,} ADUs, and {len(replies):,} replies labelled by stance"
    return model, history, data


def _cross_validated(
    threads: list[Thread],
    by_split: dict[str, list[MinerExample]],
    settings: MinerSettings,
    training: TrainSettings,
) -> str:
    """Whether such training gains on stances, in words. Each fold's threads are a test split."""
    record = backbone_record(settings.backbone.name)
    labelled = {reply.turn.thread.id: reply.turn.thread for reply in by_split["train"]}
    unseen = {
        name for name, t in labelled.items() if not record.has_labels_in(ThreadFingerprints(t))
    }
    judgeable = [r.turn.thread.id for r in by_split["train"] if r.turn.thread.id in unseen]
    if not can_judge(judgeable):
        return too_few(judgeable)
    tested = list[MinerExample]()
    guesses = list[int]()
    for fold in range(FOLDS):
        aside = set(sorted(unseen)[fold::FOLDS])
        test = [reply for reply in by_split["train"] if reply.turn.thread.id in aside]
        train = [reply for reply in by_split["train"] if reply.turn.thread.id not in aside]
        splits = by_split | {"train": train, "test": by_split["test"] + test}
        log.info(f"Cross-validating: fold {fold + 1} of {FOLDS}.")
        try:
            model, *_ = _trained(threads, splits, settings, training)
        except NothingToTrainOnError:  # these stance labels are in every annotated thread
            continue
        guesses += stance_guesses(FrozenMiner(model), [reply.turn for reply in test]).tolist()
        tested += test
        if len(tested) >= ENOUGH_TESTED:
            break
    if not tested:
        return too_few([])
    untouched = FrozenMiner(ArgumentMiner.from_pretrained(miner_folder(settings.backbone.name)))
    gains, verdict = judge_gain(
        np.array([reply.stance for reply in tested]),
        np.array(guesses),
        stance_guesses(untouched, [reply.turn for reply in tested]),
        [reply.turn.thread.id for reply in tested],
        "cross-validated by thread",
    )
    return verdict if gains else f"{verdict}. For stances, keep the untouched miner"


def _split(
    threads: list[Thread], replies: dict[str, list[MinerExample]], training: TrainSettings
) -> tuple[list[Thread], list[Thread]]:
    """The annotated threads for training and for validation. One with stance labels follows their split."""
    tested, validated = (examples_record(replies[name]) for name in ("test", "validation"))
    free, held = list[Thread](), list[Thread]()
    for thread in threads:
        fingerprints = ThreadFingerprints(thread)
        if not tested.has_labels_in(fingerprints):
            (held if validated.has_labels_in(fingerprints) else free).append(thread)
    if not free:
        raise NothingToTrainOnError(
            "no annotated thread is left to train on: the stance labels keep them all for "
            "validation or testing"
        )
    if held:
        return free, held
    shares = (1 - training.validation, training.validation)
    kept, drawn = split_by_hash([thread.id for thread in free], shares, training.seed)
    if not kept:  # too few threads to spare any
        return free, []
    return [free[i] for i in kept], [free[i] for i in drawn]


def _starting_model(settings: MinerSettings, texts: list[str]) -> ArgumentMiner:
    """It will know the languages of ``texts``, beside those that it knows already."""
    languages = languages_of(texts).union(settings.languages)
    if not is_miner_model(name := settings.backbone.name):
        return ArgumentMiner(replace(settings, languages=tuple(sorted(languages)))).eval()
    context = 0 if settings.form == "two-text" else settings.backbone.context_tokens
    model = ArgumentMiner.from_pretrained(miner_folder(name), context)
    languages.update(model.settings.known_languages or ())
    model.settings = replace(
        settings, backbone=model.settings.backbone, languages=tuple(sorted(languages))
    )
    return model


def evaluate_miner(*inputs: Any, miner: str = "bundled") -> dict[str, dict[str, dict[str, float]]]:
    """Score a miner, and the rule miner beside it, on annotated threads.

    Threads that the miner was trained or tuned on are left out for both. If that is all of them,
    it gets no score, and the rule miner is scored alone.

    Args:
        inputs: annotated threads, in any form that :func:`read_threads` takes.
        miner: ``bundled``, ``rules`` or a folder.

    Returns:
        By the miner's name and then by ``end to end``, ``gold spans`` or ``by sentence``: each F1.
    """
    threads, results = _annotated(inputs), {}
    models = {name: ModelLoader().miner(name) for name in (miner, "rules")}
    record = miner_record(miner)
    unseen = [thread for thread in threads if not record.has_labels_in(ThreadFingerprints(thread))]
    for note in record.notes(len(threads) - len(unseen), len(threads), "threads", "miner"):
        log.warning(f"{note}.")
    if any(comment.adus for thread in unseen for comment in thread.comments):
        threads = unseen
    else:
        log.warning(f"No score for {miner}: that needs annotated threads which it has not seen.")
        del models[miner]
    for name, model in models.items():
        if isinstance(model, GoldMiner):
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


def _labelled_replies(dump: Path, labels: Path) -> dict[str, list[MinerExample]]:
    """By their split; all are for training if the file names none."""
    replies = [turn for thread in read_threads(dump) for turn in turns_of(thread) if turn.parent]
    by_id = defaultdict(list)
    for number, turn in enumerate(replies):
        by_id[turn.comment.id].append(Item(turn.thread.id, number, -1, unit=turn.thread.id))
    located = []
    for row in read_labels(labels):
        matches = [item for item in by_id[bare_id(row.id)] if row.thread in (None, item.thread)]
        if not matches:
            raise DebateGraphError(f"{row.place}: {dump} has no reply {row.id!r}")
        if len(matches) > 1:
            raise DebateGraphError(
                f"{row.place}: several replies have the id {row.id!r}; add a thread_id column"
            )
        located.append((matches[0], row))
    table = Labels.of("comment", Classes(STANCES), located)
    if table.shared_threads:
        raise DebateGraphError(
            f"{labels}: thread {min(table.shared_threads)} is in several splits; its comments give "
            "each other away, so keep each thread in one split"
        )
    by_split: dict[str, list[MinerExample]] = {name: [] for name in SPLITS}
    for item in table:
        by_split[item.split or "train"].append(MinerExample(replies[item.position], item.y))
    return by_split
