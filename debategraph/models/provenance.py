"""What an encoder has learned from, tied to its weights.

The record is kept on the module beside a fingerprint of its parameters. Whatever changes them
outside ``train``, such as a loop of the user's or ``load_state_dict``, makes the record incomplete.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from torch import nn
from torch.fx import GraphModule
from torch.nn.parameter import UninitializedBuffer, is_lazy

from debategraph.data.features import Features
from debategraph.seen import TrainingRecord
from debategraph.storage.weights import fingerprint

M = TypeVar("M", bound=nn.Module)
_ATTRIBUTE = "_provenance"


@dataclass(frozen=True)
class Provenance:
    """The history of the parameters with these ``names``, while they have this ``fingerprint``.

    Attributes:
        features: Those of the graphs that they were trained on, if known.
        folder: Where they were loaded from.
    """

    record: TrainingRecord
    names: frozenset[str]
    fingerprint: str
    features: Features | None = None
    folder: Path | None = None


def provenance_of(encoder: nn.Module) -> Provenance | None:
    in_meta = encoder.meta.get(_ATTRIBUTE) if isinstance(encoder, GraphModule) else None
    return getattr(encoder, _ATTRIBUTE, in_meta)


def _attach(encoder: nn.Module, provenance: Provenance) -> None:
    setattr(encoder, _ATTRIBUTE, provenance)
    if isinstance(encoder, GraphModule):  # as from to_hetero; a deep copy keeps only its meta
        encoder.meta[_ATTRIBUTE] = provenance


def certify(
    encoder: nn.Module,
    record: TrainingRecord,
    features: Features | None = None,
    folder: Path | None = None,
) -> None:
    """Say that the encoder's weights, as they are now, have learned from ``record`` and nothing else."""
    names = _names(encoder)
    _attach(encoder, Provenance(record, names, _digest(encoder, names), features, folder))


def mark_untrained(encoder: nn.Module) -> None:
    certify(encoder, TrainingRecord())


def training_record(encoder: nn.Module) -> TrainingRecord:
    """What the encoder and the modules inside it have learned from.

    It includes "unknown" unless every parameter is still as it was when it got its record.
    """
    own = provenance_of(encoder)
    if own and own.names == _names(encoder) and not is_changed(encoder):
        return own.record
    parts = [part.record for module in encoder.modules() if (part := provenance_of(module))]
    return TrainingRecord.union([*parts, TrainingRecord.unrecorded("model")])


def is_changed(encoder: nn.Module) -> bool:
    """Whether any parameter that it had when it got its record has changed since."""
    own = provenance_of(encoder)
    return not own or own.fingerprint != _digest(encoder, own.names)


@contextmanager
def keeping_record(encoder: nn.Module) -> Iterator[None]:
    """For adding parameters that have learned nothing of their own."""
    own, before, changed = provenance_of(encoder), _names(encoder), is_changed(encoder)
    yield
    if own and not changed:
        names = own.names | (_names(encoder) - before)
        _attach(encoder, replace(own, names=names, fingerprint=_digest(encoder, names)))


def declare_new(encoder: nn.Module, again: nn.Module) -> None:
    """For a module that has just been made: it has learned only what its parts' records say.

    Its past stays unknown if any other weights were loaded. Those are the same in the module that
    was made ``again`` under another seed, and are no constants.
    """
    parts = [(part, own) for part in encoder.modules() if (own := provenance_of(part))]
    recorded = {
        w for part, own in parts for name, w in part.named_parameters() if name in own.names
    }
    has_loaded = any(
        weight not in recorded
        and not (is_lazy(weight) or is_lazy(other))
        and weight.equal(other)
        and len(weight.unique()) > 2
        for weight, other in zip(encoder.parameters(), again.parameters(), strict=False)
    )
    if not (has_loaded or any(is_changed(part) for part, _ in parts)):
        own = provenance_of(encoder)
        record = TrainingRecord.union(provenance.record for _, provenance in parts)
        certify(encoder, record, *((own.features, own.folder) if own else ()))


def is_untrained(encoder: nn.Module) -> bool:
    own = provenance_of(encoder)
    return own is not None and own.record == TrainingRecord() and not is_changed(encoder)


def copy_of(encoder: M, memo: dict[int, Any] | None = None) -> M:
    """A deep copy, also of the lazy buffers that PyTorch cannot copy."""
    memo = {} if memo is None else memo
    for buffer in filter(is_lazy, encoder.buffers()):
        memo[id(buffer)] = UninitializedBuffer()
    return deepcopy(encoder, memo)


def _names(encoder: nn.Module) -> frozenset[str]:
    return frozenset(name for name, weight in encoder.named_parameters() if not is_lazy(weight))


def _digest(encoder: nn.Module, names: Iterable[str]) -> str:
    weights = dict(encoder.named_parameters())
    return fingerprint({name: weights[name].float() for name in names if name in weights})
