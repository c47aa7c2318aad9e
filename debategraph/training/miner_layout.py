"""Training the heads that link ADUs by their kinds and places. They read no token, so it is quick."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from debategraph.mining.adu_pairs import AduPairs, CommentAdus, inner_adu_pairs, inter_adu_pairs
from debategraph.mining.lexical_features import inner_pairs, inter_pairs
from debategraph.mining.model import ArgumentMiner
from debategraph.text.turns import Turn
from debategraph.training.loop import History, Task, Terms, fit, shuffled_batches
from debategraph.training.miner_examples import MinerExample
from debategraph.training.miner_task import link_losses
from debategraph.training.settings import TrainSettings

BATCH_SIZE, STEPS, MAX_EPOCHS = 48, 1200, 40
ANNOTATED_REPEATS = 4  # threads that people annotated are few
Case = tuple[str, AduPairs, list[bool]]  # inner or inter, some pairs, and which of them are links


def fit_layout(
    model: ArgumentMiner,
    split: tuple[Sequence[MinerExample], Sequence[MinerExample]],
    seed: int = 0,
) -> History:
    """Train the model's layout heads on the examples for training and for validation."""
    random = np.random.default_rng(seed)
    cases = [[case for example in part for case in _cases(example, random)] for part in split]
    epochs = min(1 + STEPS * BATCH_SIZE // max(len(cases[0]), 1), MAX_EPOCHS)
    settings = TrainSettings(epochs=epochs, learning_rate=4e-3, patience=epochs, seed=seed)
    return fit(LayoutTask(model, cases), settings, pretrained=True)


class LayoutTask(Task):
    def __init__(self, model: ArgumentMiner, cases: Sequence[list[Case]]) -> None:
        super().__init__()
        self.linkers = model.heads.layout.requires_grad_()
        self.cases = cases

    def training_batches(self, seed: int) -> list[list[Case]]:
        return shuffled_batches(self.cases[0], BATCH_SIZE, seed)

    def validation_batches(self) -> list[list[Case]]:
        return shuffled_batches(self.cases[1], BATCH_SIZE, 0)

    def forward(self, cases: list[Case]) -> Terms:
        terms: Terms = {}
        for side, linker in self.linkers.items():
            if chosen := [case for case in cases if case[0] == side]:
                is_link = [flag for *_, flags in chosen for flag in flags]
                links = linker([pairs for _, pairs, _ in chosen])
                terms[side] = link_losses(links, is_link).sum() / BATCH_SIZE
        return terms


def _cases(example: MinerExample, random: np.random.Generator) -> list[Case]:
    """Once with kinds as unsure as a tagger's, and with the true ones if people cut the ADUs."""
    if not example.units:
        return []
    turn, cases = example.turn, list[Case]()
    for certain in (False, True) if example.cuts else (False,):
        adus = _adus(turn, certain, random)
        sides = [("inner", inner_adu_pairs(adus, inner_pairs(turn)), turn)]
        if turn.parent and example.inter:
            above = _adus(turn.parent, certain, random)
            sides.append(
                ("inter", inter_adu_pairs(adus, above, inter_pairs(turn, turn.parent)), turn.parent)
            )
        for side, pairs, target_turn in sides:
            ends = map(pairs.ends, range(len(pairs.source)))
            if is_link := [(a, (target_turn.index, b)) in example.links for a, b in ends]:
                cases += [(side, pairs, is_link)] * (ANNOTATED_REPEATS if certain else 1)
    return cases


def _adus(turn: Turn, certain: bool, random: np.random.Generator) -> CommentAdus:
    """A logit drawn from N(±m, 2m) is calibrated whatever m is, which says how sure it is."""
    if certain:
        return CommentAdus(turn, turn.comment.adus)
    sign = np.array([1 if adu.kind == "claim" else -1 for adu in turn.comment.adus])
    sureness = random.uniform(1, 6)
    logits = random.normal(sureness * sign, np.sqrt(2 * sureness))
    return CommentAdus(turn, turn.comment.adus, expit(logits).tolist())
