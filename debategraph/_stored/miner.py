"""The miner of format 1: a tagger and a link model on the states of a frozen backbone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from debategraph._stored.clauses import Clauses, read_clauses
from debategraph._stored.network import Linker, Tagger, link_probabilities, source_numbers
from debategraph._stored.pairs import Arguments, Pairs, candidate_pairs, read_arguments
from debategraph._stored.rules import as_adu
from debategraph.mining.settings import MinerSettings
from debategraph.nn.crf import likeliest_spans, tagged_spans
from debategraph.storage.formats import MINER
from debategraph.storage.weights import fingerprint, load_weights
from debategraph.text.backbone import TokenStates
from debategraph.text.frozen import FrozenBackbone
from debategraph.text.settings import BackboneSettings
from debategraph.text.turns import Chunk, Turn
from debategraph.text.windows import batches_by_length
from debategraph.threads import Place, Relation, RelationType

LONGEST_ADU = 20  # clauses
LEAST_SPAN_PROBABILITY = 0.12


@dataclass
class _Remembered:
    """What a comment's replies need of it."""

    arguments: Arguments
    vectors: Tensor


@dataclass
class _Config:
    dim: int
    miner: MinerSettings


class StoredMiner(nn.Module):
    """A relation's confidence is the probability of its link, given the two ADUs."""

    def __init__(self, dim: int, settings: MinerSettings, backbone: FrozenBackbone) -> None:
        super().__init__()
        self.settings, self.backbone = settings, backbone
        self.tagger, self.linker = Tagger(dim), Linker(dim)
        self._parents = WeakKeyDictionary[Turn, _Remembered]()

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.state_dict(), self.settings)

    @torch.no_grad()
    def annotate(self, chunk: Chunk) -> None:
        clauses = self._clauses(chunk)
        for batch in batches_by_length([len(own.spans) + 1 for own in clauses], 8192):
            for i, spans in zip(batch, self._tag([clauses[i] for i in batch]), strict=True):
                comment, own = chunk.turns[i].comment, clauses[i].spans
                comment.adus = [
                    as_adu(comment.text, own[a][0], own[b - 1][1], k) for a, b, k in spans
                ]
        self._link(chunk, clauses)

    @torch.no_grad()
    def link(self, chunk: Chunk) -> dict[tuple[Place, Place], RelationType]:
        """Link the ADUs that the comments already have. Returns the type of every candidate."""
        found = self._link(chunk, self._clauses(chunk))
        return {(r.source, r.target): r.type for parts in found for r in _relations(*parts, 0)}

    def _clauses(self, chunk: Chunk) -> list[Clauses]:
        return list(map(read_clauses, chunk.turns, self._tokens(chunk)))

    def _tokens(self, chunk: Chunk) -> list[TokenStates]:
        return [part.cpu() for part in self.backbone(chunk)]

    def _tag(self, clauses: list[Clauses]) -> list[list[tuple[int, int, int]]]:
        emissions, mask = self.tagger(clauses)
        if self.settings.decoding == "viterbi":
            return [tagged_spans(tags) for tags in self.tagger.crf.decode(emissions, mask).tolist()]
        probabilities = self.tagger.crf.span_probabilities(emissions, mask, LONGEST_ADU)
        return [likeliest_spans(own, LEAST_SPAN_PROBABILITY) for own in probabilities]

    def _link(self, chunk: Chunk, clauses: list[Clauses]) -> list[tuple[Turn, Pairs, Tensor]]:
        turns, readings = chunk.turns, self._tokens(chunk)
        arguments = list(map(read_arguments, turns, readings))
        ranges = [own.covering(turn.comment.adus) for own, turn in zip(clauses, turns, strict=True)]
        vectors = self.linker.adu_vectors(clauses, ranges, arguments)
        pairs, parents = [], []
        for turn, reading, own, mine in zip(turns, readings, arguments, vectors, strict=True):
            self._parents[turn] = _Remembered(own, mine)
            above = self._parents.get(turn.parent) if turn.parent else None
            context = reading.context if self.settings.form == "one-window" else None
            pairs.append(candidate_pairs(turn, own, above.arguments if above else None, context))
            parents.append(above.vectors if above else None)
        link, kind = self.linker.pair_scores(pairs, vectors, parents).T
        counts = [len(part) for part in ranges]
        linked = link_probabilities(link, source_numbers(pairs, counts), sum(counts))[0]
        estimates = torch.stack([linked, kind.sigmoid()], dim=1).split(
            [len(p.source) for p in pairs]
        )
        found = list(zip(turns, pairs, estimates, strict=True))
        for parts in found:
            # Each ADU keeps its likeliest target in its own comment, and that in the parent.
            likely = sorted(_relations(*parts, self.settings.threshold), key=lambda r: r.confidence)
            best = {(relation.source, relation.is_inner): relation for relation in likely}
            parts[0].thread.relations += [best[key] for key in sorted(best)]
        return found

    @classmethod
    def from_pretrained(
        cls,
        folder: Path,
        load: Callable[[BackboneSettings], FrozenBackbone],
        threshold: float | None,
    ) -> Self:
        config = MINER.read_as(folder, _Config)
        settings = config.miner
        if settings.fine_tune:
            own = replace(settings.backbone, name=str(Path(folder, "backbone")))
            settings = replace(settings, backbone=own)
        if threshold is not None:
            settings = replace(settings, threshold=threshold)
        backbone = load(settings.backbone)
        miner = cls(config.dim, settings, backbone)
        load_weights(miner, Path(folder, "model.safetensors"))
        return miner.eval()


def _relations(turn: Turn, pairs: Pairs, probabilities: Tensor, threshold: float) -> list[Relation]:
    likely, above = probabilities[:, 0] >= threshold, turn.parent.index if turn.parent else -1
    owner = torch.where(pairs.inner, turn.index, above)
    columns = (
        column[likely].tolist() for column in (pairs.source, owner, pairs.target, probabilities)
    )
    return [
        Relation(
            (turn.index, i), (comment, j), "Support" if support > 0.5 else "Attack", round(link, 4)
        )
        for i, comment, j, (link, support) in zip(*columns, strict=True)
    ]
