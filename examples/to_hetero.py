"""Debate graphs are plain ``HeteroData``: here under PyG's ``to_hetero``.

python examples/to_hetero.py GRAPHS
"""

import sys

import torch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import SAGEConv, to_hetero

import debategraph as dg


class Sage(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = SAGEConv((-1, -1), 32), SAGEConv((-1, -1), 16)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


batch = next(iter(DataLoader(dg.DebateDataset(sys.argv[1]), batch_size=8)))
z = to_hetero(Sage(), batch.metadata())(batch.x_dict, batch.edge_index_dict)
print({node: tuple(vectors.shape) for node, vectors in z.items()})
