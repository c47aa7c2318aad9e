"""Train the bundled miner. After an interruption, the same command goes on from its last epoch.

The first stage leaves the 4forums community out, and is kept in ``--work`` so that
``benchmarks.miner`` can score a community that it never saw. The second and the third each
go on from it with all five, the third with noise, and the miner is the mean of their weights.

``--only record`` writes the record of what the miner learns from, and trains nothing.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from accelerate.utils import set_seed
from torch import Tensor, nn

import debategraph as dg
from benchmarks.common import arguments
from benchmarks.data import digest
from benchmarks.linear import fit_linear
from benchmarks.miner_data import COMMUNITIES, MinerData
from debategraph.mining.miners import FrozenMiner
from debategraph.mining.model import ArgumentMiner
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import BUNDLED, MINER
from debategraph.storage.outputs import replacing, staged_folder
from debategraph.storage.weights import load_tensors, save_tensors
from debategraph.text.frozen import sentence_vectors
from debategraph.text.settings import SENTENCE_ENCODER
from debategraph.text.turns import Chunk
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.loop import fit
from debategraph.training.miner.calibration import calibrate_links, calibrate_stance, fit_layout
from debategraph.training.miner.task import (
    MinerExample,
    MinerTask,
    annotated_examples,
    examples_record,
    stance_examples,
)

LEFT_OUT = "board"
SETTINGS = dg.MinerSettings(dg.BackboneSettings(f"longformer:{SENTENCE_ENCODER}", 0))
TRAINING = dg.TrainSettings(epochs=1, batch_size=20, learning_rate=1.2e-3, weight_decay=0.05)
SCORE_STRENGTHS = {"emotion": 2e-3, "toxicity": 3e-3, "fallacy": 1e-2}
FIRST_WEIGHTS = {"meaning": 4.0, "types": 0.0}  # while new heads pull at the backbone
MASKED, NOISY_DROPOUT = 0.12, 0.5
JOINT_ROWS = {"emotion": 4000, "toxicity": 700, "fallacy": 600}
BOARD_PAIRS = {False: slice(600), True: slice(-900, None)}  # a noisy stage learns from other ones


def annotated(data: MinerData, part: str, left_out: str | None = None) -> list[MinerExample]:
    communities = (name for name in COMMUNITIES if name != left_out)
    threads = [t for name in communities for t in data.model_labelled(name, part, crowd=True)]
    found = [example for thread in threads for example in annotated_examples(thread, cuts=False)]
    for _ in range(1 + (part == "train")):  # the only boundaries inside sentences count twice
        found += [
            example for thread in data.annotated(part) for example in annotated_examples(thread)
        ]
    return found


def examples(data: MinerData, part: str, left_out: str | None, pairs: slice) -> list[MinerExample]:
    found = annotated(data, part, left_out)
    if part == "train":
        replies = [*data.more_pairs(), *(() if left_out else data.board_pairs(pairs))]
        found += [example for thread in replies for example in stance_examples(thread)]
        for score, count in JOINT_ROWS.items():
            found += sorted(
                data.scored(score, part), key=lambda one: digest(one.turn.comment.text)
            )[:count]
        found += data.claims(2500)
    return found


def teach_meanings(found: list[MinerExample], store: Path) -> None:
    """Give lone texts and half of the other comments the untouched encoder's sentence vectors."""
    known = load_tensors(store) if store.exists() else {}
    taught = [one for one in found if not one.turn.thread.id or digest(one.turn.comment.text) % 2]
    texts = [[one.turn.comment.text[a:b] for a, b in one.turn.sentences] for one in taught]
    keys = [f"{digest(repr(own)):x}" for own in texts]
    if new := {key: own for key, own in zip(keys, texts, strict=True) if key not in known}:
        flat = [text for own in new.values() for text in own]
        vectors = torch.from_numpy(sentence_vectors(flat, precision="full"))
        known |= dict(zip(new, vectors.half().split(list(map(len, new.values()))), strict=True))
        with replacing(store) as path:
            save_tensors(known, path)
    for example, key in zip(taught, keys, strict=True):
        example.meaning = known[key]


def stage(
    data: MinerData,
    folder: Path,
    start: Callable[[], ArgumentMiner],
    left_out: str | None,
    training: dg.TrainSettings,
    noisy: bool = False,
) -> None:
    if folder.exists():
        return
    pairs = BOARD_PAIRS[noisy]
    split = examples(data, "train", left_out, pairs), examples(data, "validation", left_out, pairs)
    teach_meanings(split[0] + split[1], folder.parent / "teacher.safetensors")
    set_seed(training.seed)
    task = MinerTask(start(), split, training, MASKED * noisy)
    for module in task.model.heads.sentences.modules():
        if noisy and isinstance(module, nn.Dropout):
            module.p = NOISY_DROPOUT
    task.model.trained_on |= examples_record(split[0] + split[1])
    task.weights |= FIRST_WEIGHTS if left_out else {}
    checkpoint = Checkpoint.of(folder.parent, task, training)
    for epoch in fit(task, training, checkpoint=checkpoint).epochs:
        print(folder.name, epoch, flush=True)
    average(task, checkpoint.weights())  # the best epoch with the last
    if left_out:  # this stage is scored as it is
        fit_layout(task.model, split)
    with staged_folder(folder, MINER) as staged:
        task.model.write(staged)


def average(model: nn.Module, other: dict[str, Tensor]) -> None:
    """The mean of two sets of weights that began alike validates better than either."""
    model.load_state_dict(
        {k: (v.cpu() + other[k].cpu()) / 2 for k, v in model.state_dict().items()}
    )


def sentence_states(frozen: FrozenMiner, found: list[MinerExample]) -> tuple[Tensor, Tensor]:
    """What the info scores read of lone texts, and the texts' flags."""
    rows = []
    for start in range(0, len(found), 512):
        output = frozen(Chunk([one.turn for one in found[start : start + 512]]))
        rows.append(output.encoded.sentence_means.cpu())
    return torch.cat(rows), torch.cat([one.scores for one in found])


def calibration_threads(
    data: MinerData,
) -> tuple[list[MinerExample], list[dg.Thread], list[dg.Thread]]:
    """The stances, the threads with true spans and the threads of sentences to calibrate on."""
    held = {name: data.model_labelled(name, "validation", crowd=True) for name in COMMUNITIES}
    stances = held | {"politics": data.agreement("validation")}  # the same groups, with more pairs
    return (
        [one for own in stances.values() for thread in own for one in stance_examples(thread)],
        data.annotated("validation"),
        [thread for own in held.values() for thread in own],
    )


def record(data: MinerData) -> TrainingRecord:
    """All that the stages and ``finish`` train or tune on."""
    stances, spans, sentences = calibration_threads(data)
    used = stances + [one for thread in spans + sentences for one in annotated_examples(thread)]
    for part in ("train", "validation"):
        for pairs in BOARD_PAIRS.values():
            used += examples(data, part, None, pairs)
    for name in SCORE_STRENGTHS:
        used += data.scored(name, "train")
    return examples_record(used)


@torch.no_grad()
def finish(data: MinerData, model: ArgumentMiner, output: Path) -> None:
    """Fit the info scores on all their rows, and calibrate, both on the path that users run."""
    frozen = FrozenMiner(model)
    scores = frozen.model.heads.scores
    for name, strength in SCORE_STRENGTHS.items():
        x, flags = sentence_states(frozen, data.scored(name, "train"))
        own = ~flags[0].isnan()
        layer = fit_linear(x, flags[:, own], strength).to(scores.weight)
        scores.weight[own], scores.bias[own] = layer.weight, layer.bias
    stances, spans, sentences = calibration_threads(data)
    calibrate_stance(frozen, stances)
    calibrate_links(frozen, spans, sentences)
    frozen.model.trained_on = record(data)
    with staged_folder(output, MINER, overwrite=True) as folder:
        frozen.model.write(folder)


def main() -> None:
    args = arguments(__doc__, output=BUNDLED / "miner", work=Path("benchmark-work/miner"), only="")
    data = MinerData(args.data)
    if args.only == "record":
        record(data).write(args.output)
        return
    first, second, third = (args.work / name for name in ("first", "second", "third"))
    args.work.mkdir(parents=True, exist_ok=True)
    stage(data, first, lambda: ArgumentMiner(SETTINGS, data.scores), LEFT_OUT, TRAINING)
    longer = replace(TRAINING, epochs=2, learning_rate=9e-4, seed=1)
    stage(data, second, lambda: ArgumentMiner.from_pretrained(first), None, longer)
    other = replace(TRAINING, seed=2)
    stage(data, third, lambda: ArgumentMiner.from_pretrained(first), None, other, noisy=True)
    model = ArgumentMiner.from_pretrained(second)
    average(model, ArgumentMiner.from_pretrained(third).state_dict())
    fit_layout(model, (annotated(data, "train"), annotated(data, "validation")))
    finish(data, model, args.output)


if __name__ == "__main__":
    main()
