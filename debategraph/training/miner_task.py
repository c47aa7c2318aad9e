"""Training a miner on annotated comments."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.utils import scatter

from debategraph.legacy.clauses import Clauses, read_clauses
from debategraph.legacy.miner import LearnedMiner
from debategraph.legacy.network import link_probabilities, source_numbers
from debategraph.legacy.pairs import Arguments, Pairs, candidate_pairs, read_arguments
from debategraph.reader.backbone import Backbone, Reading
from debategraph.reader.settings import MinerSettings
from debategraph.reader.turns import Turn
from debategraph.training.loop import Task, Terms, shuffled_batches

BACKBONE_RATE = 0.002  # of the networks' learning rate
# L2 penalties on the summed loss, so that more data outweighs them.
TAGGER_PRIOR, LINKER_PRIOR = 24.0, 6.0


@dataclass
class Example:
    """A comment as the network reads it. ``truth`` is -1, 0 or 1 for no link, Attack or Support."""

    clauses: Clauses
    tags: Tensor
    ranges: Tensor
    arguments: Arguments
    pairs: Pairs
    truth: Tensor


def read_examples(
    turns: Sequence[Turn],
    readings: Sequence[Reading],
    settings: MinerSettings,
    known: dict[Turn, Example],
) -> dict[Turn, Example]:
    """Add the examples of ``turns``, parents first, to those that are ``known``."""
    for turn, reading in zip(turns, readings, strict=True):
        clauses, arguments = read_clauses(turn, reading), read_arguments(turn, reading)
        parent = known[turn.parent].arguments if turn.parent in known else None
        context = reading.context if settings.form == "one-window" else None
        pairs = candidate_pairs(turn, arguments, parent, context)
        gold = {
            (r.source[1], *r.target): r.type
            for r in turn.thread.relations
            if r.source[0] == turn.index
        }
        owner = torch.where(pairs.inner, turn.index, turn.parent.index if turn.parent else -1)
        keys = zip(pairs.source.tolist(), owner.tolist(), pairs.target.tolist(), strict=True)
        truth = torch.tensor(
            [int(gold[k] == "Support") if k in gold else -1 for k in keys], dtype=torch.long
        )
        adus = turn.comment.adus
        known[turn] = Example(
            clauses, clauses.tags(adus), clauses.covering(adus), arguments, pairs, truth
        )
    return known


class MinerTask(Task):
    """Tags, links and types together. With a ``backbone``, that is read afresh and trained too."""

    def __init__(
        self,
        miner: LearnedMiner,
        examples: dict[Turn, Example],
        split: tuple[list[Turn], list[Turn]],
        batch_size: int,
        backbone: Backbone | None = None,
    ) -> None:
        super().__init__()
        self.miner, self.backbone = miner, backbone
        self.examples, self.split, self.batch_size = examples, split, batch_size
        self.adus = max(sum(len(turn.comment.adus) for turn in split[0]), 1)

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        tuned = [(list(self.backbone.parameters()), BACKBONE_RATE)] if self.backbone else []
        return [(list(self.miner.parameters()), 1.0), *tuned]

    def training_batches(self, seed: int) -> list[list[Turn]]:
        return shuffled_batches(self.split[0], self.batch_size, seed)

    def validation_batches(self) -> list[list[Turn]]:
        return shuffled_batches(self.split[1], self.batch_size, 0)

    def forward(self, turns: list[Turn]) -> Terms:
        logits, examples = self._pair_scores(turns)
        emissions, mask = self.miner.tagger([example.clauses for example in examples])
        tags = pad(pad_sequence([example.tags for example in examples], True), (0, 1))
        likelihood = self.miner.tagger.crf.log_likelihood(emissions, tags.to(mask.device), mask)
        link, kind = _relation_losses(logits, examples)
        adus = max(sum(len(example.ranges) for example in examples), 1)
        terms = {"tags": -likelihood.sum() / adus, "links": link / adus, "types": kind / adus}
        if self.training:
            priors = ((self.miner.tagger, TAGGER_PRIOR), (self.miner.linker, LINKER_PRIOR))
            squares = [
                w * p.square().sum() for m, w in priors for p in m.parameters() if p.requires_grad
            ]
            terms["penalty"] = torch.stack(squares).sum() / (2 * self.adus)
        return dict(terms)

    def _pair_scores(self, turns: list[Turn]) -> tuple[Tensor, list[Example]]:
        needed = list(dict.fromkeys([*turns, *(turn.parent for turn in turns if turn.parent)]))
        known = self.examples
        if self.backbone:
            ordered = sorted(needed, key=lambda turn: turn.index)
            readings = self.backbone([turn.texts for turn in ordered])
            known = read_examples(ordered, readings, self.miner.settings, {})
        examples, linker = [known[turn] for turn in needed], self.miner.linker
        vectors = linker.adu_vectors(
            [e.clauses for e in examples],
            [e.ranges for e in examples],
            [e.arguments for e in examples],
        )
        parents = [vectors[needed.index(turn.parent)] if turn.parent else None for turn in turns]
        examples, vectors = examples[: len(turns)], vectors[: len(turns)]
        return linker.pair_scores([e.pairs for e in examples], vectors, parents), examples

    @torch.no_grad()
    def calibrate(self) -> None:
        """Choose the temperatures that give the validation links and types the least loss."""
        scored = [self._pair_scores(turns) for turns in self.validation_batches()]
        if not scored:
            return
        logits, examples = torch.cat([s[0] for s in scored]), [e for s in scored for e in s[1]]
        choices = [1.0, 0.7, 0.85, 1.15, 1.3, 1.5, 1.75, 2.0]
        losses = [_relation_losses(logits / choice, examples) for choice in choices]
        for column in range(2):
            values = [float(pair[column]) for pair in losses]
            self.miner.linker.temperature[column] = choices[values.index(min(values))]


def _relation_losses(logits: Tensor, examples: list[Example]) -> tuple[Tensor, Tensor]:
    """The summed negative log-likelihoods of the links, and of their types."""
    counts = [len(example.ranges) for example in examples]
    source = source_numbers([example.pairs for example in examples], counts).to(logits.device)
    truth = torch.cat([example.truth for example in examples]).to(logits.device)
    linked, (pair, unlinked) = truth >= 0, link_probabilities(logits[:, 0], source, sum(counts))
    right = scatter(pair[linked], source[linked], dim_size=sum(counts))
    right = torch.where(
        torch.isin(torch.arange(len(right)).to(source), source[linked]), right, unlinked
    )
    # Annotated debates attack far more than other forums do, so between comments the two types
    # weigh the same: otherwise every plain answer to a question comes out as an Attack.
    between = ~torch.cat([example.pairs.inner for example in examples]).to(logits.device)[linked]
    supports = truth[linked].to(logits)
    share = (supports[between].sum() + 1) / (between.sum() + 2)
    weight = torch.where(between, 0.5 / torch.where(supports > 0, share, 1 - share), 1)
    kind = binary_cross_entropy_with_logits(logits[linked, 1], supports, weight, reduction="sum")
    return -right.clamp(min=1e-9).log().sum(), kind
