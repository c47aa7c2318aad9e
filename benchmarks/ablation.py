"""What each part adds: every variant trained from scratch on the same threads, with three seeds."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch_geometric.data import HeteroData

import debategraph as dg
from benchmarks.bundle_encoder import COMMUNITIES
from benchmarks.common import arguments, table
from benchmarks.data import named_graphs
from benchmarks.embeddings import SETS, Tests, removed, swapped
from debategraph.cli.printing import spread
from debategraph.data.links import unlinked_pairs
from debategraph.data.schema import RELATIONS, REVERSE, adu_owners
from debategraph.training.settings import PRESETS

DEFAULT = PRESETS["default"].encoder
VARIANTS = {
    "The whole": DEFAULT,
    "Tree alone": replace(DEFAULT, adus=False),
    "No graph": replace(DEFAULT, adus=False, tree=False),
    "HGT": replace(DEFAULT, conv="hgt"),
    "R-GCN": replace(DEFAULT, conv="rgcn"),
    "`contradebate`": PRESETS["contradebate"].encoder,
}


def shuffled(data: HeteroData) -> HeteroData:
    """Each relation moves to a random pair of the batch, within a comment or to a parent as before."""
    view, owner, pairs = copy(data), adu_owners(data), unlinked_pairs(data)
    inner = owner[pairs[0]] == owner[pairs[1]]
    for edge_type in RELATIONS:
        edges = data[edge_type].edge_index.clone()
        for kind in (True, False):
            own, free = data[edge_type].is_inner == kind, pairs[:, inner == kind]
            edges[:, own] = free[:, torch.randint(free.shape[1], (int(own.sum()),))]
        view[edge_type].edge_index, view[REVERSE[edge_type]].edge_index = edges, edges.flip(0)
    return view


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"), epochs=3, only="")
    tests = Tests(args.data, args.work, tokens=True)
    forum, *others = (
        named_graphs(args.data, args.work, name, tokens=True)
        for name in ("forum-tuning", *COMMUNITIES[1:])
    )
    graphs = forum.joined(others[0]).joined(others[1][:400])

    def rows(name: str) -> Iterator[list[str]]:
        shape, runs = VARIANTS[name], []
        changes = (copy, removed, shuffled, swapped) if shape == DEFAULT else (copy,)
        for seed in range(3):
            with TemporaryDirectory() as folder:
                settings = dg.TrainSettings(args.epochs, batch_size=256, validation=0, seed=seed)
                preset = "default" if shape.blocks else "contradebate"
                dg.train(graphs, output=folder, preset=preset, encoder=shape, settings=settings)
                encoder = dg.DebateEncoder.from_pretrained(folder)
            runs.append([[tests.score(task, encoder, c).value for task in SETS] for c in changes])
        for change, own in zip(changes, zip(*runs, strict=True), strict=True):
            label = name if change is copy else f"The whole, relations {change.__name__}"
            yield [label, *map(spread, zip(*own, strict=True))]

    chosen = (name for name in VARIANTS if not args.only or name in args.only.split(","))
    table(["Variant", *SETS], (row for name in chosen for row in rows(name)))


if __name__ == "__main__":
    main()
