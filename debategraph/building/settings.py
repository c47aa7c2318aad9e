"""How threads become graphs, and where the work runs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from debategraph.mining.settings import checked_proposition
from debategraph.settings import at_least, check_threshold
from debategraph.text.settings import BackboneSettings, Precision

SpanEncoder = Literal["pooled", "lstm-minus"]


@dataclass(frozen=True)
class BuildSettings:
    """How threads become graphs.

    Args:
        backbone: the model that gives the nodes their features. By default that is the miner's own.
        miner: what finds the ADUs, relations and stances: the fast ``bundled``, the slow
            ``accurate``, their ``cascade``, ``rules``, ``gold`` for the input's own annotations, or
            a folder. ``auto`` is ``bundled``, but keeps the annotations of stored graphs.
        threshold: the least confidence of a relation; None takes the miner's own.
        scores: the info scores: ``auto``, ``none``, a miner's heads (``emotion``, ``toxicity``,
            ``fallacy``, ``stance``), Hugging Face classifiers, or ``column:NAME`` of the dump.
        span_encoder: ``lstm-minus`` also stores every token's state, for that encoder to train on.
        precision: ``fast`` reads in 8-bit integers on a CPU and in bf16 on a GPU; ``full`` in float32.
        score_miner: the miner whose heads give info scores; by default the one that runs anyway.
        revisions: pairs of a Hugging Face name and the commit to load.
        proposition: a statement such as "Buses should be free". A large model then reads every
            comment beside it, and its probabilities and states end the comment's features.

    Example:
        >>> dg.BuildSettings(miner="rules", scores=("none",)).precision
        'fast'
    """

    backbone: BackboneSettings = field(default_factory=BackboneSettings)
    miner: str = "auto"
    threshold: float | None = None
    scores: tuple[str, ...] = ("auto",)
    span_encoder: SpanEncoder = "pooled"
    precision: Precision = "fast"
    score_miner: str | None = None
    revisions: tuple[tuple[str, str], ...] = ()
    proposition: str | None = None

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        if self.proposition is not None:
            object.__setattr__(self, "proposition", checked_proposition(self.proposition))


def chosen(settings: Any, named: Collection[str] = ()) -> dict[str, Any]:
    """What the user chose: all of a dict; of settings, the fields that are ``named`` or not the default."""
    if settings is None or isinstance(settings, Mapping):
        return dict(settings or {})
    defaults = vars(type(settings)())
    return {k: v for k, v in vars(settings).items() if k in named or v != defaults[k]}


@dataclass(frozen=True)
class RaySettings:
    """A Ray cluster to build or to embed on.

    Args:
        address: that of a running cluster, or ``local`` to start one.
        workers: how many to use. By default each GPU, or every four cores, is one.
    """

    address: str = "local"
    workers: int | None = None

    def __post_init__(self) -> None:
        at_least(self, 1, "workers")
