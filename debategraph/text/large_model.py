"""The large model: a DeBERTa that was trained for natural language inference, with an adapter."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from debategraph.devices import best_device, has_bf16, seeded
from debategraph.storage.weights import fingerprint, load_tensors
from debategraph.text.fast.deberta import QuantisedDeberta, token_states
from debategraph.text.fast.longformer import SAMPLE
from debategraph.text.frozen import worker_threads
from debategraph.text.hub import PINNED, PretrainedFiles
from debategraph.text.settings import Precision
from debategraph.text.windows import batches_of_fixed_shapes

BASE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
_BASE_CONTENT = "52ead53b77d30b37"  # the fingerprint of the weights and tokens of its pinned commit
ADAPTER_FILE = "adapter_model.safetensors"
_WINDOWS_AT_ONCE = {"cpu": 64, "cuda": 256}  # the states of one take up to 2.5 MB
_BATCH_TOKENS = 2048


class LargeModel:
    """Reads windows of tokens. No result depends on another window.

    On a CPU each is a call of its own. A GPU reads them in batches of fixed shapes.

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

    @torch.no_grad()
    def read(self, windows: Sequence[list[int]]) -> Iterator[Tensor]:
        """The states ``[tokens, len(layers) * size]`` of each window of token ids."""
        device = self.model.device.type
        for start in range(0, len(windows), _WINDOWS_AT_ONCE[device]):
            some = windows[start : start + _WINDOWS_AT_ONCE[device]]
            if self.quantised:
                with worker_threads() as workers:
                    yield from workers.map(self.quantised, some)
            elif device == "cpu":
                yield from (token_states(self.model.deberta, [ids], self.layers)[0] for ids in some)
            else:
                yield from self._in_batches(some)

    def _in_batches(self, windows: Sequence[list[int]]) -> list[Tensor]:
        """By the stock layers, whose waste costs a GPU less than a call for each window would."""
        device, states = self.model.device, dict[int, Tensor]()
        bf16 = self.precision == "fast" and has_bf16(device)
        sizes = [(len(ids), 0) for ids in windows]
        for batch, (rows, length) in batches_of_fixed_shapes(sizes, _BATCH_TOKENS):
            filled = {"input_ids": [windows[i] for i in islice(cycle(batch), rows)]}
            inputs = self.tokenizer.pad(filled, "max_length", length, return_tensors="pt")
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                output = self.model.deberta(**inputs.to(device), output_hidden_states=True)
            hidden = torch.cat([output.hidden_states[layer] for layer in self.layers], dim=2)
            states.update(zip(batch, hidden.float(), strict=False))
        return [states[i][: len(ids)] for i, ids in enumerate(windows)]


def _version_in_folder(model: Any, tokenizer: Any) -> str:
    """The hub's commit if a local checkpoint is a true copy of it, and else a name for its content."""
    content = fingerprint(model.state_dict(), sorted(tokenizer.get_vocab().items()))
    return PINNED[BASE] if content == _BASE_CONTENT else content
