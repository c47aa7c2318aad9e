"""The encoder inside your own model and loop, under your own loss: a reply should find its parent.

python examples/custom_loss.py GRAPHS
"""

import sys

import torch
from torch.nn.functional import cross_entropy
from torch_geometric.loader import DataLoader

import debategraph as dg


class ParentFinder(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.encoder = dg.DebateEncoder(features)
        self.query = torch.nn.Linear(self.encoder.out_channels, self.encoder.out_channels)

    def forward(self, batch):
        z = self.encoder(batch)["comment"]
        reply, parent = batch["RepliesTo"].edge_index
        return cross_entropy(self.query(z[reply]) @ z.T, parent)


torch.manual_seed(0)
dataset = dg.DebateDataset(sys.argv[1])
loader, model = DataLoader(dataset, batch_size=8, shuffle=True), ParentFinder(dataset.features)
model.encoder.fit_inputs(next(iter(loader)))
optimizer, losses = torch.optim.Adam(model.parameters(), 1e-3), []
for _ in range(15):
    for batch in loader:
        optimizer.zero_grad()
        loss = model(batch)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
print(f"loss {losses[0]:.3f} -> {losses[-1]:.3f}")
