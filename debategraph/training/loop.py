"""The one training loop: validation, early stopping, seeds, and any number of processes."""

import math
import os
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any, TypeVar, cast

import msgspec
import torch
from accelerate import Accelerator
from accelerate.state import is_initialized
from accelerate.utils import DistributedDataParallelKwargs
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torch.utils import deterministic

from debategraph.devices import best_device, seeded
from debategraph.errors import DebateGraphError
from debategraph.nn.transfer import moved
from debategraph.progress import progress
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.settings import TrainSettings

WARM_UP = 0.05  # of the whole training
Terms = dict[str, Tensor | None]
Item = TypeVar("Item")


class Task(nn.Module):
    """Something to train. ``forward(batch)`` gives the terms of the loss by name.

    A term is None when the batch can teach it nothing.

    Attributes:
        checkpoint_steps: For long epochs, the number of steps after which a checkpoint is saved too.
    """

    checkpoint_steps: int | None = None

    def training_batches(self, seed: int) -> Sequence[Any]:
        raise NotImplementedError

    def validation_batches(self) -> Sequence[Any]:
        return []

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        """Parameters, each group with its share of the learning rate."""
        return [(list(self.parameters()), 1.0)]


class AdapterTask(Task):
    """A task on a large model that is mostly frozen. Its state is without the frozen weights."""

    checkpoint_steps: int | None = 20

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        return [([p for p in self.parameters() if p.requires_grad], 1.0)]

    def state_dict(self, *args: Any, **options: Any) -> Any:
        frozen = {name for name, p in self.named_parameters() if not p.requires_grad}
        return {k: v for k, v in super().state_dict(*args, **options).items() if k not in frozen}

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **options: Any) -> Any:
        return super().load_state_dict(state_dict, strict=False)


@dataclass
class Epoch:
    """Mean losses by name, and how many of the training batches could teach each nothing."""

    epoch: int
    train: dict[str, float]
    validation: dict[str, float]
    batches: int = 0
    idle_batches: dict[str, int] = field(default_factory=dict)
    seconds: float = 0.0


@dataclass
class History:
    """Epoch 0 is the model before training. ``best`` is the epoch whose weights were kept."""

    epochs: list[Epoch] = field(default_factory=list)
    best: int = 0
    metrics: dict[str, dict[str, float]] = field(default_factory=dict)  # of a head, on validation
    notes: list[str] = field(default_factory=list)
    paths: str = ""  # how many pairs of nodes each meta-path joins, in words


def shuffled_batches(items: Sequence[Item], size: int, seed: int) -> list[list[Item]]:
    order = random.Random(seed).sample(items, len(items))
    return [order[start : start + size] for start in range(0, len(order), size)]


def new_accelerator(**options: Any) -> Accelerator:
    """An accelerator that joins the processes, and leaves the choice of a device to ``best_device``."""
    # A batch without Attack edges or labels leaves some parameters unused.
    handlers = [DistributedDataParallelKwargs(find_unused_parameters=True)]
    device = best_device()
    # Its state is global, and cannot go over to the CPU once the caller has an accelerator.
    cpu = device.type == "cpu" and not is_initialized()
    accelerator = Accelerator(cpu=cpu, device_placement=False, kwargs_handlers=handlers, **options)
    if accelerator.num_processes > 1 and device.index is not None:
        raise DebateGraphError(
            f"several processes cannot share {device}; choose their GPUs with CUDA_VISIBLE_DEVICES"
        )
    return accelerator


def fit(
    task: Task,
    settings: TrainSettings,
    pretrained: bool = False,
    checkpoint: Checkpoint | None = None,
    log: Callable[[Epoch], None] = lambda epoch: None,
) -> History:
    """Train ``task``, and leave it in eval mode with the weights of its best epoch.

    The start of a ``pretrained`` task competes too, so training cannot make it worse.
    Seeds are set anew for each epoch, so a run resumed from its ``checkpoint`` ends as an unbroken one.
    The caller's random generators are left as they are.
    """
    accelerator = new_accelerator()
    device, every = best_device(), task.checkpoint_steps
    task.to(device)
    groups = [
        {"params": parameters, "lr": settings.learning_rate * share}
        for parameters, share in task.parameter_groups()
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
    model = accelerator.prepare(task)
    restored = checkpoint.restore(task, optimizer, accelerator.scaler) if checkpoint else None
    losses: list[dict[str, float | None]] = []  # of each step of the epoch so far
    if restored:
        best, losses = restored[0], restored[1].get("losses", [])
        history = msgspec.convert(restored[1], History)
    else:
        with _repeatable(device):
            history = History([Epoch(0, {}, _validate(task, settings.seed))])
        best = _snapshot(task)

    def save() -> None:
        if checkpoint and accelerator.is_main_process:
            so_far = msgspec.to_builtins(history) | {"losses": losses}
            checkpoint.save(task, optimizer, best, so_far, accelerator.scaler)

    total = (settings.epochs + 1 - len(history.epochs)) * len(task.training_batches(settings.seed))
    with (
        _repeatable(device),
        progress("Training", total - len(losses), accelerator.is_main_process) as advance,
    ):
        for epoch in range(len(history.epochs), settings.epochs + 1):
            if epoch - history.best > settings.patience:
                break
            started = time.perf_counter()
            seed = (settings.seed * 10_007 + epoch) % 2**31
            with seeded(seed + accelerator.process_index):
                batches = task.training_batches(seed)
                # Epochs differ in their numbers of batches, so each has its stretch of the schedule.
                rate = partial(_rate, epoch, settings.epochs, len(batches), len(losses))
                schedule = LambdaLR(optimizer, rate)
                model.train()
                for step in range(len(losses), len(batches)):
                    # A run that can resume at this step must draw the same numbers in it.
                    with seeded(seed * 7919 % 2**31 + step) if every else nullcontext():
                        losses.append(_step(model(batches[step]), task, optimizer, accelerator))
                    schedule.step()
                    advance(1)
                    if every and len(losses) % every == 0:
                        save()
            idle = Counter(name for terms in losses for name in terms if terms[name] is None)
            record = Epoch(
                epoch, _means(losses), _validate(task, settings.seed), len(batches), dict(idle)
            )
            record.seconds = time.perf_counter() - started
            history.epochs.append(record)
            log(record)
            rival = history.epochs[history.best].validation
            unrivalled = not rival or (epoch == 1 and not pretrained)
            if unrivalled or sum(record.validation.values()) < sum(rival.values()):
                history.best = epoch
                best = _snapshot(task)
            losses.clear()
            save()
    task.load_state_dict(best)
    task.eval()
    with torch.no_grad(), seeded(settings.seed):  # the last step's weights have given no loss yet
        for batch in task.training_batches(settings.seed)[:1]:
            _numbers(task(batch))
    return history


def _rate(epoch: int, epochs: int, steps: int, first: int, step: int) -> float:
    """The share of the learning rate, ``step`` steps after an epoch's ``first``: up, then down to zero."""
    done = (epoch - 1 + (first + step + 0.5) / max(steps, 1)) / epochs
    return min(done / WARM_UP, 1 - done)


def _step(
    terms: Terms, task: Task, optimizer: torch.optim.Optimizer, accelerator: Accelerator
) -> dict[str, float | None]:
    values = _numbers(terms)
    if live := [term for term in terms.values() if term is not None and term.requires_grad]:
        accelerator.backward(sum(live))
        if scaler := accelerator.scaler:  # fp16, from accelerate's config
            scaler.unscale_(optimizer)
        norm = nn.utils.clip_grad_norm_(task.parameters(), 1.0, foreach=True)
        if scaler:  # an overflow is no fault here: it skips the step, and lowers its scale
            scaler.step(optimizer)
            scaler.update()
        elif norm.isfinite():
            optimizer.step()
        else:
            raise DebateGraphError("the gradient is no longer finite; try a lower learning rate")
        optimizer.zero_grad()
    else:
        optimizer.step()  # with no gradients it changes nothing, but the schedule expects it
    return values


@torch.no_grad()
def _validate(task: Task, seed: int) -> dict[str, float]:
    task.eval()
    with seeded(seed):  # an objective that samples draws the same at every epoch
        return _means([_numbers(task(batch)) for batch in task.validation_batches()])


def _numbers(terms: Terms) -> dict[str, float | None]:
    values = {name: None if t is None else t.item() for name, t in moved(terms, "cpu").items()}
    for name, value in values.items():
        if value is not None and not math.isfinite(value):
            raise DebateGraphError(f"the loss {name!r} became {value}; try a lower learning rate")
    return values


def _means(losses: list[dict[str, float | None]]) -> dict[str, float]:
    values = defaultdict(list)
    for terms in losses:
        for name, value in terms.items():
            if value is not None:
                values[name].append(value)
    return {name: fmean(numbers) for name, numbers in values.items()}


def _snapshot(task: Task) -> dict[str, Tensor]:
    return {name: tensor.clone() for name, tensor in moved(task.state_dict(), "cpu").items()}


@contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """Sums such as the gradient of indexing are taken in a racing order unless this is set."""
    before, flags = torch.are_deterministic_algorithms_enabled(), cast(Any, deterministic)
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    fills, flags.fill_uninitialized_memory = flags.fill_uninitialized_memory, False  # only slows it
    on_gpu = device.type == "cuda"
    if on_gpu:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS races without it
    # A CUDA kernel that has no deterministic form is named in a warning, and does not end the run.
    torch.use_deterministic_algorithms(True, warn_only=only_warned if before else on_gpu)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before, warn_only=only_warned)
        flags.fill_uninitialized_memory = fills
