"""Vectors of what passages say, for the ADUs of stored graphs and for a query."""

from torch_geometric.data import HeteroData

from debategraph.data.builder import GraphBuilder
from debategraph.data.features import Features
from debategraph.data.loading import is_miner_model
from debategraph.data.schema import graph_thread
from debategraph.evaluation.probes import Array
from debategraph.progress import console
from debategraph.text.settings import BackboneSettings
from debategraph.threads import ADU, Comment, Thread


class Meanings:
    """Unit vectors, which graphs hold if a reader gave their features.

    Other graphs have their ADUs read again by the bundled reader. So do those whose reader is gone
    or has changed, if there will be ``queries``: a query can only be read by a reader that is here.
    """

    def __init__(self, features: Features, queries: bool) -> None:
        self.features, self._builder = features, _reading_with(features.backbone)
        self.stored = bool(features.reading) and (not queries or self._reader_is_here())
        if not self.stored:
            self._builder = _reading_with(BackboneSettings())
            console.print(
                "These graphs hold no meaning vectors of a reader that is at hand. Reading their text "
                "again with the bundled reader, which takes as long as a build."
            )

    def of_adus(self, data: HeteroData) -> Array:
        return _meaning(self.features, data) if self.stored else self._read(graph_thread(data))

    def of_text(self, text: str) -> Array:
        query = Comment("query", text=text, adus=[ADU(0, len(text))])
        return self._read(Thread("query", [query]))[0]

    def _reader_is_here(self) -> bool:
        return (
            is_miner_model(self.features.backbone.name)
            and self._builder.features.fingerprint == self.features.fingerprint
        )

    def _read(self, thread: Thread) -> Array:
        return _meaning(self._builder.features, self._builder(thread))


def _reading_with(backbone: BackboneSettings) -> GraphBuilder:
    """It loads its model on first use."""
    return GraphBuilder(backbone=backbone, miner="gold", scores=("none",))


def _meaning(features: Features, data: HeteroData) -> Array:
    return features.named(data.x_dict, "adu")["meaning"].numpy()
