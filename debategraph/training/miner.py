"""From annotated threads to a learned miner."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from accelerate.utils import set_seed
from torch import nn

from debategraph.errors import DebateGraphError
from debategraph.legacy.miner import LearnedMiner
from debategraph.legacy.network import STANCES
from debategraph.legacy.pairs import read_arguments
from debategraph.progress import progress
from debategraph.reader.backbone import Backbone, frozen_backbone
from debategraph.reader.settings import BackboneSettings, MinerSettings
from debategraph.reader.turns import Turn, chunks
from debategraph.splits import split_by_hash
from debategraph.threads import Thread
from debategraph.training.linear import fit_linear
from debategraph.training.loop import History, fit
from debategraph.training.miner_task import Example, MinerTask, read_examples
from debategraph.training.settings import TrainSettings

_FROZEN = TrainSettings(
    epochs=25, batch_size=48, learning_rate=0.02, weight_decay=0, validation=0.2, patience=25
)


def default_training(settings: MinerSettings) -> TrainSettings:
    return (
        replace(_FROZEN, epochs=4, batch_size=4, learning_rate=0.01)
        if settings.fine_tune
        else _FROZEN
    )


def fit_stance(replies: Sequence[tuple[Turn, int]], backbone: BackboneSettings) -> nn.Linear:
    """A linear model of whether a reply disagrees (0), is neutral (1) or agrees (2)."""
    labels, rows = torch.tensor([label for _, label in replies]), []
    if len(labels.unique()) < len(STANCES):
        raise DebateGraphError(f"the stance labels must include each of {', '.join(STANCES)}")
    with progress("Reading labelled replies", len(replies)) as advance:
        for start in range(0, len(replies), 256):
            turns = [turn for turn, _ in replies[start : start + 256]]
            readings = frozen_backbone(backbone).read([turn.texts for turn in turns])
            rows += [read_arguments(*pair).whole for pair in zip(turns, readings, strict=True)]
            advance(len(turns))
    return fit_linear(torch.stack(rows), labels, strength=1e-3)


def fit_miner(
    threads: Sequence[Thread],
    settings: MinerSettings,
    training: TrainSettings,
    stance: nn.Linear | None = None,
) -> tuple[LearnedMiner, Backbone | None, History]:
    """The miner, its backbone if that was fine-tuned, and the history of its validation.

    With a frozen backbone training is quick, so once the validation threads have given the
    temperatures, it is done again on all the threads.
    """
    set_seed(training.seed)
    tuned = Backbone(settings.backbone) if settings.fine_tune else None
    examples: dict[Turn, Example] = {}
    with progress("Reading comments", sum(len(thread.comments) for thread in threads)) as advance:
        for chunk in chunks(threads):
            read_examples(chunk.turns, chunk.read(settings.backbone), settings, examples)
            advance(len(chunk.turns))
    turns = [turn for turn in examples if turn.comment.annotated]
    if not any(turn.comment.adus for turn in turns):
        raise DebateGraphError("the input has no ADUs to learn from")

    def trained(kept: list[Turn], held: list[Turn]) -> tuple[LearnedMiner, History]:
        miner = LearnedMiner(frozen_backbone(settings.backbone).dim, settings)
        miner.tagger.scale.fit(torch.cat([examples[turn].clauses.x for turn in kept]))
        miner.linker.scale.fit(torch.cat([examples[turn].arguments.x for turn in kept]))
        if stance:
            miner.linker.stance.load_state_dict(stance.state_dict())
        task = MinerTask(miner, examples, (kept, held), training.batch_size, tuned)
        history = fit(task, training)
        task.calibrate()
        return miner.cpu(), history

    shares = (1 - training.validation, training.validation)
    parts = split_by_hash([turn.thread.id for turn in turns], shares, training.seed)
    kept, held = ([turns[i] for i in part] for part in (parts if parts[0] else parts[::-1]))
    miner, history = trained(kept, held)
    if held and not tuned:
        temperature, miner = miner.linker.temperature, trained(turns, [])[0]
        miner.linker.temperature.copy_(temperature)
    return miner, tuned, history
