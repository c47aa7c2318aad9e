"""The large model: a DeBERTa that was trained for natural language inference, with an adapter."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from debategraph.devices import best_device, has_bf16, seeded
from debategraph.storage.weights import fingerprint, load_tensors
from debategraph.text.fast.deberta import QuantisedDeberta, token_states
from debategraph.text.frozen import worker_threads
from debategraph.text.hub import PINNED, PretrainedFiles
from debategraph.text.settings import Precision

BASE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
_BASE_CONTENT = "52ead53b77d30b37"  # the fingerprint of the weights and tokens of its pinned commit
ADAPTER_FILE = "adapter_model.safetensors"
_WINDOWS_AT_ONCE = 64  # the states of one take up to 2.5 MB
SAMPLE = (
    "Well, I don't think that's true: the city spent 40 million on it last year, and nobody I "
    "know rides them. Why should we pay more?",
    "Buses should be free.",
)


class LargeModel:
    """Reads windows of tokens. Each is a call of its own, so no result depends on another.

    Args:
        precision: ``fast`` is 8-bit integers on a CPU and bf16 on a GPU; ``full`` is float32.
        base, adapter: the checkpoint, and the folder of the LoRA adapter to merge into it, if any.
        layers: those whose outputs make a token's state.

    Attributes:
        model: the frozen sequence classifier.
    """

    @seeded()
    def __init__(
        self, precision: Precision, base: str, adapter: Path | None, layers: Sequence[int] = (-1,)
    ) -> None:
        files = PretrainedFiles(base)
        model, self.tokenizer = files.model(AutoModelForSequenceClassification), files.tokenizer()
        version = files.revision or _version_in_folder(model, self.tokenizer)
        weights = {}
        if adapter:
            from peft import PeftModel  # slow to import

            weights = load_tensors(adapter / ADAPTER_FILE)
            model = PeftModel.from_pretrained(model, adapter).merge_and_unload()
        self.fingerprint = fingerprint(weights, (base, version))
        self.model = model.requires_grad_(False).eval().to(best_device())
        self.precision, self.layers = precision, layers
        self.quantised = None
        if precision == "fast" and model.device.type == "cpu":
            sample = self.tokenizer(*SAMPLE)["input_ids"]
            self.quantised = QuantisedDeberta(model.deberta, sample, layers)

    def read(self, windows: Sequence[list[int]]) -> Iterator[Tensor]:
        """The states ``[tokens, len(layers) * size]`` of each window of token ids."""
        if self.quantised is None:
            yield from map(self._in_floats, windows)
            return
        with worker_threads() as workers:
            for start in range(0, len(windows), _WINDOWS_AT_ONCE):
                yield from workers.map(self.quantised, windows[start : start + _WINDOWS_AT_ONCE])

    @torch.no_grad()
    def _in_floats(self, window: list[int]) -> Tensor:
        bf16 = self.precision == "fast" and has_bf16(self.model.device)
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=bf16):
            return token_states(self.model.deberta, [window], self.layers)[0].float()


def _version_in_folder(model: Any, tokenizer: Any) -> str:
    """The hub's commit if a local checkpoint is a true copy of it, and else a name for its content."""
    content = fingerprint(model.state_dict(), sorted(tokenizer.get_vocab().items()))
    return PINNED[BASE] if content == _BASE_CONTENT else content
