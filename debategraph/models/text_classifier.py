"""A head on a fine-tuned backbone, for plain texts and pairs of texts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from debategraph.models.classifiers import Sample
from debategraph.models.heads import Head
from debategraph.storage.formats import TEXT_MODEL
from debategraph.text.backbone import Backbone
from debategraph.text.settings import BackboneSettings
from debategraph.text.windows import Window

Texts = tuple[str, str | None]


class TextClassifier(nn.Module):
    """Classifies by the first token's state, averaged over the windows of a long text.

    ``columns`` are the table's columns that it was trained on: a text, or two.
    """

    def __init__(self, backbone: Backbone, head: Head, columns: Sequence[str]) -> None:
        super().__init__()
        self.backbone, self.head, self.columns = backbone, head.to(backbone.device), list(columns)

    def windows(self, texts: Sequence[Texts]) -> list[list[Window]]:
        windower = self.backbone.windower
        first, second = (windower.tokenize([pair[i] or "" for pair in texts]) for i in range(2))
        # A long second text takes turns, in halves of the window, so that none of it is cut.
        step = windower.limit // 2
        return [
            [
                w
                for k in range(0, len(b.ids) or 1, step)
                for w in windower.windows(a.ids, b.ids[k : k + step])
            ]
            for a, b in zip(first, second, strict=True)
        ]

    def forward(self, windows: Sequence[list[Window]]) -> Tensor:
        """A vector for each text, ``[n, d]``."""
        states = self.backbone.encode([window for of_text in windows for window in of_text])
        markers = torch.stack([hidden[0] for hidden in states]).split(
            [len(of_text) for of_text in windows]
        )
        return torch.stack([of_text.mean(0) for of_text in markers])

    @torch.no_grad()
    def sample(self, texts: Sequence[Texts]) -> Sample:
        """What the head reads of some texts."""
        return Sample([self(self.windows(texts))])

    def write(self, folder: Path) -> None:
        """Put the config and the weights into a folder that the caller is staging."""
        TEXT_MODEL.write(folder, {"columns": self.columns})
        self.head.write(folder)
        self.backbone.save_pretrained(folder / "backbone")

    @classmethod
    def from_pretrained(cls, folder: str | Path) -> Self:
        columns = TEXT_MODEL.read(Path(folder))["columns"]
        backbone = Backbone(BackboneSettings(str(Path(folder, "backbone"))))
        return cls(backbone, Head.from_pretrained(folder), columns).eval()
