"""The plain reference: every root-to-leaf path as a graph of its own, as ContraDebate reads them."""

import random
from collections.abc import Iterator

import torch
from torch_geometric.data import HeteroData

import debategraph as dg
from benchmarks.common import seconds
from debategraph.data.batching import comment_subgraph
from debategraph.losses import HierarchicalLoss


def path_graphs(data: HeteroData) -> Iterator[tuple[list[int], HeteroData]]:
    parent, count = dict(data["RepliesTo"].edge_index.T.tolist()), data["comment"].num_nodes
    for leaf in sorted(set(range(count)) - set(parent.values())):
        path = [leaf]
        while path[0] in parent:
            path.insert(0, parent[path[0]])
        yield path, comment_subgraph(data, torch.isin(torch.arange(count), torch.tensor(path)))


def per_path_epoch(dataset: dg.DebateDataset) -> float:
    """The same encoder and loss, stepping on one pair of paths at a time, each path once.

    The paths are cut out and in memory before the clock starts.
    """
    encoder, loss = dg.DebateEncoder(dataset.features), HierarchicalLoss()
    optimizer = torch.optim.AdamW(encoder.parameters(), fused=True)
    paths = [(n, graph) for n, data in enumerate(dataset) for _, graph in path_graphs(data)]
    random.Random(0).shuffle(paths)

    def epoch() -> None:
        for pair in zip(paths[::2], paths[1::2], strict=False):
            z = torch.cat([encoder(graph)["comment"] for _, graph in pair])
            nodes = [(n, hash(a) % 2**31) for n, graph in pair for a in graph["comment"].author]
            optimizer.zero_grad()
            loss(z, *torch.tensor(nodes).T).backward()
            optimizer.step()

    return seconds(epoch)
