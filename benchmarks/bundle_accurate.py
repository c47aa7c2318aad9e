"""Train the accurate miner's adapter and heads. After an interruption, the same command goes on.

It makes one pass over the examples, so the losses are of examples not yet seen.
"""

import random
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import torch
from accelerate.utils import set_seed
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as binary_loss
from torch.nn.functional import cross_entropy, one_hot
from transformers import AutoModelForSequenceClassification

import debategraph as dg
from benchmarks.bundle_miner import calibration_threads
from benchmarks.common import arguments
from benchmarks.miner_data import COMMUNITIES, MinerData
from debategraph.building.loading import ModelLoader
from debategraph.mining.accurate import (
    LAYERS,
    PARENT_TOKENS,
    AccurateMiner,
    PairInput,
    PairMiner,
    pair_inputs,
)
from debategraph.mining.model import MinerOutput
from debategraph.mining.settings import ACCURATE_FOLDER
from debategraph.storage.weights import save_tensors
from debategraph.text.adapters import AdaptedDeberta, Adapter, add_adapter
from debategraph.text.hub import PretrainedFiles
from debategraph.text.large_model import BASE, LargeModel
from debategraph.text.turns import Chunk, Turn
from debategraph.threads import STANCES
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.loop import AdapterTask, Terms, fit
from debategraph.training.miner.calibration import calibrate_links, calibrate_stance
from debategraph.training.miner.task import (
    WEIGHTS,
    MinerExample,
    annotated_examples,
    label_losses,
    stance_examples,
)

BATCH_CHARACTERS, BATCH_EXAMPLES = 3600, 8
TRAINING = dg.TrainSettings(epochs=1, learning_rate=4e-4, weight_decay=0.0)
HEADS_RATE = 1.5  # of the adapter's
PEOPLE_REPEATS = 3  # the only boundaries inside sentences are in a few threads
MODEL_SHARE = 0.35  # of a stance's target, where the crowd and the language model both gave one
LOSS_WEIGHTS = WEIGHTS | {"stance": 3.0, "kinds": 0.6, "attacks": 0.5}
Batch = list[MinerExample]


def training_examples(data: MinerData) -> tuple[list[MinerExample], dict[Turn, int]]:
    """The examples, and the language model's stance for each reply that it labelled."""
    examples, second_stances = [], {}
    for name in COMMUNITIES:
        versions = (data.model_labelled(name, "train", crowd) for crowd in (True, False))
        for thread, as_labelled in zip(*versions, strict=True):
            for example in annotated_examples(thread, cuts=False):
                examples.append(example)
                if stance := as_labelled.comments[example.turn.index].stance:
                    second_stances[example.turn] = STANCES.index(stance)
    for thread in data.annotated("train"):
        examples += annotated_examples(thread) * PEOPLE_REPEATS
    for thread in chain(data.more_pairs(), data.board_pairs()):
        examples += stance_examples(thread)
    return examples, second_stances


def batches(examples: list[MinerExample]) -> list[Batch]:
    """Shuffled, and each of about the same cost."""
    found, room = list[Batch](), 0
    for example in random.Random(0).sample(examples, len(examples)):
        if room <= 0:
            found.append([])
            room = BATCH_CHARACTERS
        text, parent = example.turn.texts
        found[-1].append(example)
        room -= len(text) + min(len(parent or ""), 4 * PARENT_TOKENS)
    return found


class AccurateTask(AdapterTask):
    """The heads start as the fast miner's, but for the layers that read token states."""

    def __init__(self, examples: list[MinerExample], second_stances: dict[Turn, int]) -> None:
        super().__init__()
        files = PretrainedFiles(BASE)
        model, self.tokenizer = files.model(AutoModelForSequenceClassification), files.tokenizer()
        self.states = AdaptedDeberta(model.deberta, self.tokenizer, LAYERS)
        self.large = add_adapter(model, files.name, files.revision)
        self.miner = PairMiner(files.config.hidden_size)
        self.fast = ModelLoader().frozen_miner()
        self.batches, self.second_stances = batches(examples), second_stances

        shapes = {name: weight.shape for name, weight in self.miner.heads.state_dict().items()}
        learned = self.fast.model.heads.state_dict().items()
        self.miner.heads.load_state_dict(
            {name: weight for name, weight in learned if shapes.get(name) == weight.shape}, False
        )
        with torch.no_grad():
            sample = [self._states(self._inputs(batch)) for batch in self.batches[:4]]
        self.miner.standardise.fit(torch.cat(list(chain(*sample))))

    def train(self, mode: bool = True) -> "AccurateTask":
        super().train(mode)
        self.large.eval()
        return self

    def training_batches(self, seed: int) -> list[Batch]:
        return self.batches

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        adapter = [weight for weight in self.large.parameters() if weight.requires_grad]
        return [(adapter, 1.0), (list(self.miner.parameters()), HEADS_RATE)]

    def forward(self, examples: Batch) -> Terms:
        inputs = self._inputs(examples)
        output = self.miner(inputs, iter(self._states(inputs)), self.large.get_base_model())
        sums = label_losses(self.miner.heads.tagger, output, examples)
        if replies := [examples[i] for i in output.replies]:
            sums["stance"] = self._stance_loss(output, replies)
            sums["attacks"] = _attack_loss(output, replies)
        return {name: LOSS_WEIGHTS[name] * total / BATCH_EXAMPLES for name, total in sums.items()}

    def _inputs(self, examples: Batch) -> list[PairInput]:
        turns = [example.turn for example in examples]
        with_parents = dict.fromkeys(filter(None, [turn.parent for turn in turns] + turns))
        output = self.fast(Chunk(list(with_parents)))
        return pair_inputs(self.tokenizer, output, self.fast.vectors, turns)

    def _states(self, inputs: list[PairInput]) -> list[Tensor]:
        return self.states([window.ids for one in inputs for window in one.windows])

    def _stance_loss(self, output: MinerOutput, replies: Batch) -> Tensor:
        """Both labels are noisy, so where there are two their mixture is the target."""
        known = [i for i, reply in enumerate(replies) if reply.stance is not None]
        labels = [
            (replies[i].stance, self.second_stances.get(replies[i].turn, replies[i].stance))
            for i in known
        ]
        first, second = one_hot(torch.tensor(labels).reshape(-1, 2).long().T, len(STANCES))
        target = (1 - MODEL_SHARE) * first + MODEL_SHARE * second
        logits = output.stance_logits[known]
        return cross_entropy(logits, target.to(logits), reduction="sum", label_smoothing=0.03)


def _attack_loss(output: MinerOutput, replies: Batch) -> Tensor:
    """Attack or Support, for the pairs of sentences that are linked."""
    flags = [
        (pair in (reply.inter or ()), pair in reply.attacks)
        for reply, pairs in zip(replies, output.inter_pairs, strict=True)
        for pair in zip(pairs.source.tolist(), pairs.target.tolist(), strict=True)
    ]
    is_link, is_attack = output.attack_logits.new_tensor(flags).reshape(-1, 2).T
    return binary_loss(output.attack_logits, is_attack, is_link, reduction="sum")


class Remembering:
    """Stands in for a large model, and reads each window once. ``tokens`` counts all that is asked."""

    def __init__(self, large: LargeModel) -> None:
        self.large, self.model, self.tokenizer = large, large.model, large.tokenizer
        self.states: dict[tuple[int, ...], Tensor] = {}
        self.tokens = 0

    def read(self, windows: Sequence[list[int]]) -> Iterator[Tensor]:
        self.tokens += sum(map(len, windows))
        new = [ids for ids in windows if tuple(ids) not in self.states]
        self.states.update(zip(map(tuple, new), self.large.read(new), strict=True))
        return (self.states[tuple(ids)] for ids in windows)


def calibrate(data: MinerData, folder: Path) -> None:
    """On the fast miner's validation threads, and on the path that users run."""
    fast, path = ModelLoader().frozen_miner(), folder / "calibration.safetensors"
    save_tensors({"links": fast.calibration, "stance": fast.stance_calibration}, path)
    miner = AccurateMiner(fast, folder=folder)
    miner.large = Remembering(miner.large)
    stances, spans, sentences = calibration_threads(data)
    calibrate_stance(miner, stances)
    calibrate_links(miner, spans, sentences)
    save_tensors({"links": miner.calibration, "stance": miner.stance_calibration}, path)


def main() -> None:
    work = Path("benchmark-work/accurate")
    args = arguments(__doc__, output=ACCURATE_FOLDER, work=work)
    args.work.mkdir(parents=True, exist_ok=True)
    data = MinerData(args.data)
    set_seed(TRAINING.seed)
    torch.set_flush_denormal(True)
    task = AccurateTask(*training_examples(data))
    print(f"{sum(map(len, task.batches)):,} examples in {len(task.batches):,} batches", flush=True)
    texts = [example.turn.comment.text for batch in task.batches for example in batch]
    checkpoint = Checkpoint.of(args.work, task, (TRAINING, LOSS_WEIGHTS, texts))
    fit(task, TRAINING, checkpoint=checkpoint, log=print)

    Adapter(task.large, torch.half).write(args.output)
    halved = {name: weight.half() for name, weight in task.miner.state_dict().items()}
    save_tensors(halved, args.output / "heads.safetensors")
    calibrate(data, args.output)


if __name__ == "__main__":
    main()
