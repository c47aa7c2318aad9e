"""OLL and SSLCL on labelled nodes, in plain PyTorch. The labels are binned scores.

python examples/labelled_nodes.py GRAPHS
"""

import sys

import torch
from torch_geometric.loader import DataLoader

import debategraph as dg
from debategraph.losses import LabelEmbedding, OrdinalLogLoss, SSLCLLoss

torch.manual_seed(0)
dataset = dg.DebateDataset(sys.argv[1])
batch = next(iter(DataLoader(dataset, batch_size=16)))
score = batch["comment"].score
labels = torch.bucketize(score, torch.tensor([1.0, 5.0])).masked_fill(score.isnan(), -1)

encoder = dg.DebateEncoder(dataset.features)
encoder.fit_inputs(batch)
head, classes = torch.nn.Linear(encoder.out_channels, 3), LabelEmbedding(3, encoder.out_channels)
ordinal, contrastive = OrdinalLogLoss(num_classes=3), SSLCLLoss(chunk_size=16)
optimizer, losses = torch.optim.Adam(torch.nn.ModuleList([encoder, head, classes]).parameters()), []
for _ in range(20):
    z = encoder(batch.x_dict, batch.edge_index_dict, batch.confidence_dict)["comment"]
    loss = ordinal(head(z), labels) + contrastive(z, classes(), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
print(f"loss {losses[0]:.3f} -> {losses[-1]:.3f}")
