"""What some graphs hold, in numbers."""

from collections import Counter

from torch_geometric.data import HeteroData

from debategraph.data.schema import graph_thread
from debategraph.stances import reasons_for_no_stance


def graph_counts(graphs: list[HeteroData]) -> dict[str, int]:
    counts = Counter[str]()
    for data in graphs:
        premises = int(data["adu"].kind.sum())
        counts.update(graphs=1, comments=len(data["comment"].id), premises=premises)
        counts.update(claims=len(data["adu"].id) - premises)
        withheld = reasons_for_no_stance(thread := graph_thread(data))
        counts.update(withheld.values())
        counts.update(
            c.stance for i, c in enumerate(thread.comments) if c.stance and i not in withheld
        )
        for name in ("Attack", "Support"):
            inner = data[name].is_inner
            counts.update({f"inner_{name.lower()}": int(inner.sum())})
            counts.update({f"inter_{name.lower()}": int((~inner).sum())})
    return dict(counts)
