"""LoRA adapters on the upper half of a language model's layers: adding, training and storing them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from peft import (
    LoraConfig,
    PeftModel,
    get_peft_model,
    get_peft_model_state_dict,
    set_peft_model_state_dict,
)
from torch import Tensor, nn

from debategraph.errors import DebateGraphError
from debategraph.storage.outputs import replacing
from debategraph.storage.weights import load_tensors, save_tensors
from debategraph.text.fast.deberta import QuantisedDeberta, token_states, upper_states
from debategraph.text.fast.longformer import SAMPLE, has_fast_bf16
from debategraph.text.frozen import worker_threads
from debategraph.text.large_model import ADAPTER_FILE

RANK = 16
_ROWS = 64  # oneDNN compiles a kernel for every shape, so a batch's tokens are a multiple of this


def add_adapter(model: Any, name: str, revision: str | None) -> PeftModel:
    """Freeze a model, and put an adapter into it. The lower layers then need no backward pass.

    A sequence classifier's pooler and classifier learn too. The adapter names its base, the
    checkpoint ``name`` at ``revision``.
    """
    count, has_head = model.config.num_hidden_layers, model.base_model is not model
    upper = "|".join(map(str, range(count // 2, count)))
    targets = [
        re.escape(path)
        for path, layer in model.named_modules()
        if isinstance(layer, nn.Linear)
        and re.search(rf"\.({upper})\.|^pooler\.", path)
        and "_global" not in path  # the fast Longformer reads those weights past an adapter
    ]
    if not targets:
        raise DebateGraphError(f"{name} has no upper linear layers to put an adapter on")
    config = LoraConfig(
        r=RANK,
        lora_alpha=2 * RANK,
        target_modules="|".join(targets),
        modules_to_save=["classifier"] if has_head else None,
    )
    adapted = get_peft_model(model, config)
    config.base_model_name_or_path, config.revision = name, revision
    return adapted.eval()


def load_adapter(model: PeftModel, folder: Path) -> None:
    """Give a bare encoder's adapter the weights of one on the same base, with or without a head."""
    stored = load_tensors(folder / ADAPTER_FILE)
    prefix = f".{model.get_base_model().base_model_prefix}."
    weights = {name.replace(prefix, ".", 1): weight for name, weight in stored.items()}
    own = get_peft_model_state_dict(model, save_embedding_layers=False)
    if any(name not in weights or weights[name].shape != own[name].shape for name in own):
        raise DebateGraphError(f"{folder / ADAPTER_FILE}: does not fit its base model")
    set_peft_model_state_dict(model, {name: weights[name] for name in own})


class Adapter:
    """A copy of a model's adapter, which outlives its merging into the model."""

    def __init__(self, model: PeftModel, dtype: torch.dtype = torch.float) -> None:
        self.config = model.peft_config["default"]
        weights = get_peft_model_state_dict(model, save_embedding_layers=False)
        self.weights = {name: w.detach().to("cpu", dtype, copy=True) for name, w in weights.items()}

    def write(self, folder: Path) -> None:
        """In peft's format."""
        self.config.save_pretrained(str(folder))
        with replacing(folder / ADAPTER_FILE) as path:
            save_tensors(self.weights, path)


class AdaptedDeberta:
    """Computes ``token_states`` for a DeBERTa whose adapter is being trained.

    On a CPU the frozen layers run in 8-bit integers, and the others in bf16 where it has that.

    Args:
        layers: those whose outputs make a token's state.
    """

    def __init__(self, model: Any, tokenizer: Any, layers: Sequence[int] = (-1,)) -> None:
        count = model.config.num_hidden_layers
        self.model, self.layers, self.lowest = model, layers, count // 2
        sample = tokenizer(*SAMPLE)["input_ids"]
        self.frozen = QuantisedDeberta(model, sample, [self.lowest - 1 - count])

    def __call__(self, windows: Sequence[list[int]]) -> list[Tensor]:
        """The states ``[tokens, len(layers) * size]`` of each window of token ids."""
        if self.model.device.type != "cpu":
            return token_states(self.model, windows, self.layers)
        with worker_threads() as workers:
            lower = list(workers.map(self.frozen, windows))
        filler = torch.zeros(_ROWS - sum(map(len, lower)) % _ROWS, lower[0].shape[1])
        with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bf16()):
            states = upper_states(self.model, [*lower, filler], self.lowest, self.layers)
        return [x.float() for x in states[:-1]]
