"""Train the direction model's adapter. After an interruption, the same command goes on.

It makes one pass over the examples, so the losses are of examples not yet seen.
"""

import random
from pathlib import Path

import torch
from accelerate.utils import set_seed
from torch import Tensor
from transformers import AutoModelForSequenceClassification

import debategraph as dg
from benchmarks.common import arguments
from benchmarks.direction_data import Example, forum_threads, training_examples
from debategraph.mining.direction import WINDOW_TOKENS
from debategraph.mining.settings import DIRECTION_FOLDER, DIRECTIONS
from debategraph.seen import TrainingRecord, text_fingerprint
from debategraph.text.adapters import AdaptedDeberta, Adapter, add_adapter
from debategraph.text.hub import PretrainedFiles
from debategraph.text.large_model import BASE
from debategraph.text.windows import batches_by_length
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.loop import AdapterTask, Terms, fit

BATCH_TOKENS, BATCH_EXAMPLES = 720, 20
TRAINING = dg.TrainSettings(epochs=1, learning_rate=6e-4, weight_decay=0.0)
SIDE_WEIGHT = 0.3
Batch = list[tuple[Example, list[int]]]


class DirectionTask(AdapterTask):
    def __init__(
        self, files: PretrainedFiles, examples: list[Example], ids: list[list[int]]
    ) -> None:
        super().__init__()
        model = files.model(AutoModelForSequenceClassification)
        self.states = AdaptedDeberta(model.deberta, files.tokenizer())
        self.model = add_adapter(model, files.name, files.revision)
        order = list(batches_by_length(list(map(len, ids)), BATCH_TOKENS))
        random.Random(0).shuffle(order)
        self.batches = [[(examples[i], ids[i]) for i in batch] for batch in order]

    def training_batches(self, seed: int) -> list[Batch]:
        return self.batches

    def forward(self, batch: Batch) -> Terms:
        model = self.model.get_base_model()
        states = self.states([ids for _, ids in batch])
        first_tokens = torch.stack([own[:1] for own in states])
        log_p = model.classifier(model.pooler(first_tokens)).log_softmax(1)
        terms: dict[str, Tensor] = {}
        for (example, _), row in zip(batch, log_p, strict=True):
            loss = _loss(row, example) / BATCH_EXAMPLES
            terms[example.source] = terms.get(example.source, 0) + loss
        return dict(terms)


def _loss(log_p: Tensor, example: Example) -> Tensor:
    """Cross-entropy. A post may not show its author's side: it is then "neither", and the side a toss-up."""
    right = log_p[DIRECTIONS.index(example.label)]
    if example.source != "posts":
        return -right
    pro, neither, con = log_p
    given_a_side = right - torch.logaddexp(pro, con)
    return -torch.log(right.exp() + neither.exp() / 2) - SIDE_WEIGHT * given_a_side


def main() -> None:
    args = arguments(__doc__, output=DIRECTION_FOLDER, work=Path("benchmark-work/direction"))
    args.work.mkdir(parents=True, exist_ok=True)
    examples = training_examples(args.data)
    random.Random(0).shuffle(examples)  # texts of one length share a batch, whatever their source
    files = PretrainedFiles(BASE)
    pairs = [(example.text, example.proposition) for example in examples]
    ids = files.tokenizer()(pairs, truncation=True, max_length=WINDOW_TOKENS)["input_ids"]
    print(f"{len(ids):,} examples, {sum(map(len, ids)):,} tokens", flush=True)

    set_seed(TRAINING.seed)
    task = DirectionTask(files, examples, ids)
    checkpoint = Checkpoint.of(args.work, task, (TRAINING, examples))
    fit(task, TRAINING, checkpoint=checkpoint, log=print)

    Adapter(task.model, torch.half).write(args.output)
    claims = TrainingRecord(frozenset(text_fingerprint(example.text) for example in examples))
    posts = TrainingRecord.of_labels((t, range(len(t.comments))) for t in forum_threads(args.data))
    (claims | posts).write(args.output)


if __name__ == "__main__":
    main()
