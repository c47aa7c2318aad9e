"""Tables of nodes and edges as a GraphML file, which Gephi, igraph and NetworkX open."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa

from debategraph.wording import printable

_TYPES = {pa.string(): "string", pa.int64(): "int", pa.float64(): "double"}
_OPENING = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="label" for="node" attr.name="label" attr.type="string"/>
<key id="weight" for="edge" attr.name="weight" attr.type="double"/>
"""


def write_network(
    nodes: pa.RecordBatchReader, edges: pa.RecordBatchReader, weight: str, path: Path
) -> None:
    """A node's first column is its name, and an edge's first two are its ends. The rest are attributes."""
    with path.open("w", encoding="utf-8") as file:
        file.write(_OPENING)
        for tag, fields in (("node", list(nodes.schema)[1:]), ("edge", list(edges.schema)[2:])):
            file.writelines(
                f'<key id="{tag}_{f.name}" for="{tag}" attr.name="{f.name}" attr.type="{_TYPES[f.type]}"/>\n'
                for f in fields
            )
        file.write('<graph edgedefault="directed">\n')
        for [name], values in _rows(nodes, 1, "node"):
            file.write(f"<node id={quoteattr(name)}>{_data(values | {'label': name})}</node>\n")
        for (source, target), values in _rows(edges, 2, "edge"):
            data = _data(values | {"weight": values[f"edge_{weight}"]})
            file.write(
                f"<edge source={quoteattr(source)} target={quoteattr(target)}>{data}</edge>\n"
            )
        file.write("</graph>\n</graphml>\n")


def _rows(
    batches: pa.RecordBatchReader, names: int, tag: str
) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """Each row's first few cells, which are names, and the others by their keys."""
    for batch in batches:
        for row in batch.to_pylist():
            cells = list(row.items())
            yield (
                [printable(v) for _, v in cells[:names]],
                {f"{tag}_{k}": v for k, v in cells[names:]},
            )


def _data(values: dict[str, Any]) -> str:
    return "".join(
        f'<data key="{key}">{escape(str(value))}</data>' for key, value in values.items()
    )
