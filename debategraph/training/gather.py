"""Join the processes' parts of a batch, so that every one sees all the negatives."""

from dataclasses import fields
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather, pad_across_processes
from torch import Tensor

from debategraph.training.objectives import Step


def gathered(step: Step) -> Step:
    """The rows of all the processes, in their order. Each gets the gradient of its own rows."""
    return Step(**{field.name: _join(getattr(step, field.name)) for field in fields(step)})


def _join(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _join(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_join(item) for item in value]
    return value if value is None else _join_rows(value)


def _join_rows(rows: Tensor) -> Tensor:
    state = PartialState()
    counts = gather(torch.tensor([len(rows)], device=rows.device)).tolist()
    padded = pad_across_processes(torch.cat([rows.detach(), rows.new_zeros(1, *rows.shape[1:])]))
    padded = padded.to(rows.dtype)  # padding turns a mask into integers, in some processes alone
    parts = [
        part[:count] for part, count in zip(gather(padded).chunk(len(counts)), counts, strict=True)
    ]
    # The processes' gradients are averaged, but those of separate rows should add up.
    if rows.requires_grad:
        parts[state.process_index] = rows.detach() + (rows - rows.detach()) * len(counts)
    return torch.cat(parts)
