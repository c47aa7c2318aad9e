"""Fetch and load Hugging Face checkpoints, and say in one sentence when that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.utils import logging as hub_logging
from safetensors import SafetensorError
from tqdm.auto import tqdm
from transformers import AutoConfig, AutoTokenizer
from transformers.utils import logging

from debategraph.devices import seeded
from debategraph.errors import DebateGraphError
from debategraph.storage.weights import like_other_files

PINNED = {
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "cross-encoder/nli-MiniLM2-L6-H768": "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
}
_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]


class _LateBar(tqdm):
    """Shows itself only for a download that takes a while, and never for a look into the cache."""

    def display(self, *args: Any, **options: Any) -> bool:
        return self.format_dict["elapsed"] > 2 and super().display(*args, **options)

    def close(self) -> None:
        self.leave = False
        super().close()


def fetch(name: str, revision: str | None = None) -> Path:
    """The folder of a checkpoint: ``name`` itself, or its snapshot in the Hugging Face cache.

    Unlike ``from_pretrained``, a snapshot is known to be whole, and waits for no absent network.
    """
    if Path(name).is_dir():
        return Path(name)
    folder = _snapshot(name, revision, _FILES)
    if any(folder.glob("model*.safetensors")):
        return folder
    return _snapshot(name, revision, [*_FILES, "pytorch_model*.bin"])


def fetch_saved_model(name: str) -> Path:
    """The snapshot of a model's folder of ours, with the checkpoints in its subfolders."""
    return _snapshot(name, None, [*_FILES, "sources/*.bin"], subfolders=True)


def _snapshot(name: str, revision: str | None, files: list[str], subfolders: bool = False) -> Path:
    try:
        with _quiet():
            return Path(
                snapshot_download(
                    name,
                    revision=revision or PINNED.get(name),
                    allow_patterns=files,
                    ignore_patterns=None if subfolders else "*/*",
                    tqdm_class=_LateBar,
                )
            )
    except Exception as error:  # its HTTP client's errors share no base class with its own
        raise DebateGraphError(
            f"cannot load the model {name!r}: it is no folder here, and huggingface.co is out of "
            f"reach or lacks it ({type(error).__name__}); copy the model's files into a folder "
            f"{name} in the working directory, or set HF_HOME to a cache that holds it"
        ) from error


class PretrainedFiles:
    """A model's files. What they lack is refused, where transformers would make it up.

    ``revision`` is the hub's commit that they are of, and None for a local folder.
    """

    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name = name
        self.folder = fetch(name, revision)
        self.revision = None if Path(name).is_dir() else self.folder.name
        self.config = self._load(AutoConfig)

    def tokenizer(self) -> Any:
        tokenizer = self._load(AutoTokenizer)
        size, known = len(tokenizer), getattr(self.config, "vocab_size", len(tokenizer))
        if size <= len(tokenizer.all_special_ids) or size > known:
            raise DebateGraphError(
                f"cannot load the model {self.name!r}: its tokenizer is missing or another "
                f"model's ({size:,} tokens for {known:,} embeddings)"
            )
        return tokenizer

    @seeded()
    def model(self, loader: Any) -> Any:
        """``loader``'s model for ``self.config``, in float32 and in eval mode."""
        model, report = self._load(
            loader,
            config=self.config,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # so that they are reported, and refused below
            use_kernels=False,  # or on a GPU it would fetch code from the hub, and run that instead
        )
        bare = model.base_model is model
        absent = {k for k in report["missing_keys"] if not (bare and k.startswith("pooler."))}
        if wrong := sorted(absent | {key for key, *_ in report["mismatched_keys"]}):
            raise DebateGraphError(
                f"cannot load the model {self.name!r} as a {type(model).__name__}: {len(wrong)} "
                f"weights are missing or of another shape, such as {wrong[0]}"
            )
        if bare and hasattr(model, "pooler"):
            model.pooler = None  # never read, and random where the checkpoint has none
        return model

    def _load(self, loader: Any, **options: Any) -> Any:
        try:
            with _quiet(bars=False):
                return loader.from_pretrained(self.folder, **options)
        except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise DebateGraphError(f"cannot load the model {self.name!r}: {cause:.200}") from error


def save_pretrained(model: Any, folder: Path, **options: Any) -> None:
    with _quiet(bars=False), like_other_files(folder, "*.safetensors"):
        model.save_pretrained(folder, **options)


@contextmanager
def _quiet(bars: bool = True) -> Iterator[None]:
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
