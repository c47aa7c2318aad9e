"""Where PyTorch computes: the choice of a device, its precision, and its random generators."""

import os
import random
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch

from debategraph.errors import DebateGraphError
from debategraph.progress import log
from debategraph.wording import many

DEVICE_VARIABLE = "DEBATEGRAPH_DEVICE"


def device_choice() -> str:
    """The user's choice in ``DEBATEGRAPH_DEVICE``: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``."""
    choice = os.environ.get(DEVICE_VARIABLE, "").strip().lower() or "auto"
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", choice):
        raise DebateGraphError(
            f"unknown device {choice!r} in --device or {DEVICE_VARIABLE}; "
            "choose from auto, cpu, cuda, cuda:N"
        )
    return choice


def best_device() -> torch.device:
    """The device that the user chose, or else the first GPU that works, or else the CPU.

    Raises:
        DebateGraphError: if the chosen device is unknown, absent, or has no kernels in this PyTorch.
    """
    choice = device_choice()
    if choice == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    # Without an index it is the current GPU, which a launcher sets for each of its processes.
    gpus = [torch.device("cuda", index) for index in range(count)]
    if gpus:
        del gpus[torch.cuda.current_device()]
        gpus.insert(0, torch.device("cuda"))
    if choice == "auto":
        for gpu in gpus:
            if not (fault := _missing_kernels(gpu)):
                return gpu
            _note_once(f"note: {fault}, so it is not used")
        return torch.device("cpu")

    index = choice.partition(":")[2]
    if int(index or 0) >= count:
        fault = f"PyTorch {torch.__version__} finds {many(count, 'GPU') if count else 'no GPU'}"
    else:
        chosen = torch.device("cuda", int(index)) if index else gpus[0]
        if not (fault := _missing_kernels(chosen)):
            return chosen
    raise DebateGraphError(f"cannot use the device {choice}: {fault}; choose auto or cpu")


@contextmanager
def using_device(choice: str) -> Iterator[None]:
    """Make a choice of device for a while. One that is unusable is refused at once, before any work."""
    before = os.environ.get(DEVICE_VARIABLE)
    os.environ[DEVICE_VARIABLE] = choice
    try:
        best_device()
        yield
    finally:
        if before is None:
            del os.environ[DEVICE_VARIABLE]
        else:
            os.environ[DEVICE_VARIABLE] = before


def _missing_kernels(gpu: torch.device) -> str | None:
    """Why this PyTorch cannot run on the GPU, if so. ``is_available`` is true of any that has a driver."""
    major, minor = torch.cuda.get_device_capability(gpu)
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code (sm) runs within its major version, and PTX (compute) on every later GPU too.
    runs = [
        (int(a), int(b)) <= (major, minor) and (kind == "compute" or int(a) == major)
        for kind, a, b in targets
    ]
    if any(runs) or not targets:  # ROCm names its targets in another way
        return None
    return (
        f"PyTorch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(gpu)} "
        f"(compute capability {major}.{minor})"
    )


@cache
def _note_once(text: str) -> None:
    log.warning(text)


def has_bf16(device: torch.device) -> bool:
    """Whether this is a GPU that computes in bf16. Most CPUs emulate it, ten times slower than fp32."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def seeded(seed: int = 0) -> Iterator[None]:
    """Seed the global generators of torch, numpy and ``random``, and give the caller theirs back after.

    It is a decorator too. Loading a model needs it, since layers draw their first weights at random.
    The GPUs' generators are included once CUDA is in use, as after :func:`best_device` has chosen one.
    """
    generators = [torch.default_generator, *torch.cuda.default_generators]
    torch_states = [generator.get_state() for generator in generators]
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        for generator in generators:
            generator.manual_seed(seed)
        np.random.seed(seed)
        random.seed(seed)
        yield
    finally:
        for generator, state in zip(generators, torch_states, strict=True):
            generator.set_state(state)
        np.random.set_state(numpy_state)
        random.setstate(python_state)
