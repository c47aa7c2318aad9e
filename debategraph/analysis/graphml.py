"""Write GraphML, which Gephi, igraph and NetworkX open, one node or edge at a time.

NetworkX's own writer needs the whole corpus in memory.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa

from debategraph.wording import printable

Element = tuple[list[str], dict[str, Any]]  # a node's name or an edge's two ends, and attributes
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TYPES = {pa.string(): "string", pa.int64(): "int", pa.float64(): "double"}


def write_elements(
    elements: Iterable[Element],
    node_types: Mapping[str, str],
    edge_types: Mapping[str, str],
    path: Path,
) -> None:
    """Write a directed graph. The two mappings give each attribute's GraphML type."""
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for tag, types in (("node", node_types), ("edge", edge_types)):
            file.writelines(
                f'<key id="{tag}_{name}" for="{tag}" attr.name="{name}" attr.type="{kind}"/>\n'
                for name, kind in types.items()
            )
        file.write('<graph edgedefault="directed">\n')
        file.writelines(_xml(names, attributes) for names, attributes in elements)
        file.write("</graph>\n</graphml>\n")


def write_author_network(
    authors: pa.RecordBatchReader, pairs: pa.RecordBatchReader, path: Path
) -> None:
    """The tables ``authors`` and ``author_pairs`` as nodes and edges, weighted by their replies."""

    def elements() -> Iterator[Element]:
        for batch in authors:
            for row in batch.to_pylist():
                name = printable(row.pop("author"))
                yield [name], row | {"label": name}
        for batch in pairs:
            for row in batch.to_pylist():
                ends = [printable(row.pop("source")), printable(row.pop("target"))]
                yield ends, row | {"weight": row["replies"]}

    node_types = {field.name: _TYPES[field.type] for field in list(authors.schema)[1:]}
    edge_types = {field.name: _TYPES[field.type] for field in list(pairs.schema)[2:]}
    write_elements(
        elements(), {"label": "string"} | node_types, {"weight": "double"} | edge_types, path
    )


def _xml(names: list[str], attributes: dict[str, Any]) -> str:
    if len(names) == 1:
        tag = "node"
        line = f"<node id={quoteattr(names[0])}>"
    else:
        tag = "edge"
        line = f"<edge source={quoteattr(names[0])} target={quoteattr(names[1])}>"
    for name, value in attributes.items():
        if value is not None:
            line += f'<data key="{tag}_{name}">{_text(value)}</data>'
    return _NOT_XML.sub("\ufffd", f"{line}</{tag}>\n")


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    # A parser drops a bare carriage return, which would shift every offset behind it.
    return escape(str(value), {"\r": "&#13;"})
