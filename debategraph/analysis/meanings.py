"""Vectors of what passages say, for the ADUs of stored graphs and for a query."""

from functools import cached_property

from torch_geometric.data import HeteroData

from debategraph.evaluation.probes import Array
from debategraph.graph.builder import GraphBuilder
from debategraph.graph.features import Features
from debategraph.graph.loading import is_reader
from debategraph.graph.schema import graph_thread
from debategraph.progress import console
from debategraph.reader.settings import BackboneSettings
from debategraph.threads import ADU, Comment, Thread


class Meanings:
    """Unit vectors, which graphs hold if a reader gave their features.

    Other graphs have their ADUs read again by the bundled reader. So do those whose reader is gone
    or has changed, if there will be ``queries``: a query can only be read by a reader that is here.
    """

    def __init__(self, features: Features, queries: bool) -> None:
        self.features, self._backbone = features, features.backbone
        self.stored = bool(features.reading) and not (queries and self._reader_is_gone())
        if not self.stored:
            self._backbone = BackboneSettings()
            vars(self).pop("_builder", None)
            console.print(
                "These graphs hold no meaning vectors of a reader that is at hand. Reading their text "
                "again with the bundled reader, which takes as long as a build."
            )

    def of_adus(self, data: HeteroData) -> Array:
        if self.stored:
            return self.features.named(data.x_dict, "adu")["meaning"].numpy()
        return self._read(graph_thread(data))

    def of_text(self, text: str) -> Array:
        return self._read(Thread("query", [Comment("query", text=text, adus=[ADU(0, len(text))])]))[
            0
        ]

    def _reader_is_gone(self) -> bool:
        return (
            not is_reader(self._backbone.name)
            or self._builder.features.fingerprint != self.features.fingerprint
        )

    @cached_property
    def _builder(self) -> GraphBuilder:
        return GraphBuilder(backbone=self._backbone, miner="gold", scores=("none",))

    def _read(self, thread: Thread) -> Array:
        return self._builder.features.named(self._builder(thread).x_dict, "adu")["meaning"].numpy()
