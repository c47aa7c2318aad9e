"""Every setting, declared once for the API, the command line and the saved configs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from debategraph.errors import DebateGraphError, unknown

DEFAULT_BACKBONE = "longformer:cross-encoder/nli-MiniLM2-L6-H768@3"
ADU_PATHS = (
    ("Attack",),
    ("Support",),
    ("Attack", "Support"),
    ("Support", "Attack"),
    ("AttackedBy",),
    ("SupportedBy",),
    ("AttackedBy", "SupportedBy"),
    ("SupportedBy", "AttackedBy"),
)
FIELDS = (
    "id",
    "thread_id",
    "parent_id",
    "author",
    "text",
    "title",
    "selftext",
    "subreddit",
    "created_utc",
    "score",
)
_FIELD_ALIASES = {
    "body": "text",
    "link_id": "thread_id",
    "thread": "thread_id",
    "parent": "parent_id",
    "time": "created_utc",
}
SpanEncoder = Literal["pooled", "lstm-minus"]
MetaPaths = tuple[tuple[str, ...], ...]
S = TypeVar("S")


def _at_least(settings: object, least: int, *names: str) -> None:
    for name in names:
        if (value := getattr(settings, name)) is not None and value < least:
            raise DebateGraphError(f"{name} must be at least {least}, not {value}")


@dataclass(frozen=True)
class ReadSettings:
    """How to read the input, and which threads to keep.

    Attributes:
        columns: (field, column) pairs, for names that are not recognised; a dict will do.
        keep: columns of the dump to carry along, as labels or info scores.
        day_first: how to read a date like 01/02/2024. None refuses it.
        keep_partial: keep what comes before the damage in a truncated archive.
        since, until: keep threads that began at or after the one date, and before the other.
        sample, sample_seed: keep this many threads, drawn at random.
        max_threads: keep the first threads, in the order of their ids.
        anonymise: a secret salt, with which each author's name becomes a hash.
    """

    columns: tuple[tuple[str, str], ...] = ()
    keep: tuple[str, ...] = ()
    day_first: bool | None = None
    keep_partial: bool = False
    subreddits: tuple[str, ...] = ()
    since: str | None = None
    until: str | None = None
    min_comments: int = 0
    max_comments: int | None = None
    sample: int | None = None
    sample_seed: int = 0
    max_threads: int | None = None
    anonymise: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        columns = {
            _FIELD_ALIASES.get(k.lower(), k.lower()): v for k, v in dict(self.columns).items()
        }
        for name in columns.keys() - set(FIELDS):
            raise unknown("field", name, FIELDS)
        keep, subreddits = ([v] if isinstance(v, str) else v for v in (self.keep, self.subreddits))
        names = (name.lower().strip("/ ").removeprefix("r/") for name in subreddits)
        vars(self).update(columns=tuple(columns.items()), keep=tuple(keep), subreddits=tuple(names))
        _at_least(self, 1, "max_threads", "sample")
        _at_least(self, 0, "min_comments", "max_comments")
        if self.anonymise == "":
            raise DebateGraphError("anonymising needs a salt; an empty one would hide nothing")


@dataclass(frozen=True)
class RaySettings:
    """A Ray cluster's ``address``, or ``local``. By default each GPU, or four cores, is a worker."""

    address: str = "local"
    workers: int | None = None

    def __post_init__(self) -> None:
        _at_least(self, 1, "workers")


@dataclass(frozen=True)
class BackboneSettings:
    """Which text encoder reads the comments, and how.

    Attributes:
        name: a Hugging Face name or folder. ``longformer:`` before it widens a BERT or RoBERTa
            checkpoint; ``@N`` after it keeps only the first N layers.
        context_tokens: how much of the parent's opening follows a reply in its window.
    """

    name: str = DEFAULT_BACKBONE
    context_tokens: int = 128

    def __post_init__(self) -> None:
        _at_least(self, 0, "context_tokens")


@dataclass(frozen=True)
class BuildSettings:
    """How threads become graphs.

    Attributes:
        miner: ``bundled``, ``rules``, ``gold`` for the input's own annotations, or a folder.
        threshold: the least confidence of a relation; None takes the miner's own.
        scores: info scores: bundled heads, Hugging Face classifiers or ``column:NAME``.
        span_encoder: ``lstm-minus`` also stores every token's state, for that encoder to train on.
    """

    backbone: BackboneSettings = BackboneSettings()
    miner: str = "bundled"
    threshold: float | None = None
    scores: tuple[str, ...] = ("auto",)
    span_encoder: SpanEncoder = "pooled"

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise DebateGraphError(f"threshold must lie between 0 and 1, not {self.threshold}")


@dataclass(frozen=True)
class MinerSettings:
    """The shape of a learned miner.

    Attributes:
        form: ``one-window`` reads a parent's ADUs in the reply's window, as far as it holds them;
            ``two-text`` reads each text by itself, which suits a short-context backbone.
        decoding: ``marginal`` takes the likeliest spans one by one, which gets more of them
            exactly right; ``viterbi`` takes the likeliest sequence of tags.
        fine_tune: train the backbone too, and store it with the miner.
        threshold: the least confidence of a relation.
    """

    backbone: BackboneSettings = BackboneSettings()
    form: Literal["one-window", "two-text"] = "one-window"
    decoding: Literal["marginal", "viterbi"] = "marginal"
    fine_tune: bool = False
    threshold: float = 0.15


@dataclass(frozen=True)
class EncoderSettings:
    """The shape of a :class:`~debategraph.DebateEncoder`.

    Attributes:
        blocks: give the four blocks of the default embedding, not ``[context, pools, info, span]``.
        conv: the convolution over the graph: the meta-path layer, or PyG's HGT or R-GCN.
        adus, tree: whether the argument graph, and the comment's ancestors, are read at all.
        hidden: the size of a comment's and an ADU's vector inside the encoder.
        heads, head_size: the graph attention of each meta-path.
        adu_paths, comment_paths: meta-paths, as sequences of edge names.
        context_size: the units of the LSTM that runs down the tree; 0 for none.
        lstm_units: a direction of the LSTM-minus span encoder.
        causal: a comment sees only itself and its ancestors.
        inner_reverse: within a comment, messages also run against the relations.
        max_neighbours: the most neighbours of one node along one meta-path.
    """

    span_encoder: SpanEncoder = "pooled"
    blocks: bool = False
    conv: Literal["metapath", "hgt", "rgcn"] = "metapath"
    adus: bool = True
    tree: bool = True
    hidden: int = 64
    heads: int = 2
    head_size: int = 32
    adu_paths: MetaPaths = ADU_PATHS
    comment_paths: MetaPaths = (("RepliedBy", "RepliedBy"),)
    context_size: int = 64
    lstm_units: int = 80
    dropout: float = 0.3
    causal: bool = True
    inner_reverse: bool = True
    max_neighbours: int = 32

    def __post_init__(self) -> None:
        for name in ("adu_paths", "comment_paths"):
            object.__setattr__(self, name, tuple(map(tuple, getattr(self, name))))
        _at_least(self, 1, "hidden", "heads", "head_size", "lstm_units", "max_neighbours")
        _at_least(self, 0, "context_size", "dropout")
        if self.dropout >= 1:
            raise DebateGraphError(f"dropout is a share below 1, not {self.dropout}")
        if self.conv == "hgt" and self.hidden % self.heads:
            raise DebateGraphError(
                f"HGT needs heads ({self.heads}) to divide hidden ({self.hidden})"
            )


@dataclass(frozen=True)
class TrainSettings:
    """The training loop.

    Attributes:
        batch_size: comments in a batch of threads; rows, when training on a table.
        validation: the share of threads held out to choose the epoch.
        patience: epochs without a better validation loss before stopping.
        freeze: leave the encoder as it is, and train a head alone.
    """

    epochs: int = 10
    batch_size: int = 512
    learning_rate: float = 2e-3
    weight_decay: float = 0.01
    validation: float = 0.1
    patience: int = 3
    seed: int = 0
    freeze: bool = False

    def __post_init__(self) -> None:
        _at_least(self, 1, "batch_size", "patience")
        _at_least(self, 0, "epochs", "learning_rate", "weight_decay", "validation", "seed")
        if self.seed >= 2**32:
            raise DebateGraphError(f"seed must be below 2**32, not {self.seed}")
        if self.validation >= 1:
            raise DebateGraphError(f"validation is a share below 1, not {self.validation}")


TEXT_TRAINING = TrainSettings(epochs=4, batch_size=32, learning_rate=5e-5)


@dataclass(frozen=True)
class LabelSettings:
    """Where the labels of nodes come from.

    Attributes:
        source: a CSV, TSV or Parquet file with ``id`` and ``label``, or ``column:NAME`` of the dump.
        classes: in their order. By default those found, which must be numbers to count as ordered.
        column: the file's column of labels, if it has another name.
        bins: rising edges that cut a number into classes; each edge opens the next class.
    """

    source: str | Path
    classes: tuple[str, ...] = ()
    node: Literal["comment", "adu"] = "comment"
    column: str | None = None
    bins: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.node not in ("comment", "adu"):
            raise unknown("node type", self.node, ("comment", "adu"))
        if self.dump_column and self.node != "comment":
            raise DebateGraphError("a column of the dump labels comments, not ADUs")
        if list(self.bins) != sorted(set(self.bins)):
            raise DebateGraphError(f"the edges of bins must rise, not {list(self.bins)}")
        if self.bins and self.classes and len(self.classes) != len(self.bins) + 1:
            raise DebateGraphError(
                f"{len(self.bins)} edges make {len(self.bins) + 1} classes, not {len(self.classes)}"
            )

    @property
    def dump_column(self) -> str | None:
        return str(self.source)[7:] if str(self.source).startswith("column:") else None


@dataclass(frozen=True)
class Preset:
    """An encoder with the losses that it is meant to be trained by."""

    encoder: EncoderSettings
    losses: tuple[str, ...]


PRESETS = {
    "default": Preset(EncoderSettings(blocks=True, dropout=0.5), ("speakers", "stance")),
    "plain": Preset(EncoderSettings(), ("supcon",)),
    "contradebate": Preset(
        EncoderSettings(
            span_encoder="lstm-minus",
            hidden=256,
            heads=3,
            head_size=256,
            comment_paths=(),
            context_size=200,
            inner_reverse=False,
        ),
        ("hierarchical",),
    ),
}


def preset_named(name: str | None, custom: bool = False) -> Preset:
    """With no name: the blocks, which only their own losses train, or ``plain`` for ``custom`` ones."""
    name = name or ("plain" if custom else "default")
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return PRESETS[name]


def updated(settings: S, values: Mapping[str, Any]) -> S:
    """``settings`` with ``values`` from a file or the command line, checked by name and type."""
    names = [declared.name for declared in fields(settings)]  # type: ignore[arg-type]
    for name in values.keys() - set(names):
        raise unknown("setting", name, names)
    given = {name: value for name, value in values.items() if value is not None}
    try:
        return msgspec.convert(msgspec.to_builtins(settings) | given, type(settings), strict=False)
    except msgspec.ValidationError as error:
        raise DebateGraphError(f"bad setting: {error}") from error
