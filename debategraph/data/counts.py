"""What some graphs hold, in numbers."""

from collections import Counter
from collections.abc import Iterable

from debategraph.data.arrays import Graph, graph_thread
from debategraph.stances import reasons_for_no_stance


def graph_counts(graphs: Iterable[Graph]) -> dict[str, int]:
    """Graphs, comments, ADUs by kind, replies by stance or why they have none, and relations."""
    counts = Counter[str]()
    for thread in map(graph_thread, graphs):
        kinds = Counter(adu.kind for comment in thread.comments for adu in comment.adus)
        counts.update(graphs=1, comments=len(thread.comments))
        counts.update(premises=kinds["premise"], claims=kinds["claim"])
        no_stance = reasons_for_no_stance(thread)
        counts.update(no_stance.values())
        for index, comment in enumerate(thread.comments):
            if comment.stance and index not in no_stance:
                counts[comment.stance] += 1
        counts.update(inner_attack=0, inter_attack=0, inner_support=0, inter_support=0)
        for relation in thread.relations:
            scope = "inner" if relation.is_inner else "inter"
            counts[f"{scope}_{relation.type.lower()}"] += 1
    return dict(counts)
