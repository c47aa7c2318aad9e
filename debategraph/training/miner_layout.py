"""Training the heads that link ADUs by their kinds and places. They read no token, so it is quick."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from debategraph.mining.cues import Cues
from debategraph.mining.layout import Candidates, Layout
from debategraph.mining.model import Reader
from debategraph.mining.units import by_sentence
from debategraph.text.turns import Turn
from debategraph.training.loop import History, Task, Terms, fit, shuffled_batches
from debategraph.training.miner_examples import Lesson
from debategraph.training.miner_task import link_losses
from debategraph.training.settings import TrainSettings

BATCH_SIZE, STEPS, MAX_EPOCHS = 48, 1200, 40
GIVEN_REPEATS = 4  # threads that people annotated are few
Case = tuple[str, Candidates, list[bool]]  # inner or inter, and which candidates are links


def fit_layout(
    reader: Reader, split: tuple[Sequence[Lesson], Sequence[Lesson]], seed: int = 0
) -> History:
    random = np.random.default_rng(seed)
    task = LayoutTask(reader, [[c for one in part for c in _cases(one, random)] for part in split])
    epochs = min(1 + STEPS * BATCH_SIZE // max(len(task.cases[0]), 1), MAX_EPOCHS)
    settings = TrainSettings(epochs=epochs, learning_rate=4e-3, patience=epochs, seed=seed)
    return fit(task, settings, pretrained=True)


class LayoutTask(Task):
    def __init__(self, reader: Reader, cases: Sequence[list[Case]]) -> None:
        super().__init__()
        self.linkers, self.cases = reader.heads.layout.requires_grad_(), cases

    def training_batches(self, seed: int) -> list[list[Case]]:
        return shuffled_batches(self.cases[0], BATCH_SIZE, seed)

    def validation_batches(self) -> list[list[Case]]:
        return shuffled_batches(self.cases[1], BATCH_SIZE, 0)

    def forward(self, cases: list[Case]) -> Terms:
        terms: Terms = {}
        for side, linker in self.linkers.items():
            if own := [case for case in cases if case[0] == side]:
                truth = [linked for *_, flags in own for linked in flags]
                links = linker([candidates for _, candidates, _ in own])
                terms[side] = link_losses(links, truth).sum() / BATCH_SIZE
        return terms


def _cases(lesson: Lesson, random: np.random.Generator) -> list[Case]:
    """Once with kinds as unsure as a tagger's, and with the true ones if people cut the ADUs."""
    if not lesson.units:
        return []
    turn, cues, cases = lesson.turn, Cues(lesson.turn), list[Case]()
    for given in (False, True)[: 1 + lesson.cuts]:
        own = _layout(turn, given, random)
        sides = [("inner", own.inner(cues.inner_pairs()), own, turn)]
        if turn.parent and lesson.inter:
            above = _layout(turn.parent, given, random)
            found = own.inter(cues.inter_pairs(Cues(turn.parent)), above)
            sides.append(("inter", found, above, turn.parent))
        for side, found, other, target in sides:
            ends = zip(found.source, found.target, strict=True)
            links = [(own.numbers[a], (target.index, other.numbers[b])) for a, b in ends]
            case = side, found, [link in lesson.links for link in links]
            cases += [case] * (GIVEN_REPEATS if given else 1) * bool(links)
    return cases


def _layout(turn: Turn, given: bool, random: np.random.Generator) -> Layout:
    """A logit drawn from N(±m, 2m) is calibrated whatever m is, which says how sure it is."""
    claim = np.array([adu.kind == "claim" for adu in turn.comment.adus], float)
    if not given:
        sure = random.uniform(1, 6)
        claim = expit(random.normal(sure * (2 * claim - 1), np.sqrt(2 * sure)))
    groups = by_sentence(turn.comment.adus, turn.sentences)
    return Layout(turn.comment, groups, claim.tolist(), given)
