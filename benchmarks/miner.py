"""The miner beside the rules, on threads that nothing was trained on.

``--part validation`` scores the threads that choices may be made on; ``--only`` picks tables.
``--accuracy`` names a folder for the figures that reports quote. The large model reads each window
once, so ``--miner accurate --beside cascade,bundled`` costs little more than the first alone.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import accuracy_score, average_precision_score, f1_score, roc_auc_score

import debategraph as dg
from benchmarks.bundle_accurate import Remembering
from benchmarks.bundle_miner import LEFT_OUT, sentence_states
from benchmarks.common import arguments, table
from benchmarks.data import csv_rows, digest
from benchmarks.miner_data import COMMUNITIES, MinerData
from debategraph.building.loading import ModelLoader
from debategraph.mining.miners import mined
from debategraph.mining.settings import LARGE_MINERS, fast_miner, is_miner_model
from debategraph.storage.formats import write_json
from debategraph.text.frozen import sentence_vectors
from debategraph.training.miner.scores import MinerEvaluation, SentenceScores


class Benchmark:
    def __init__(self) -> None:
        self.args = args = arguments(
            __doc__,
            miner="bundled",
            first=Path("benchmark-work/miner/first"),
            part="test",
            beside="rules",
            precision="fast",
            only="",
            accuracy=None,
        )
        self.data, self.models = MinerData(args.data), ModelLoader(args.precision)
        self.names = [args.miner, *filter(None, args.beside.split(","))]
        self.miners = {name: self.models.miner(name) for name in self.names}
        self.large = None
        for name in set(self.names) & set(LARGE_MINERS):
            self.large = self.large or Remembering(self.miners[name].frozen.large)
            self.miners[name].frozen.large = self.large
        self.accuracy = {name: dict[str, object]() for name in self.names}

    def _tokens_read(self) -> int:
        """By the large model, since this was last asked."""
        if self.large is None:
            return 0
        tokens, self.large.tokens = self.large.tokens, 0
        return tokens

    def sentences(self) -> None:
        sets = {name: self.data.model_labelled(name, self.args.part) for name in COMMUNITIES}
        for name, found in zip(self.names, self._by_sentence(sets, self.names), strict=True):
            self.accuracy[name]["units_f1"] = round(found.result()["units"], 3)
            for kind in ("inner", "inter") if name != "rules" else ():
                curve = self.accuracy[name][f"{kind}_links"] = _link_curve(found, kind)
                header = [f"{name}, {kind} links: {column}" for column in curve]
                table(header, zip(*curve.values(), strict=True))

    def left_out(self) -> None:
        """The first stage of training, on forty threads of the community that it never saw."""
        threads = [
            t for part in ("test", "train") for t in self.data.model_labelled(LEFT_OUT, part)
        ]
        chosen = sorted(threads, key=lambda thread: digest(thread.id))[:40]
        self._by_sentence({LEFT_OUT: chosen}, [str(self.args.first), *self.names[1:]])

    def _by_sentence(
        self, sets: dict[str, list[dg.Thread]], names: list[str]
    ) -> list[SentenceScores]:
        """Returns each miner's scores."""
        totals = []

        def rows() -> Iterator[list[object]]:
            for name in names:
                miner, total = self.miners.get(name) or self.models.miner(name), SentenceScores()
                for community, threads in sets.items():
                    own = SentenceScores()
                    for gold, guess in zip(threads, mined(miner, threads), strict=True):
                        own.add(gold, guess)
                    total = SentenceScores(total.counts + own.counts, total.links + own.links)
                    if name == names[0] and len(sets) > 1:
                        yield [name, community, *own.result().values(), ""]
                totals.append(total)
                count = sum(len(thread.comments) for own in sets.values() for thread in own)
                yield [
                    name,
                    f"all {count:,} comments",
                    *total.result().values(),
                    self._tokens_read(),
                ]

        table(["Miner", "Threads", *SentenceScores().result(), "Large model's tokens"], rows())
        return totals

    def stance(self) -> None:
        """From the edges, a reply's stance is the type with more confidence; neutral if it has none."""
        threads = self.data.agreement(self.args.part)
        for thread in threads:  # no miner reads a grandparent
            thread.comments[0] = replace(thread.comments[0], text="", title_length=0)
        truth = [thread.comments[-1].stance for thread in threads]
        unanimous = list(map(self.data.is_unanimous, threads))

        def row(name: str) -> list[object]:
            self._tokens_read()
            found = mined(self.miners[name], threads)
            said = [thread.comments[-1].stance or "neutral" for thread in found]
            scores = [
                f1_score(truth, guess, average="macro")
                for guess in (said, list(map(_from_edges, found)))
            ]
            self.accuracy[name] |= {
                "stance_macro_f1": round(scores[0], 3),
                "stance_accuracy": round(accuracy_score(truth, said), 3),
            }
            clear = (list(compress(stances, unanimous)) for stances in (truth, said))
            said_scores = [scores[0], f1_score(*clear, average="macro")]
            shown = ["", ""] if name == "rules" else said_scores
            return [name, *shown, scores[1], self._tokens_read()]

        header = [f"Macro-F1 of {len(truth):,} stances", f"Of {sum(unanimous):,} unanimous ones"]
        table(
            ["Miner", *header, "From the edges alone", "Large model's tokens"], map(row, self.names)
        )

    def spans(self) -> None:
        results = {}
        for name in self.names:
            evaluation = MinerEvaluation()
            evaluation.add(self.miners[name], self.data.annotated(self.args.part))
            results[name] = evaluation.result()
        table(
            ["Measure", *results],
            (
                [f"{measure} ({scope})", *(own[scope][measure] for own in results.values())]
                for scope in ("end to end", "gold spans")
                for measure in results[self.args.miner][scope]
            ),
        )

    def meanings(self) -> None:
        """Each argument and key point is one span of a comment of its own."""
        folder, part = (
            self.args.data / "texts/argkp",
            {"validation": "dev"}.get(self.args.part, "test"),
        )
        texts = {
            row["arg_id"]: row["argument"] for row in csv_rows(folder / f"arguments_{part}.csv")
        }
        texts |= {
            r["key_point_id"]: r["key_point"] for r in csv_rows(folder / f"key_points_{part}.csv")
        }
        pairs, place = csv_rows(folder / f"labels_{part}.csv"), {k: i for i, k in enumerate(texts)}
        threads = [
            dg.Thread(k, [dg.Comment(k, text=t, adus=[dg.ADU(0, len(t))])])
            for k, t in texts.items()
        ]
        vectors = {"all-MiniLM-L6-v2": torch.from_numpy(sentence_vectors(list(texts.values())))}
        for name in (name for name in self.names if is_miner_model(name)):
            builder = dg.GraphBuilder(
                backbone=name, miner="gold", scores=["none"], precision=self.args.precision
            )
            vectors[name] = torch.cat(
                [builder.features.parts(g.x_dict).adu_mean for g in builder.build_all(threads)]
            )
        ends = [[place[row[key]] for row in pairs] for key in ("arg_id", "key_point_id")]
        truth = [row["label"] == "1" for row in pairs]
        found = {
            name: average_precision_score(truth, torch.cosine_similarity(x[ends[0]], x[ends[1]]))
            for name, x in vectors.items()
        }
        rows = (
            [name, value, f"{value / found['all-MiniLM-L6-v2']:.0%}"]
            for name, value in found.items()
        )
        table(["Span vectors", "Average precision", "Of the sentence encoder's"], rows)

    @torch.no_grad()
    def scores(self) -> None:
        source = self.models.frozen_miner(fast_miner(self.args.miner))

        def row(name: str) -> list[object]:
            x, flags = sentence_states(source, self.data.scored(name, self.args.part))
            known = flags.nan_to_num().any(0)
            truth, guess = flags[:, known].long(), source.model.heads.scores(x)[:, known]
            quality = average_precision_score(truth, guess), float(np.mean(truth.numpy()))
            return [name, len(x), *quality, roc_auc_score(truth, guess)]

        table(
            ["Score", "Rows", "Average precision", "By chance", "ROC AUC"],
            map(row, self.data.scores),
        )


def _link_curve(scores: SentenceScores, kind: str) -> dict[str, list[float]]:
    """Precision and recall from each confidence on, as far as twenty links reach it."""
    links = [link for link in scores.links if link.inner == (kind == "inner")]
    curve: dict[str, list[float]] = {"confidence": [], "links": [], "precision": [], "recall": []}
    for step in range(1, 20):
        right = [link.right for link in links if link.confidence >= step / 20]
        if len(right) >= 20:
            curve["confidence"].append(step / 20)
            curve["links"].append(len(right))
            curve["precision"].append(round(sum(right) / len(right), 3))
            curve["recall"].append(round(sum(right) / scores.counts[f"{kind}_links", "gold"], 3))
    return curve


def _from_edges(thread: dg.Thread) -> str:
    own = [
        r for r in thread.relations if r.source[0] == len(thread.comments) - 1 and not r.is_inner
    ]
    support = sum(r.confidence * (1 if r.type == "Support" else -1) for r in own)
    return "neutral" if not own else "agree" if support > 0 else "disagree"


def main() -> None:
    benchmark = Benchmark()
    for name in ("sentences", "stance", "spans", "meanings", "scores", "left_out"):
        if not benchmark.args.only or name in benchmark.args.only.split(","):
            getattr(benchmark, name)()
    if folder := benchmark.args.accuracy:
        for name in set(benchmark.names) - {"rules"}:
            fingerprint = {"fingerprint": benchmark.miners[name].frozen.fingerprint}
            write_json(folder / f"{name}.json", fingerprint | benchmark.accuracy[name])


if __name__ == "__main__":
    main()
