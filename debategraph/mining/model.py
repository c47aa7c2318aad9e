"""The reader: one Longformer with all its heads, run once a comment."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from debategraph.errors import DebateGraphError
from debategraph.mining.cues import Cues, Pairs
from debategraph.mining.heads import Heads, Links, Sentences
from debategraph.mining.settings import MinerSettings
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import MINER
from debategraph.storage.weights import fingerprint, load_tensors, save_tensors
from debategraph.text.backbone import Backbone, Encode, Reading
from debategraph.text.sentences import Span
from debategraph.text.turns import Turn

Scores = dict[str, tuple[str, ...]]  # the classes of each info score


@dataclass(frozen=True)
class ReaderConfig:
    """``base`` is the fingerprint of the checkpoint that the stored weights are laid over."""

    miner: MinerSettings
    scores: Scores = field(default_factory=dict)
    base: str | None = None


@dataclass
class Pass:
    """The reader's view of some comments, their tokens and their sentences laid end to end.

    Attributes:
        starts: where each comment's tokens begin in ``states``.
        tokens: each sentence's range in ``states``.
    """

    turns: Sequence[Turn]
    cues: list[Cues]
    readings: list[Reading]
    states: Tensor
    starts: list[int]
    tokens: Tensor
    sentences: Sentences

    def token_spans(self, spans: Sequence[Sequence[Span]]) -> Tensor:
        """The ranges in ``states`` of each comment's spans of characters."""
        return _token_spans(self.readings, self.starts, spans).to(self.states.device)

    def memory(self) -> dict[Turn, tuple[Cues, Sentences]]:
        """What the replies to these comments need of them."""
        return dict(
            zip(self.turns, zip(self.cues, self.sentences.split(), strict=True), strict=True)
        )


@dataclass
class Answers:
    """How the ``replies`` of a pass, by their positions in it, answer their parents."""

    replies: list[int]
    pairs: list[Pairs]
    links: Links
    stance: Tensor


class Reader(nn.Module):
    """Finds units, their spans and links, a reply's stance, info scores and meaning vectors.

    ``calibration`` holds the slope and offset of the logit of an inner and of an inter link, and
    the weight of its comments' size; ``stance_calibration`` the stance's slope and three offsets.
    ``trained_on`` is stored with it, and whoever trains it adds to that.
    """

    calibration: Tensor
    stance_calibration: Tensor

    def __init__(self, settings: MinerSettings, scores: Scores | None = None) -> None:
        super().__init__()
        settings = replace(settings, backbone=settings.backbone.for_checkpoint())
        if settings.form == "two-text":
            settings = replace(settings, backbone=replace(settings.backbone, context_tokens=0))
        self.settings, self.scores = settings, scores or {}
        self.trained_on = TrainingRecord()
        self.backbone = Backbone(settings.backbone, tapped=True).requires_grad_(False)
        if self.backbone.widened:
            self.backbone.model.share_projections()
        self.heads = Heads(self.backbone.dim, sum(map(len, self.scores.values())))
        self.register_buffer("calibration", torch.tensor([[1.0, 0.0, 0.0]] * 2))
        self.register_buffer("stance_calibration", torch.tensor([1.0, 0.0, 0.0, 0.0]))
        self.to(self.backbone.device)

    def forward(self, turns: Sequence[Turn], encode: Encode | None = None) -> Pass:
        readings, cues = (
            self.backbone([turn.texts for turn in turns], encode),
            list(map(Cues, turns)),
        )
        states = torch.cat([reading.states for reading in readings])
        ends = np.cumsum([0, *(len(reading.states) for reading in readings)]).tolist()
        tokens = _token_spans(readings, ends[:-1], [own.spans for own in cues]).to(states.device)
        counts = [len(own.spans) for own in cues]
        x, whole = self.heads.sentences(
            states,
            tokens,
            torch.from_numpy(np.concatenate([own.sentences for own in cues])).to(states),
            counts,
            torch.stack([reading.marker for reading in readings]),
            tokens.new_tensor([ends[:-1], ends[1:]]).T,
        )
        sentences = Sentences(x, self.heads.meanings(states, tokens), whole, counts)
        return Pass(turns, cues, readings, states, ends[:-1], tokens, sentences)

    def inner_links(self, seen: Pass) -> tuple[list[Pairs], Links]:
        pairs = [own.inner_pairs() for own in seen.cues]
        return pairs, self.heads.inner(seen.sentences, seen.sentences, pairs)

    def answers(self, seen: Pass, known: Mapping[Turn, tuple[Cues, Sentences]]) -> Answers | None:
        """``known`` is the memory of the comments and of their parents. None if none is a reply."""
        found = [
            (i, known[t], known[t.parent])
            for i, t in enumerate(seen.turns)
            if t.parent and t.parent in known
        ]
        if not found:
            return None
        replies, mine, theirs = zip(*found, strict=True)
        pairs = [a.inter_pairs(b) for (a, _), (b, _) in zip(mine, theirs, strict=True)]
        own, parents = (Sentences.join([part for _, part in side]) for side in (mine, theirs))
        links = self.heads.inter(own, parents, pairs)
        return Answers(list(replies), pairs, links, self.heads.stance(own, parents, links))

    def tunable(self) -> dict[str, nn.Parameter]:
        """The upper two thirds of the backbone's layers. The rest stay the checkpoint's."""
        lowest = self.backbone.config.num_hidden_layers // 3
        return {
            name: parameter
            for name, parameter in self.backbone.named_parameters("backbone")
            if (layer := re.search(r"\.(\d+)\.", name)) and int(layer[1]) >= lowest
        }

    def own_weights(self) -> dict[str, Tensor]:
        """What training may change, and so what is stored."""
        rest = {k: v for k, v in self.state_dict().items() if not k.startswith("backbone.")}
        return rest | self.tunable()

    def fingerprint(self) -> str:
        """Of the base checkpoint, the trained weights and the settings that shape the pass."""
        context = self.settings.backbone.context_tokens
        return fingerprint(self.own_weights(), (self.backbone.fingerprint, context))

    def write(self, folder: Path) -> None:
        """Put the config and the weights into a folder that the caller is staging.

        A checkpoint in a local folder is copied along, since that may move or change.
        """
        settings, base = self.settings, self.backbone.fingerprint
        if local := Path(self.backbone.name).is_dir():
            self.backbone.save_pretrained(folder / "backbone")
        config = ReaderConfig(settings, self.scores, None if local else base)
        MINER.write(folder, msgspec.to_builtins(config))
        self.trained_on.write(folder)
        save_tensors(
            {k: v.half() for k, v in self.own_weights().items()}, folder / "model.safetensors"
        )

    @classmethod
    def from_pretrained(cls, folder: str | Path, context_tokens: int | None = None) -> Self:
        """A stored reader in eval mode, with its own window or ``context_tokens`` of the parent."""
        folder = Path(folder)
        config = MINER.read_as(folder, ReaderConfig)
        backbone = config.miner.backbone
        if config.base is None:
            wide = "longformer:" * backbone.name.startswith("longformer:")
            backbone = replace(backbone, name=f"{wide}{folder.resolve() / 'backbone'}")
        settings = replace(config.miner, backbone=backbone)
        if context_tokens not in (None, backbone.context_tokens):
            backbone = replace(backbone, context_tokens=context_tokens)
            settings = replace(settings, backbone=backbone, form="one-window")
        reader = cls(settings, config.scores)
        if config.base not in (None, reader.backbone.fingerprint):
            raise DebateGraphError(
                f"{folder}: was trained on another checkpoint than the one now named {backbone.name!r}"
            )
        stored, own = load_tensors(folder / "model.safetensors"), reader.own_weights()
        if {k: v.shape for k, v in stored.items()} != {k: v.shape for k, v in own.items()}:
            raise DebateGraphError(f"{folder / 'model.safetensors'}: does not fit its config")
        reader.load_state_dict(stored, strict=False)
        reader.trained_on = TrainingRecord.read(folder, "miner")
        return reader.eval()


def _token_spans(
    readings: Sequence[Reading], starts: Sequence[int], spans: Sequence[Sequence[Span]]
) -> Tensor:
    parts = zip(readings, starts, spans, strict=True)
    return torch.cat([reading.token_spans(own) + start for reading, start, own in parts])
