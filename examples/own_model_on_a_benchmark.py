"""Your own convolution and loss in the bundled encoder, scored on MT-CSD beside the baselines."""

from torch_geometric.nn import HeteroConv, SAGEConv

import debategraph as dg


class NearClassMean(dg.Objective):
    """Draws each labelled comment's hidden layer towards the mean of its class in the batch."""

    needs_labels = True

    def forward(self, step):
        same = (step.label[:, None] == step.label).float()
        means = same @ step.views[-1] / same.sum(1, keepdim=True)
        return (step.views[-1] - means).square().mean() if len(same) else None


dataset = dg.datasets.MTCSD(targets=["SpaceX"])  # downloads and builds, the first time


def encoder():  # everything but the convolution keeps its pretrained weights
    conv = HeteroConv({edge_type: SAGEConv(64, 64) for edge_type in dataset[0].edge_types})
    return dg.DebateEncoder.from_pretrained("bundled", conv=conv)


mine = {"encoder": encoder, "losses": [NearClassMean(weight=0.5)], "head": "ce"}
runs = dg.benchmark(dataset, models={"mine": mine}, split="validation", seeds=1)
for run in runs.to_pylist():
    print(f"{run['stance_f1']:.3f}  {run['model']}")
