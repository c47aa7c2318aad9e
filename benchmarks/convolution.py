"""``MetaPathConv`` beside PyG's ``HANConv``: forward and backward on the eight meta-paths between ADUs.

Both get the same pairs, batches of about 512 comments, features of ``hidden`` columns, and dropout.
Ours composes the paths inside the timed call, and ends with its output layer. For PyG's they are
joined before the clock starts. Times are CPU milliseconds for a batch on one thread, the best of
some rounds in which the two take turns.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn
from torch_geometric.nn import HANConv

import debategraph as dg
from benchmarks.common import table
from debategraph.data.batching import ThreadBatches
from debategraph.data.schema import EDGE_TYPES
from debategraph.models.settings import PRESETS

BATCHES, ROUNDS = 4, 10
RELATIONS = [edge for edge in EDGE_TYPES if edge[0] == edge[2] == "adu"]


def milliseconds(layer: nn.Module, batches: list[tuple[dict, dict]]) -> float:
    """The mean CPU time of a forward and a backward pass."""
    started = time.process_time()
    for x, edges in batches:
        torch.autograd.grad(layer(x, edges)["adu"].sum(), [x["adu"], *layer.parameters()])
    return 1000 * (time.process_time() - started) / len(batches)


def rows(dataset: dg.DebateDataset) -> Iterator[list[object]]:
    loader = ThreadBatches(dataset, 512)
    graphs = [loader.load(plan) for plan in loader.plan(0)[:BATCHES]]
    for preset, count in (("default", BATCHES), ("contradebate", 1)):
        shape = PRESETS[preset].encoder
        width, paths = shape.heads * shape.head_size, shape.adu_paths
        joined_types = [("adu", "_".join(path), "adu") for path in paths]
        options = {"heads": shape.heads, "dropout": shape.dropout}
        theirs = HANConv(shape.hidden, width, (["adu"], joined_types), **options)
        options |= {"head_channels": shape.head_size, "typed": shape.typed}
        ours = dg.nn.MetaPathConv(
            shape.hidden, shape.hidden, (["adu"], RELATIONS), paths, **options
        )
        plain, joined = [], []
        for data in graphs[:count]:
            x = {"adu": torch.randn(data["adu"].num_nodes, shape.hidden, requires_grad=True)}
            plain.append((x, {edge: data[edge].edge_index for edge in RELATIONS}))
            pairs = [path.edge_index for path in ours.with_attention(*plain[-1])[1]]
            joined.append((x, dict(zip(joined_types, pairs, strict=True))))
        rounds = [(milliseconds(ours, plain), milliseconds(theirs, joined)) for _ in range(ROUNDS)]
        our_time, their_time = map(min, zip(*rounds, strict=True))
        adus = sum(len(x["adu"]) for x, _ in joined) // len(joined)
        pairs = sum(e.shape[1] for _, edges in joined for e in edges.values()) // len(joined)
        yield [preset, width, adus, pairs, our_time, their_time, their_time / our_time]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", type=Path, help="a folder of graphs")
    torch.set_num_threads(1)
    header = ["Sizes of", "Width", "ADUs", "Pairs", "`MetaPathConv`, ms", "`HANConv`, ms", "Ratio"]
    table(header, rows(dg.DebateDataset(parser.parse_args().graphs)))


if __name__ == "__main__":
    main()
