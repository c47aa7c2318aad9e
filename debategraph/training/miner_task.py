"""Training the reader on all its jobs together."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as binary_loss
from torch.nn.functional import cross_entropy
from torch_geometric.utils import scatter

from debategraph.mining.heads import Links, padded
from debategraph.mining.model import Answers, Pass, Reader
from debategraph.mining.units import Tagged, covering
from debategraph.nn.spans import span_means
from debategraph.text.packed import encode_packed
from debategraph.text.windows import Window
from debategraph.threads import KINDS, RELATION_TYPES
from debategraph.training.loop import Task, Terms
from debategraph.training.miner_examples import Lesson, in_runs
from debategraph.training.settings import TrainSettings

BACKBONE_RATE = 0.12  # of the heads' learning rate
MAX_BACKBONE_RATE = 1.5e-4  # above this a pretrained model forgets
# Every loss is a sum over its sentences or replies, so that one with few rows in a batch stays small.
WEIGHTS = {"units": 0.8, "kinds": 0.4, "tags": 0.7, "inner": 0.6, "within": 0.7, "inter": 0.8}
WEIGHTS |= {"stance": 2.5, "types": 0.6, "meaning": 2.0, "scores": 0.3}
ATTACK_WEIGHT = 8.0  # one inner link in twenty-five is an Attack
RUN_CHARACTERS = 4000
USUAL_COMMENT = 330  # characters: what counts as one comment of a batch


class ReaderTask(Task):
    """The batch size counts comments of a usual length, so that a batch's cost is even.

    ``masked`` is the share of tokens that training hides, so that no text is learned by heart.
    """

    def __init__(
        self,
        reader: Reader,
        split: tuple[Sequence[Lesson], Sequence[Lesson]],
        settings: TrainSettings,
        masked: float = 0.0,
    ) -> None:
        super().__init__()
        self.masked = masked
        self.reader, self.batch_size, self.weights = reader, settings.batch_size, dict(WEIGHTS)
        self.backbone_share = min(BACKBONE_RATE, MAX_BACKBONE_RATE / (settings.learning_rate or 1))
        self.runs = [
            list(in_runs(part, min(RUN_CHARACTERS, self.batch_size * USUAL_COMMENT)))
            for part in split
        ]
        for parameter in reader.tunable().values():
            parameter.requires_grad_(reader.settings.fine_tune)

    def train(self, mode: bool = True) -> Self:
        """The backbone has no dropout, which would cost a CPU a fifth of its time."""
        super().train(mode)
        self.reader.backbone.eval()
        return self

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        trained = [*self.reader.tunable().values(), *self.reader.heads.meaning.parameters()]
        new = [
            p for name, p in self.reader.heads.named_parameters() if not name.startswith("meaning")
        ]
        return [(new, 1.0), (trained, self.backbone_share)]

    def training_batches(self, seed: int) -> list[list[Lesson]]:
        return self._batches(random.Random(seed).sample(self.runs[0], len(self.runs[0])))

    def validation_batches(self) -> list[list[Lesson]]:
        return self._batches(self.runs[1])

    def _batches(self, runs: list[list[Lesson]]) -> list[list[Lesson]]:
        batches, room = list[list[Lesson]](), 0
        for run in runs:
            if room <= 0:
                batches.append([])
                room = self.batch_size * USUAL_COMMENT
            batches[-1] += run
            room -= sum(len(lesson.turn.comment.text) for lesson in run)
        return batches

    def forward(self, lessons: list[Lesson]) -> Terms:
        reader, turns = self.reader, [lesson.turn for lesson in lessons]
        seen = reader(turns, self._encode)
        known = seen.memory()
        above = (one.turn.parent for one in lessons if one.stance is not None or one.inter)
        if absent := [turn for turn in dict.fromkeys(above) if turn and turn not in known]:
            with torch.no_grad():  # a third of the cost, for a comment that teaches nothing itself
                known |= reader(absent, partial(encode_packed, reader.backbone)).memory()
        sums = self._units(seen, lessons) | self._sentences(seen, lessons)
        if answers := reader.answers(seen, known):
            sums |= _answers(answers, [lessons[i] for i in answers.replies])
        return {name: self.weights[name] * total / self.batch_size for name, total in sums.items()}

    def _encode(self, windows: Sequence[Window]) -> list[Tensor]:
        backbone, hidden = self.reader.backbone, []
        if not (self.training and self.masked):
            return encode_packed(backbone, windows)
        mask = backbone.windower.tokenizer.mask_token_id
        for window in windows:
            ids = list(window.ids)
            ids[window.own] = (
                mask if random.random() < self.masked else i for i in ids[window.own]
            )
            hidden.append(replace(window, ids=ids))
        return encode_packed(backbone, hidden)

    def _units(self, seen: Pass, lessons: list[Lesson]) -> dict[str, Tensor]:
        if all(lesson.units is None for lesson in lessons):
            return {}
        unit, claim = self.reader.heads.unit(seen.sentences.x).T
        rows = [
            (
                one.units is not None,
                bool(adus),
                sum(one.turn.comment.adus[n].kind == "claim" for n in adus) / (len(adus) or 1),
            )
            for one in lessons
            for adus in ((one.units or {}).get(s, []) for s in range(len(one.turn.sentences)))
        ]
        known, is_unit, is_claim = unit.new_tensor(rows).reshape(-1, 3).T
        pairs, links = self.reader.inner_links(seen)
        truth = [
            (s, t, kind) in one.inner
            for one, own in zip(lessons, pairs, strict=True)
            for s, t in zip(own.source.tolist(), own.target.tolist(), strict=True)
            for kind in range(len(RELATION_TYPES))
        ]
        return self._tags(seen, lessons, claim) | {
            "units": binary_loss(unit, is_unit, known, reduction="sum"),
            "kinds": binary_loss(claim, is_claim, is_unit, reduction="sum"),
            "inner": link_losses(links, truth) @ known,
            "types": _type_loss(links, truth),
        }

    def _tags(self, seen: Pass, lessons: list[Lesson], claim: Tensor) -> dict[str, Tensor]:
        tagger, groups = self.reader.heads.tagger, [lesson.units or {} for lesson in lessons]
        places = [(i, s) for i, one in enumerate(lessons) if one.cuts for s in sorted(groups[i])]
        if not places:
            return {}
        tagged, tags = Tagged.of(tagger, seen, places, claim), []
        for (i, sentence), clauses in zip(places, tagged.clauses, strict=True):
            own = [0] * len(clauses)
            for adu in (seen.turns[i].comment.adus[number] for number in groups[i][sentence]):
                (first, last), begins = covering(clauses, adu), 2 * KINDS.index(adu.kind) + 1
                if first < last and not any(own[first:last]):  # of nested ones, the outer
                    own[first:last] = [begins] + [begins + 1] * (last - first - 1)
            tags += own
        emissions, mask = padded(tagged.emissions, tagged.counts)
        truth = padded(torch.tensor(tags, device=mask.device), tagged.counts)[0]
        sums = {"tags": -(tagger.crf.log_likelihood(emissions, truth, mask) * truth.any(1)).sum()}
        if found := tagged.links(tagger, seen, groups):
            kinds = range(len(RELATION_TYPES))
            linked = [(a, b, kind) in lessons[i].within for i, a, b in found[0] for kind in kinds]
            sums["within"] = link_losses(found[1], linked).sum()
        return sums

    def _sentences(self, seen: Pass, lessons: list[Lesson]) -> dict[str, Tensor]:
        starts, sums = [0, *accumulate(seen.sentences.counts)], dict[str, Tensor]()
        for name in ("meaning", "scores"):
            given = {i: t for i, one in enumerate(lessons) if (t := getattr(one, name)) is not None}
            if not (rows := [row for i in given for row in range(starts[i], starts[i + 1])]):
                continue
            target = torch.cat(list(given.values())).to(seen.states)
            if name == "meaning":
                sums[name] = (1 - (seen.sentences.meaning[rows] * target).sum(1)).sum()
            else:
                logits = self.reader.heads.scores(span_means(seen.states, seen.tokens[rows]))
                known = ~target.isnan()
                sums[name] = binary_loss(logits[known], target[known], reduction="sum")
        return sums


def _answers(answers: Answers, lessons: list[Lesson]) -> dict[str, Tensor]:
    stances = [-1 if lesson.stance is None else lesson.stance for lesson in lessons]
    truth = [
        (s, t) in (one.inter or ())
        for one, own in zip(lessons, answers.pairs, strict=True)
        for s, t in zip(own.source.tolist(), own.target.tolist(), strict=True)
    ]
    known = [one.inter is not None for one in lessons for _ in one.turn.sentences]
    labels = torch.tensor(stances, device=answers.stance.device)
    return {
        "stance": cross_entropy(
            answers.stance, labels, ignore_index=-1, reduction="sum", label_smoothing=0.05
        ),
        "inter": link_losses(answers.links, truth) @ answers.stance.new_tensor(known),
    }


def link_losses(links: Links, truth: list[bool]) -> Tensor:
    """For each source, minus the log-probability of its true links together, or of having none."""
    true, count = links.log_link.new_tensor(truth).view_as(links.log_link), len(links.log_none)
    right = scatter((links.log_link.exp() * true).sum(1), links.source, dim_size=count)
    linked = scatter(true.sum(1), links.source, dim_size=count) > 0
    return -torch.where(linked, (right + 1e-12).log(), links.log_none)


def _type_loss(links: Links, truth: list[bool]) -> Tensor:
    """Attack or Support, given the link. The shift undoes the weight, so probabilities stay true."""
    true = links.log_link.new_tensor(truth).view_as(links.log_link)
    attack, support = links.log_link[true.any(1)].T
    return binary_loss(
        attack - support + math.log(ATTACK_WEIGHT),
        true[true.any(1), 0],
        pos_weight=true.new_tensor(ATTACK_WEIGHT),
        reduction="sum",
    )
