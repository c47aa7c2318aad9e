"""The first four guarantees, from text to vector, on real threads of mixed lengths."""

import random
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch_geometric.data import Batch

import debategraph as dg
from benchmarks.common import arguments, table
from debategraph.data.store import graph_thread


def lineage(thread: dg.Thread, index: int) -> list[int]:
    parents, found = thread.parents(), [index]
    while found[0]:
        found.insert(0, parents[found[0]])
    return found


@torch.no_grad()
def main() -> None:
    args, rng = arguments(__doc__, threads=6), random.Random(0)
    builder, encoder = dg.GraphBuilder(), dg.DebateEncoder.from_pretrained()
    with TemporaryDirectory() as folder:
        reading = dg.ReadSettings(sample=args.threads, max_comments=40)
        sources = args.data / "forum", args.data / "sides/threads.zst"
        reports = [dg.ingest(s, output=Path(folder, s.name), settings=reading) for s in sources]
        threads = [thread for s in sources for thread in dg.read_threads(Path(folder, s.name))]
    longest = max((c for thread in threads for c in thread.comments), key=lambda c: len(c.text))
    longest.text = "\n\n".join(c.text for thread in threads for c in thread.comments)[:25_000]

    def vectors(thread: dg.Thread) -> torch.Tensor:
        return encoder(builder(thread))["comment"]

    rng.shuffle(threads)
    graphs, ahead, mates, lost = builder.build_all(threads), 0.0, 0.0, 0
    together = encoder(Batch.from_data_list(graphs))["comment"].split(
        [len(t.comments) for t in threads]
    )
    for thread, data, batched in zip(threads, graphs, together, strict=True):
        mates = max(mates, float((vectors(thread) - batched).abs().max()))
        kept = lineage(thread, rng.randrange(len(thread.comments)))
        rewritten = [
            c if i in kept else replace(c, text="You changed my view!")
            for i, c in enumerate(thread.comments)
        ]
        for z in (
            vectors(replace(thread, comments=[thread.comments[i] for i in kept])),
            vectors(replace(thread, comments=rewritten))[kept],
        ):
            ahead = max(ahead, float((z - batched[kept]).abs().max()))
        for given, stored in zip(thread.comments, graph_thread(data).comments, strict=True):
            lost += (given.id, given.text) != (stored.id, stored.text)
            lost += sum(not 0 <= adu.start < adu.end <= len(given.text) for adu in stored.adus)
    tokens = torch.cat([data["comment"].token_count for data in graphs])
    read = sum(
        len(own.ids)
        for own in builder.models.frozen_miner().model.backbone.windower.tokenize(
            [c.text for t in threads for c in t.comments]
        )
    )
    uncounted = sum(
        r["rows"] - r["posts"] - r["comments"] - sum(r["dropped"].values()) for r in reports
    )
    print(
        f"{len(tokens):,} comments of {tokens.min()} to {tokens.max():,} tokens, in {len(threads)} threads"
    )
    rows = [
        ["No look-ahead", "The most that a number moves", f"{ahead:.1e}"],
        ["No batch mates", "The same", f"{mates:.1e}"],
        [
            "Nothing vanishes",
            "Rows not counted; tokens not read",
            f"{uncounted}; {read - int(tokens.sum())}",
        ],
        ["Everything traces back", "Wrong ids, texts or offsets", lost],
    ]
    table(["Guarantee", "Measure", "Found"], rows)


if __name__ == "__main__":
    main()
