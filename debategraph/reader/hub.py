"""Load Hugging Face checkpoints quietly, and say in one sentence when that fails."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.utils import logging as hub_logging
from transformers.utils import logging

from debategraph.errors import DebateGraphError


def load_pretrained(loader: Any, name: str, **options: Any) -> Any:
    """``loader.from_pretrained``, from the cache if it is there, so that offline runs don't wait."""
    try:
        with suppress(OSError), _quiet():
            return loader.from_pretrained(name, local_files_only=True, **options)
        with _quiet(bars=True):  # a download is worth a bar
            return loader.from_pretrained(name, **options)
    except OSError as error:
        raise DebateGraphError(
            f"cannot load the model {name!r}: it is not a local folder with a model, and "
            "huggingface.co is out of reach or has no model of that name"
        ) from error
    except ValueError as error:
        raise DebateGraphError(f"cannot load the model {name!r}: {error!s:.200}") from error


def save_pretrained(model: Any, folder: Path) -> None:
    with _quiet():
        model.save_pretrained(folder)


@contextmanager
def _quiet(bars: bool = False) -> Iterator[None]:
    verbosity = logging.get_verbosity(), hub_logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    hub_logging.set_verbosity_error()
    if not bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity[0])
        hub_logging.set_verbosity(verbosity[1])
        if had_bars:
            logging.enable_progress_bar()


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def reduced_precision(device: torch.device) -> torch.autocast:
    """bf16 on the GPUs that have it. Most CPUs emulate it, ten times slower than fp32."""
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
