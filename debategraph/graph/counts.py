"""What some graphs hold, in numbers."""

from collections import Counter

from torch_geometric.data import HeteroData

from debategraph.threads import STANCES


def graph_counts(graphs: list[HeteroData]) -> dict[str, int]:
    counts = Counter[str]()
    for data in graphs:
        premises = int(data["adu"].kind.sum())
        counts.update(graphs=1, comments=len(data["comment"].id), premises=premises)
        counts.update(claims=len(data["adu"].id) - premises)
        counts.update(STANCES[k] for k in data["comment"].stance.tolist() if k >= 0)
        for name in ("Attack", "Support"):
            inner = data[name].is_inner
            counts.update({f"inner_{name.lower()}": int(inner.sum())})
            counts.update({f"inter_{name.lower()}": int((~inner).sum())})
    return dict(counts)
