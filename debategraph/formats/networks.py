"""Tables of nodes and edges as a GraphML file, which Gephi, igraph and NetworkX open."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa

from debategraph.wording import printable

_TYPES = {pa.string(): "string", pa.int64(): "int", pa.float64(): "double"}
_ENDS = {"node": ("id",), "edge": ("source", "target")}


def write_network(nodes: pa.RecordBatchReader, edges: pa.RecordBatchReader, path: Path) -> None:
    """Nodes have an ``id``, and edges a ``source`` and a ``target``. Other columns are attributes."""
    parts = {"node": nodes, "edge": edges}
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        file.writelines(
            f'<key id="{_key(tag, f.name)}" for="{tag}" attr.name="{f.name}" attr.type="{_TYPES[f.type]}"/>\n'
            for tag, batches in parts.items()
            for f in batches.schema
            if f.name not in _ENDS[tag]
        )
        file.write('<graph edgedefault="directed">\n')
        for tag, batches in parts.items():
            for batch in batches:
                file.writelines(_elements(tag, batch.to_pylist()))
        file.write("</graph>\n</graphml>\n")


def _key(tag: str, name: str) -> str:
    """Gephi knows these two by their bare names."""
    return name if name in ("label", "weight") else f"{tag}_{name}"


def _elements(tag: str, rows: list[dict[str, Any]]) -> Iterable[str]:
    for row in rows:
        ends = " ".join(f"{end}={quoteattr(printable(row.pop(end)))}" for end in _ENDS[tag])
        data = "".join(
            f'<data key="{_key(tag, name)}">{escape(printable(str(value)))}</data>'
            for name, value in row.items()
            if value is not None
        )
        yield f"<{tag} {ends}>{data}</{tag}>\n"
