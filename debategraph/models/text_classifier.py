"""A language model that has learned some labels, with its head. It reads texts and pairs of texts."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any, Self

import msgspec
import torch
from torch import Tensor

from debategraph.data.sources import backbone_record
from debategraph.devices import has_bf16, seeded
from debategraph.errors import DebateGraphError
from debategraph.models.classifiers import Sample
from debategraph.models.heads import Head
from debategraph.progress import log
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import TEXT_MODEL
from debategraph.text.backbone import Backbone
from debategraph.text.fast.deberta import QuantisedDeberta, has_fast_form
from debategraph.text.fast.longformer import SAMPLE
from debategraph.text.frozen import worker_threads
from debategraph.text.longformer import FastLongformer
from debategraph.text.settings import BackboneSettings
from debategraph.text.windows import Window, Windower
from debategraph.wording import many

Texts = tuple[str, str | None]  # a text, and what it is read beside
Advance = Callable[[int], object]  # of a progress bar
WINDOW_TOKENS = 256  # of a model with an adapter
TEXTS_AT_ONCE, TIMED_TEXTS = 64, 16


@dataclass(frozen=True)
class Base:
    """The checkpoint under an adapter: its name, the hub's commit, and the fingerprint of its weights."""

    name: str
    revision: str | None
    fingerprint: str


@dataclass(frozen=True)
class TextConfig:
    """What a text classifier reads, and how.

    Attributes:
        columns: The table's columns that it was trained on: a text, or two.
        base: If it learned by an adapter, the checkpoint under that.
        merged: Whether the folder holds that checkpoint, with the adapter merged into it.
        context_first: Whether the second text comes first in a window.
        level: The items of graphs that it labels, if it was trained on such.
        proposition: What it reads those beside, in the place of their parents.
    """

    columns: tuple[str, ...]
    base: Base | None = None
    merged: bool = False
    context_first: bool = False
    level: str | None = None
    proposition: str | None = None


class TextClassifier:
    """Classifies by the states of a window, averaged over the windows of a long text.

    Attributes:
        record: What it has learned from.
        adapter: The adapter that was merged into the backbone, if that is what its folder holds.
    """

    head: Head

    def __init__(self, backbone: Backbone, config: TextConfig) -> None:
        self.backbone, self.config = backbone, config
        self.record = backbone_record(backbone.settings.name)
        self.adapter: Any = None
        self.windower = backbone.windower
        if config.base:
            limit = min(self.windower.limit, WINDOW_TOKENS)
            self.windower = Windower(self.windower.tokenizer, limit)

    @property
    def pretrained(self) -> Any:
        """The Hugging Face model inside the backbone, which takes the adapter."""
        model = self.backbone.model
        return model.model if isinstance(model, FastLongformer) else model

    @property
    def is_quantised(self) -> bool:
        """Whether its frozen layers run in 8-bit integers."""
        on_cpu = self.backbone.device.type == "cpu"
        return bool(self.config.base) and on_cpu and has_fast_form(self.backbone.config)

    @property
    def described(self) -> str:
        """Its name and its precision, in words."""
        floats = "bf16" if has_bf16(self.backbone.device) else "float32"
        name = self.config.base.name if self.config.base else self.backbone.name
        return f"{name} in {'int8' if self.is_quantised else floats}"

    def windows(self, texts: Sequence[Texts]) -> list[list[Window]]:
        """The windows that cover each pair."""
        windower = self.windower
        first, second = (windower.tokenize([pair[i] or "" for pair in texts]) for i in range(2))
        # A long second text takes turns, in halves of the window, so that none of it is cut.
        step = windower.limit // 2
        return [
            [
                self._turned(w) if self.config.context_first and b.ids else w
                for k in range(0, len(b.ids) or 1, step)
                for w in windower.windows(a.ids, b.ids[k : k + step])
            ]
            for a, b in zip(first, second, strict=True)
        ]

    def _turned(self, window: Window) -> Window:
        """The two texts change places, so ``context`` is still the later one."""
        opening, middle, ids = self.windower.opening, self.windower.middle, window.ids
        text = ids[len(opening) : window.context.start - len(middle)]
        lead = opening + ids[window.context] + middle
        later = slice(len(lead), len(lead) + len(text))
        return replace(window, ids=lead + text + self.windower.closing, context=later)

    def pool(self, windows: Sequence[list[Window]], states: Iterator[Tensor]) -> Tensor:
        """``[texts, channels]``, from the states of all their windows in turn.

        It is the first token's state, and then the mean state of the later text, which has seen the
        earlier one.
        """

        def vector(window: Window, x: Tensor) -> Tensor:
            later = x[window.context] if window.context.stop > window.context.start else x
            return torch.cat([x[0], later.mean(0)])

        by_text = ([vector(window, next(states)) for window in own] for own in windows)
        return torch.stack([torch.stack(vectors).mean(0) for vectors in by_text])

    @torch.no_grad()
    def sample(self, texts: Sequence[Texts], advance: Advance = lambda _: None) -> Sample:
        """What the head reads of some texts. No result depends on the others."""
        vectors = []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            windows = self.windows(texts[start : start + TEXTS_AT_ONCE])
            flat = [window for own in windows for window in own]
            if self.is_quantised:
                with worker_threads() as workers:
                    states = list(workers.map(self._quantised, [window.ids for window in flat]))
            else:
                states = self.backbone.encode(flat)
            vectors.append(self.pool(windows, iter(states)).cpu())
            advance(len(windows))
        return Sample([torch.cat(vectors)])

    @cached_property
    def _quantised(self) -> QuantisedDeberta:
        return QuantisedDeberta(self.backbone.model, self.windower.tokenizer(*SAMPLE)["input_ids"])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_quantised"}

    @torch.no_grad()
    def scores(self, texts: Sequence[Texts], advance: Advance = lambda _: None) -> Tensor:
        """``[texts, classes]``: the head's probabilities, in which classes may have been weighed."""
        return self.head.scores(self.sample(texts, advance))

    def announce(self, texts: Iterable[Texts], noun: str) -> int:
        """Say how long it will take to read the texts, by timing the first few. Returns their number."""
        first, count, size = list[Texts](), 0, 0
        for count, pair in enumerate(texts, start=1):
            size += _size(pair)
            first += [pair] if count <= TIMED_TEXTS else []
        if count > TEXTS_AT_ONCE:
            self.sample([("", None)])  # the first call makes the 8-bit layers
            started = perf_counter()
            self.sample(first)
            seconds = (perf_counter() - started) * size / sum(map(_size, first))
            log.info(
                f"Reading {many(count, noun)} with {self.described} will take about "
                f"{many(math.ceil(seconds / 60), 'minute')}."
            )
        return count

    def write(self, folder: Path) -> None:
        """Put the config, the weights and the record into a folder that the caller is staging."""
        folder.mkdir(exist_ok=True)
        TEXT_MODEL.write(folder, msgspec.to_builtins(self.config))
        self.head.write(folder)
        self.record.write(folder)
        if self.adapter:
            self.adapter.write(folder / "adapter")
        else:
            self.backbone.save_pretrained(folder / "backbone")

    @classmethod
    @seeded()
    def from_pretrained(cls, folder: Path) -> Self:
        config = TEXT_MODEL.read_as(folder, TextConfig)
        if (base := config.base) and not config.merged:
            from debategraph.text.adapters import Adapter, add_adapter, load_adapter  # slow

            model = cls(Backbone(BackboneSettings(base.name), revision=base.revision), config)
            if model.backbone.fingerprint != base.fingerprint:
                raise DebateGraphError(
                    f"{folder}: its adapter was trained on another checkpoint named {base.name}"
                )
            adapted = add_adapter(model.pretrained, base.name, base.revision)
            load_adapter(adapted, folder / "adapter")
            model.adapter = Adapter(adapted)
            adapted.merge_and_unload()
        else:
            model = cls(Backbone(BackboneSettings(str(folder / "backbone"))), config)
        model.head, model.record = (
            Head.from_pretrained(folder),
            TrainingRecord.read(folder, "model"),
        )
        return model


def _size(pair: Texts) -> int:
    """What it costs to read, in characters. A call itself is worth some fifty."""
    return 50 + len(pair[0]) + len(pair[1] or "")
