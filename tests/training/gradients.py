"""Write the gradients of two batches, from one process or from several under a launcher."""

import sys
from pathlib import Path

import torch

import debategraph as dg
from debategraph.data.labelling import resolve
from debategraph.storage.weights import save_tensors
from debategraph.training.graph_task import GraphTask
from debategraph.training.loop import new_accelerator
from debategraph.training.registry import HeadChoice, make_objective


def write_gradients(graphs, path):
    torch.manual_seed(0)
    accelerator, dataset = new_accelerator(), dg.DebateDataset(graphs)
    labels = resolve(dataset, dg.LabelSettings("column:score", bins=(5,)))
    dataset, encoder = dataset.with_labels(labels), dg.DebateEncoder(dataset.features)
    others = [make_objective(name) for name in ("supcon", "hierarchical")]
    head, objectives = HeadChoice("sslcl").make(labels, encoder.readout.part_sizes, others, False)
    task = GraphTask(encoder, objectives, dataset, dataset, dg.TrainSettings(), head).eval()
    model, gradients = accelerator.prepare(task), {}
    for plan in ([(i, 0) for i in range(5)], [(5, 0)]):  # the second leaves one process idle
        task.zero_grad()
        accelerator.backward(sum(model((task.train_set, plan)).values()))
        gradients |= {
            f"{len(plan)} {n}": p.grad.clone()
            for n, p in task.named_parameters()
            if p.grad is not None
        }
    if accelerator.is_main_process:
        save_tensors(gradients, Path(path))


if __name__ == "__main__":
    write_gradients(*sys.argv[1:])
    new_accelerator().end_training()
