"""GRACE (Zhu et al. 2020) as an objective, on any encoder: two views of a comment should agree.

python examples/grace.py GRAPHS
"""

import sys

import torch
from torch.nn.functional import cross_entropy, normalize
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.transforms import Compose

import debategraph as dg
from debategraph.transforms import DropRelations, MaskFeatures, Standardise


class GRACE(dg.Objective):
    def __init__(self, channels, temperature=0.5):
        super().__init__()
        self.augment, self.temperature = (
            Compose([DropRelations(0.3), MaskFeatures(0.3)]),
            temperature,
        )
        self.project = torch.nn.Sequential(
            torch.nn.Linear(channels, 64), torch.nn.ELU(), torch.nn.Linear(64, 64)
        )

    def prepare(self, data, encode):
        """``encode`` runs the encoder that is being trained, and gives a row for each comment."""
        return {view: encode(self.augment(data)) for view in ("first", "second")}

    def forward(self, step):
        z = normalize(self.project(torch.cat([step.extra["first"], step.extra["second"]])))
        # A comment's positive is its other view. All the other rows of both views are negatives.
        logits = (z @ z.T / self.temperature).fill_diagonal_(-torch.inf)
        return cross_entropy(logits, torch.arange(len(z), device=z.device).roll(len(z) // 2))


torch.manual_seed(0)
dataset = dg.DebateDataset(sys.argv[1])
dataset = dataset.with_transform(Standardise(dataset))
encoder = to_hetero(GraphSAGE(-1, 32, num_layers=2), dataset.metadata())
settings = dg.TrainSettings(epochs=30, validation=0, learning_rate=3e-3)
model = dg.train(dataset, encoder=encoder, losses=[GRACE(32)], settings=settings)
print(f"loss {model.epochs[1].train['GRACE']:.3f} -> {model.epochs[-1].train['GRACE']:.3f}")
