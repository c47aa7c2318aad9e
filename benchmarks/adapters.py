"""What the training and the scoring of the large model's two adapters share."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification

from debategraph.storage.outputs import replacing
from debategraph.storage.weights import save_tensors
from debategraph.text.hub import PretrainedFiles
from debategraph.text.large_model import LargeModel
from debategraph.training.loop import Task


def new_adapter(files: PretrainedFiles) -> PeftModel:
    """LoRA on the upper six layers and the pooler. The lower ones then need no backward pass."""
    config = LoraConfig(
        r=16,
        lora_alpha=32,
        target_modules=r".*(layer\.([6-9]|1[01])\..*(_proj|dense)|pooler\.dense)",
        modules_to_save=["classifier"],
    )
    model = get_peft_model(files.model(AutoModelForSequenceClassification), config)
    config.base_model_name_or_path, config.revision = files.name, files.revision
    return model


def save_adapter(model: PeftModel, folder: Path) -> None:
    """In peft's format, and in half precision."""
    model.peft_config["default"].save_pretrained(str(folder))
    with replacing(folder / "adapter_model.safetensors") as path:
        save_tensors({k: v.half() for k, v in get_peft_model_state_dict(model).items()}, path)


class Remembering:
    """Stands in for a large model, and reads each window once. ``tokens`` counts all that is asked."""

    def __init__(self, large: LargeModel) -> None:
        self.large, self.model, self.tokenizer = large, large.model, large.tokenizer
        self.states: dict[tuple[int, ...], Tensor] = {}
        self.tokens = 0

    def read(self, windows: Sequence[list[int]]) -> Iterator[Tensor]:
        self.tokens += sum(map(len, windows))
        new = [ids for ids in windows if tuple(ids) not in self.states]
        self.states.update(zip(map(tuple, new), self.large.read(new), strict=True))
        return (self.states[tuple(ids)] for ids in windows)


class AdapterTask(Task):
    """Its state is without the frozen weights, which no checkpoint needs."""

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        return [([p for p in self.parameters() if p.requires_grad], 1.0)]

    def state_dict(self, *args: Any, **options: Any) -> dict[str, Tensor]:
        return {name: p.detach() for name, p in self.named_parameters() if p.requires_grad}

    def load_state_dict(self, state: Mapping[str, Tensor], *args: Any, **options: Any) -> Any:
        return super().load_state_dict(state, strict=False)
