"""What annotated comments teach the miner, and the losses by which it learns all its jobs together."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as binary_loss
from torch.nn.functional import cross_entropy
from torch_geometric.utils import scatter

from debategraph.mining.heads import LinkScores, Tagger, padded
from debategraph.mining.linking import score_within_sentences
from debategraph.mining.model import ArgumentMiner, MinerOutput
from debategraph.mining.spans import by_sentence, covering
from debategraph.seen import TrainingRecord
from debategraph.text.backbone import TokenStates
from debategraph.text.fast.longformer import encode_packed
from debategraph.text.turns import Turn, turns_of
from debategraph.text.windows import Window
from debategraph.threads import ADU, KINDS, RELATION_TYPES, STANCES, Place, Relation, Stance, Thread
from debategraph.training.loop import Task, Terms
from debategraph.training.settings import TrainSettings

BACKBONE_RATE = 0.12  # of the heads' learning rate
MAX_BACKBONE_RATE = 1.5e-4  # above this a pretrained model forgets
# Every loss is a sum over its sentences or replies, so that one with few rows in a batch stays small.
WEIGHTS = {"units": 0.8, "kinds": 0.4, "tags": 0.7, "inner": 0.6, "within": 0.7, "inter": 0.8}
WEIGHTS |= {"stance": 2.5, "types": 0.6, "meaning": 2.0, "scores": 0.3}
ATTACK_WEIGHT = 8.0  # one inner link in twenty-five is an Attack
RUN_CHARACTERS = 4000
USUAL_COMMENT = 330  # characters: what counts as one comment of a batch


@dataclass
class MinerExample:
    """One comment's targets. What is None, or NaN in a tensor, is not known.

    Attributes:
        units: the ADUs of each sentence that has any.
        inner, inter: (sentence, sentence, type) in the comment; (sentence, the parent's sentence).
        attacks: those of ``inter`` that are Attacks.
        within: (ADU, ADU, type), where the two share a sentence.
        links: (ADU, the place of its target).
        cuts: whether its ADUs tell where inside a sentence a unit starts and ends.
        meaning, scores: for each sentence, a teacher's vector and the info scores.
    """

    turn: Turn
    stance: int | None = None
    units: dict[int, list[int]] | None = None
    inner: set[tuple[int, int, int]] = field(default_factory=set)
    inter: set[tuple[int, int]] | None = None
    within: set[tuple[int, int, int]] = field(default_factory=set)
    cuts: bool = False
    meaning: Tensor | None = None
    scores: Tensor | None = None
    links: set[tuple[int, Place]] = field(default_factory=set)
    attacks: set[tuple[int, int]] = field(default_factory=set)


def annotated_examples(thread: Thread, cuts: bool = True) -> list[MinerExample]:
    """An example of each annotated comment. ``cuts`` says that the ADUs have their true boundaries.

    Links that skip the parent are left out. A reply with no stance takes that of its links.
    """
    turns = turns_of(thread)
    units = [by_sentence(turn.comment.adus, turn.sentences) for turn in turns]
    sentence_of = {
        (index, adu): sentence
        for index, groups in enumerate(units)
        for sentence, adus in groups.items()
        for adu in adus
    }
    outgoing = defaultdict[int, list[Relation]](list)
    for relation in thread.relations:
        if relation.source in sentence_of and relation.target in sentence_of:
            outgoing[relation.source[0]].append(relation)
    examples = []
    for turn in (turn for turn in turns if turn.comment.annotated):
        example = MinerExample(turn, units=units[turn.index], cuts=cuts)
        inter, types = set(), Counter[str]()
        for relation in outgoing[turn.index]:
            source, target = sentence_of[relation.source], sentence_of[relation.target]
            kind = RELATION_TYPES.index(relation.type)
            example.links.add((relation.source[1], relation.target))
            if relation.is_inner and source == target:
                example.within.add((relation.source[1], relation.target[1], kind))
            elif relation.is_inner:
                example.inner.add((source, target, kind))
            elif turn.parent and relation.target[0] == turn.parent.index:
                inter.add((source, target))
                types[relation.type] += 1
                if relation.type == "Attack":
                    example.attacks.add((source, target))
        if turn.parent and not turn.comment.blank:
            stance = turn.comment.stance or _prevailing(types, turn)
            example.stance = STANCES.index(stance) if stance else None
            example.inter = inter if inter or stance in ("disagree", "agree") else None
        examples.append(example)
    return examples


def _prevailing(types: Counter[str], turn: Turn) -> Stance | None:
    """No link means neutral only where there was something to link, at both ends."""
    if types:
        return "agree" if types["Support"] > types["Attack"] else "disagree"
    return "neutral" if turn.parent and turn.parent.comment.adus and turn.comment.adus else None


def stance_examples(thread: Thread) -> list[MinerExample]:
    """Of a thread whose replies have stances, and nothing else."""
    labelled = (turn for turn in turns_of(thread) if turn.parent and turn.comment.stance)
    return [
        MinerExample(turn, STANCES.index(turn.comment.stance or "neutral")) for turn in labelled
    ]


def examples_record(examples: Iterable[MinerExample]) -> TrainingRecord:
    """The record of training or tuning on these."""
    by_thread: dict[int, tuple[Thread, list[int]]] = {}
    for turn in (example.turn for example in examples):
        by_thread.setdefault(id(turn.thread), (turn.thread, []))[1].append(turn.index)
    return TrainingRecord.of_labels(by_thread.values())


def _in_runs(examples: Iterable[MinerExample], characters: int) -> Iterator[list[MinerExample]]:
    """Runs of one thread's examples, so that a parent is mostly read once for all its replies."""
    run, size = list[MinerExample](), 0
    for example in examples:
        if run and (size >= characters or example.turn.thread is not run[0].turn.thread):
            yield run
            run, size = [], 0
        run.append(example)
        size += len(example.turn.comment.text)
    if run:
        yield run


class MinerTask(Task):
    """The batch size counts comments of a usual length, so that a batch's cost is even.

    ``masked`` is the share of tokens that training hides, so that no text is learned by heart.
    """

    def __init__(
        self,
        model: ArgumentMiner,
        split: tuple[Sequence[MinerExample], Sequence[MinerExample]],
        settings: TrainSettings,
        masked: float = 0.0,
    ) -> None:
        super().__init__()
        self.model = model
        self.masked = masked
        self.batch_size = settings.batch_size
        self.weights = dict(WEIGHTS)
        self.backbone_share = min(BACKBONE_RATE, MAX_BACKBONE_RATE / (settings.learning_rate or 1))
        characters = min(RUN_CHARACTERS, self.batch_size * USUAL_COMMENT)
        self.runs = [list(_in_runs(part, characters)) for part in split]
        for parameter in model.tunable().values():
            parameter.requires_grad_(model.settings.fine_tune)

    def train(self, mode: bool = True) -> Self:
        """The backbone has no dropout, which would cost a CPU a fifth of its time."""
        super().train(mode)
        self.model.backbone.eval()
        return self

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        trained = [*self.model.tunable().values(), *self.model.heads.meaning.parameters()]
        new = [
            p for name, p in self.model.heads.named_parameters() if not name.startswith("meaning")
        ]
        return [(new, 1.0), (trained, self.backbone_share)]

    def training_batches(self, seed: int) -> list[list[MinerExample]]:
        return self._batches(random.Random(seed).sample(self.runs[0], len(self.runs[0])))

    def validation_batches(self) -> list[list[MinerExample]]:
        return self._batches(self.runs[1])

    def _batches(self, runs: list[list[MinerExample]]) -> list[list[MinerExample]]:
        batches, room = list[list[MinerExample]](), 0
        for run in runs:
            if room <= 0:
                batches.append([])
                room = self.batch_size * USUAL_COMMENT
            batches[-1] += run
            room -= sum(len(example.turn.comment.text) for example in run)
        return batches

    def forward(self, examples: list[MinerExample]) -> Terms:
        turns = [example.turn for example in examples]
        needed = (e.turn.parent for e in examples if e.stance is not None or e.inter)
        absent = [turn for turn in dict.fromkeys(needed) if turn and turn not in turns]
        parents = {}
        if absent:
            with torch.no_grad():  # a third of the cost, for a comment that teaches nothing itself
                encoded = self.model.encode(absent, self._tokens(absent, masked=0.0))
            parents = dict(zip(absent, encoded.sentences.split(), strict=True))
        output = self.model(
            turns, self._tokens(turns, self.masked if self.training else 0.0), parents
        )

        sums = label_losses(self.model.heads.tagger, output, examples)
        sums |= _teacher_losses(self.model, output, examples)
        return {name: self.weights[name] * total / self.batch_size for name, total in sums.items()}

    def _tokens(self, turns: Sequence[Turn], masked: float) -> list[TokenStates]:
        backbone = self.model.backbone
        mask = backbone.windower.tokenizer.mask_token_id

        def with_masks(window: Window) -> Window:
            ids = list(window.ids)
            ids[window.own] = (mask if random.random() < masked else i for i in ids[window.own])
            return replace(window, ids=ids)

        def encode(windows: Sequence[Window]) -> list[Tensor]:
            return encode_packed(backbone, list(map(with_masks, windows)) if masked else windows)

        return backbone([turn.texts for turn in turns], encode)


def label_losses(
    tagger: Tagger, output: MinerOutput, examples: list[MinerExample]
) -> dict[str, Tensor]:
    """The losses of all that the examples have labels for, each summed over its rows."""
    sums: dict[str, Tensor] = {}
    if any(example.units is not None for example in examples):
        sums |= _tag_losses(tagger, output, examples) | _unit_losses(output, examples)
    if output.inter_links:
        sums |= _reply_losses(output, output.inter_links, [examples[i] for i in output.replies])
    return sums


def _unit_losses(output: MinerOutput, examples: list[MinerExample]) -> dict[str, Tensor]:
    """Which sentences argue, their kinds, and the links between them."""
    rows = []
    for example in examples:
        for sentence in range(len(example.turn.sentences)):
            adus = [example.turn.comment.adus[n] for n in (example.units or {}).get(sentence, [])]
            claims = sum(adu.kind == "claim" for adu in adus)
            rows.append((example.units is not None, bool(adus), claims / (len(adus) or 1)))
    is_known, is_unit, is_claim = output.unit_logits.new_tensor(rows).reshape(-1, 3).T
    is_link = [
        (source, target, kind) in example.inner
        for example, pairs in zip(examples, output.inner_pairs, strict=True)
        for source, target in zip(pairs.source.tolist(), pairs.target.tolist(), strict=True)
        for kind in range(len(RELATION_TYPES))
    ]
    return {
        "units": binary_loss(output.unit_logits, is_unit, is_known, reduction="sum"),
        "kinds": binary_loss(output.claim_logits, is_claim, is_unit, reduction="sum"),
        "inner": link_losses(output.inner_links, is_link) @ is_known,
        "types": _type_loss(output.inner_links, is_link),
    }


def _tag_losses(
    tagger: Tagger, output: MinerOutput, examples: list[MinerExample]
) -> dict[str, Tensor]:
    """The CRF's loss, and that of links inside a sentence, where the ADUs have their true boundaries."""
    adus = [(e.turn.comment.adus, (e.units or {}) if e.cuts else {}) for e in examples]
    by_sentence = output.emissions.split(list(map(len, output.clauses)))
    emissions, tags = [], []
    for first, (spans, units) in zip(output.first_sentences, adus, strict=False):
        for sentence, numbers in sorted(units.items()):
            emissions.append(by_sentence[first + sentence])
            tags += _bio_tags(output.clauses[first + sentence], [spans[n] for n in numbers])
    if not emissions:
        return {}
    counts = list(map(len, emissions))
    scores, mask = padded(torch.cat(emissions), counts)
    truth, _ = padded(torch.tensor(tags, device=mask.device), counts)
    sums = {"tags": -(tagger.crf.log_likelihood(scores, truth, mask) * truth.any(1)).sum()}
    pairs, links = score_within_sentences(tagger, output, adus)
    if links:
        kinds = range(len(RELATION_TYPES))
        is_link = [(a, b, kind) in examples[i].within for i, a, b in pairs for kind in kinds]
        sums["within"] = link_losses(links, is_link).sum()
    return sums


def _bio_tags(clauses: list[tuple[int, int]], adus: list[ADU]) -> list[int]:
    """0 is outside; 1 and 2 begin and continue a claim, 3 and 4 a premise. Of nested ADUs, the outer."""
    tags = [0] * len(clauses)
    for adu in adus:
        first, end = covering(clauses, adu)
        begins = 2 * KINDS.index(adu.kind) + 1
        if first < end and not any(tags[first:end]):
            tags[first:end] = [begins] + [begins + 1] * (end - first - 1)
    return tags


def _teacher_losses(
    model: ArgumentMiner, output: MinerOutput, examples: list[MinerExample]
) -> dict[str, Tensor]:
    """The sentences' meanings and info scores, for the examples that have targets for them."""
    starts, encoded, sums = output.first_sentences, output.encoded, dict[str, Tensor]()
    for name in ("meaning", "scores"):
        taught = [i for i, example in enumerate(examples) if getattr(example, name) is not None]
        rows = [row for i in taught for row in range(starts[i], starts[i + 1])]
        if not rows:
            continue
        target = torch.cat([getattr(examples[i], name) for i in taught]).to(encoded.states)
        if name == "meaning":
            sums[name] = (1 - (encoded.sentences.meaning[rows] * target).sum(1)).sum()
        else:
            logits, is_known = model.heads.scores(encoded.sentence_means[rows]), ~target.isnan()
            sums[name] = binary_loss(logits[is_known], target[is_known], reduction="sum")
    return sums


def _reply_losses(
    output: MinerOutput, links: LinkScores, replies: list[MinerExample]
) -> dict[str, Tensor]:
    """The stance, and the links to the parent."""
    logits = output.stance_logits
    stances = torch.tensor(
        [-1 if e.stance is None else e.stance for e in replies], device=logits.device
    )
    is_link = [
        (source, target) in (example.inter or ())
        for example, pairs in zip(replies, output.inter_pairs, strict=True)
        for source, target in zip(pairs.source.tolist(), pairs.target.tolist(), strict=True)
    ]
    is_known = [example.inter is not None for example in replies for _ in example.turn.sentences]
    return {
        "stance": cross_entropy(
            logits, stances, ignore_index=-1, reduction="sum", label_smoothing=0.05
        ),
        "inter": link_losses(links, is_link) @ logits.new_tensor(is_known),
    }


def link_losses(links: LinkScores, is_link: list[bool]) -> Tensor:
    """For each source, minus the log-probability of its true links together, or of having none."""
    true, count = links.log_link.new_tensor(is_link).view_as(links.log_link), len(links.log_none)
    right = scatter((links.log_link.exp() * true).sum(1), links.source, dim_size=count)
    linked = scatter(true.sum(1), links.source, dim_size=count) > 0
    return -torch.where(linked, (right + 1e-12).log(), links.log_none)


def _type_loss(links: LinkScores, is_link: list[bool]) -> Tensor:
    """Attack or Support, given the link. The shift undoes the weight, so probabilities stay true."""
    true = links.log_link.new_tensor(is_link).view_as(links.log_link)
    attack, support = links.log_link[true.any(1)].T
    return binary_loss(
        attack - support + math.log(ATTACK_WEIGHT),
        true[true.any(1), 0],
        pos_weight=true.new_tensor(ATTACK_WEIGHT),
        reduction="sum",
    )
