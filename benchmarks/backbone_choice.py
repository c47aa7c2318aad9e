"""Quality against speed for the candidates for the default backbone."""

import random

import torch

import debategraph as dg
from benchmarks.common import arguments, seconds, table
from benchmarks.data import agreement_replies
from benchmarks.mining import cross_validate
from debategraph.evaluation.probes import classification_probe
from debategraph.reader.backbone import Backbone, frozen_backbone
from debategraph.reader.turns import turns_of

SMALL, NLI = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/nli-MiniLM2-L6-H768"
CANDIDATES = [f"{SMALL}@4", f"{NLI}@3", NLI]


def main() -> None:
    args = arguments(__doc__, cache=None, replies=1000)
    threads = list(dg.read_threads(args.data / "cmv-modes/xml"))
    turns, labels = zip(
        *random.Random(0).sample(agreement_replies(args.data, test=False), args.replies),
        strict=True,
    )
    forum = [turn.texts for t in dg.read_threads(args.data / "forum") for turn in turns_of(t)]
    timed = random.Random(0).sample(forum, 96)

    def row(name: str) -> list[object]:
        settings = dg.BackboneSettings(f"longformer:{name}")
        fresh = Backbone(settings)  # trainable, so that it never answers from the cache
        rate = len(timed) / seconds(lambda: fresh.read(timed))
        x = torch.stack(
            [r.summary() for r in frozen_backbone(settings).read([t.texts for t in turns])]
        )
        agreement = classification_probe(x.numpy(), labels, [turn.thread.id for turn in turns])
        mined = cross_validate(threads, dg.MinerSettings(settings), None, calibrate=False)[
            0
        ].result()
        links = mined["gold spans"]
        return [
            f"`{name}`",
            f"{rate:.0f}",
            agreement.value,
            mined["end to end"]["span_exact"],
            links["link_inner"],
            links["link_inter"],
        ]

    header = [
        "Widened from",
        "Comments /s",
        "Agreement",
        "Exact spans",
        "Inner links",
        "Inter links",
    ]
    table(header, map(row, CANDIDATES))


if __name__ == "__main__":
    main()
