"""Find the comments and ADUs of stored graphs by the ids that users write."""

from collections import defaultdict
from collections.abc import Iterable

from debategraph.data.store import GraphStore
from debategraph.errors import DebateGraphError
from debategraph.threads import bare_id

Node = tuple[str, int]  # a thread's id, and a position among its comments, ADUs or relations


class NodeFinder:
    """Looks up the ``wanted`` ids, which may be bare or have Reddit's ``t1_`` or ``t3_``."""

    def __init__(self, graphs: GraphStore, node: str, wanted: Iterable[str]) -> None:
        self.node = node
        self._nodes: dict[str, dict[Node, str]] = defaultdict(dict)  # by the id in lower case
        names = {bare_id(name).lower() for name in wanted}
        for index, thread in enumerate(graphs.thread_ids):
            for position, name in enumerate(graphs.text(index)[f"{node}/id"]):
                if name.lower() in names:
                    self._nodes[name.lower()][thread, position] = name

    def __call__(self, name: str, place: str, thread: str | None = None) -> Node:
        """The one node with this id. ``place`` says where the id stands, for an error."""
        spellings = self._nodes[bare_id(name).lower()]
        nodes = [node for node in spellings if thread in (None, node[0])]
        nodes = [node for node in nodes if spellings[node] == bare_id(name)] or nodes
        if self.node == "comment" and name != bare_id(name):
            is_post = name.startswith("t3_")
            nodes = [node for node in nodes if (node[1] == 0) == is_post]
        if not nodes:
            raise DebateGraphError(f"{place}: the graphs have no {self.node} with the id {name!r}")
        if len(nodes) > 1:
            raise DebateGraphError(
                f"{place}: several nodes have the id {name!r}; write t1_ for a comment or t3_ for a "
                "post, or add a thread_id column"
            )
        return nodes[0]
