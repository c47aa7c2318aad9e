"""Stored graphs to a study that can be shared: graphs and tables with nothing of their source."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch_geometric.data import HeteroData

from debategraph.analysis.coverage import is_subset
from debategraph.analysis.sharing import Disguise
from debategraph.analysis.tables import each_thread
from debategraph.data.builder import GraphBuilder
from debategraph.data.counts import graph_counts
from debategraph.data.features import MINER_SCORES, Features
from debategraph.data.loading import HEADS, STORED_SCORES
from debategraph.data.reuse import Rebuilder
from debategraph.data.schema import graph_structure
from debategraph.data.settings import BuildSettings
from debategraph.data.shards import read_graph, write_shard
from debategraph.data.store import GraphStore, StoredGraph
from debategraph.errors import DebateGraphError
from debategraph.mining.settings import LARGE_MINERS
from debategraph.pipeline.inheriting import inherited_settings, settings_for
from debategraph.pipeline.origin import WITHHELD, public_record
from debategraph.pipeline.shards import in_shards, shard_entry
from debategraph.pipeline.tables import tables
from debategraph.storage.formats import GRAPHS, REPORT, STUDY
from debategraph.storage.listings import record_files
from debategraph.text.settings import BUNDLED_MINER, BackboneSettings, parse_backbone
from debategraph.threads import Thread

_OURS = (BUNDLED_MINER, *LARGE_MINERS, "bundled-1", "rules", "gold", "auto", "none", "contradebate")
_COUNTS = ("rows", "threads", "threads_with_comments", "largest_thread", "posts", "comments")
_README = """\
# A shared study

`graphs/` opens with debategraph, and `tables/codebook.md` explains the tables and their methods.

Every name and id was replaced by a random one, alike in all of these files. No key to them was kept.
"""
_WITH_TEXT = """\
In the texts, names were replaced too, every address by `https://link.invalid`, phone numbers by
`[phone]`, and ids by `[id]`. The features of the comments that this changed, and of the replies
below them, were computed again.
"""
_WITHOUT_TEXT = """\
The texts were left out, and so were the vectors that were made from them. Marks stand in their place,
one for each claim and premise. Times were cut to the day. Quotations are no longer marked, and their
relations, which count in no table, were left out.
"""


def write_study(graphs: GraphStore, disguise: Disguise, folder: Path) -> None:
    """Fill the stage of a shared study."""
    if len(graphs.folders) > 1 or is_subset(graphs):
        raise DebateGraphError(
            f"{graphs.folders[0]}: a study is one whole folder of graphs; `build` makes one of these"
        )
    (folder / "graphs").mkdir()
    _write_graphs(graphs, disguise, folder / "graphs")
    tables(folder / "graphs", output=folder / "tables")
    about = _README + (_WITH_TEXT if disguise.text else _WITHOUT_TEXT)
    (folder / "README.md").write_text(about, encoding="utf-8")
    STUDY.write(folder, {"text": disguise.text})


def _write_graphs(graphs: GraphStore, disguise: Disguise, folder: Path) -> None:
    public = _public_names(graphs.features)
    features = _public_features(graphs.features, public, disguise.text)
    earlier = {disguise.thread_id(entry.thread_id): entry for entry in graphs.entries}
    rebuilder = Rebuilder(_builder(graphs, features), earlier) if disguise.text else None
    record, records = graphs.miner_record(), []

    def copies() -> Iterator[Thread]:
        for _, thread in each_thread(graphs, "Sharing"):
            copy = disguise(thread)
            records.append(record.of_thread(thread, copy))
            yield copy

    shards, built = [], Counter[str]()
    for number, threads in enumerate(in_shards(copies())):
        if rebuilder:
            [(made, _)] = rebuilder.build_groups([threads])
        else:
            made = [_without_vectors(t, earlier[t.id], graphs.features, features) for t in threads]
        entry, counts = shard_entry(number, threads), graph_counts(made)
        write_shard(folder / entry["file"], made, {"digest": entry["digest"], "counts": counts})
        shards.append(entry)
        built.update(counts)

    public_record(record, records).write(folder)
    manifest = _public_manifest(graphs.manifests[0], features, public)
    GRAPHS.write(
        folder, manifest | {"shared": {"text": disguise.text}, "built": built, "shards": shards}
    )
    for report in graphs.reports:
        REPORT.write(folder, _public_report(report, disguise) | {"built": built})
    record_files(folder, GRAPHS)


def _builder(graphs: GraphStore, public: Features) -> GraphBuilder:
    """A vector holds the names in its text, so a text that has changed is read again."""
    settings = inherited_settings(BuildSettings(), graphs)
    defaults = replace(settings, miner="gold", backbone=BackboneSettings(), scores=("auto",))
    builder = GraphBuilder(settings_for(graphs.features, defaults))
    if differences := graphs.features.differences(builder.features):
        raise DebateGraphError(
            f"{graphs.folders[0]}: its features cannot be made here ({'; '.join(differences)}); "
            "give it new ones with `build GRAPHS -o NEW`, or share it with --no-text"
        )
    builder.features = public
    return builder


def _without_vectors(
    thread: Thread, entry: StoredGraph, stored: Features, features: Features
) -> HeteroData:
    """Its graph with the counts, habits and info scores alone. Vectors can be turned back into text."""
    earlier, data = read_graph(*entry[:3]), graph_structure(thread)
    data.features = features.to_json()
    parts = stored.parts(earlier.x_dict)
    data["comment"].x = torch.cat([parts.counts, parts.habits, parts.info], dim=1)
    data["comment"].token_count = torch.zeros_like(earlier["comment"].token_count)
    data["adu"].x = torch.stack([data["adu"].kind, data["adu"].is_title], dim=1).float()
    data["adu"].token_span = torch.zeros_like(data["adu"].span)
    return data


def _public_names(features: Features) -> Callable[[str], str]:
    """Gives a model's name if it is ours or the hub's, and else a number in the place of its path."""
    known = {*_OURS, *HEADS, STORED_SCORES, *dict(features.revisions)}
    local: dict[str, str] = {}

    def public(name: str) -> str:
        if name.startswith(MINER_SCORES):
            return MINER_SCORES + public(name.removeprefix(MINER_SCORES))
        if name.startswith("column:") or parse_backbone(name)[0] in known:
            return name
        return local.setdefault(name, f"local-model-{len(local) + 1}")

    return public


def _public_features(features: Features, public: Callable[[str], str], text: bool) -> Features:
    info = []
    for column in features.info:
        # A column's name opens with its scorer's, which may itself hold full stops.
        scorer = max((n for n, _ in features.scorers if column.startswith(f"{n}.")), default="")
        info.append(public(scorer) + column.removeprefix(scorer) if scorer else column)
    features = replace(
        features,
        backbone=replace(features.backbone, name=public(features.backbone.name)),
        info=tuple(info),
        scorers=tuple((public(name), mark) for name, mark in features.scorers),
    )
    if text:
        return features
    nothing = BackboneSettings("none")
    features = replace(features, tokens=False, proposition=None)
    return replace(features, backbone=nothing, dim=0, reading=0, fingerprint="none")


def _public_manifest(
    manifest: dict[str, Any], features: Features, public: Callable[[str], str]
) -> dict[str, Any]:
    old = manifest["settings"]
    settings = old | {
        "miner": public(old["miner"]),
        "backbone": old["backbone"] | {"name": public(old["backbone"]["name"])},
        "scores": list(map(public, old["scores"])),
        "score_miner": old.get("score_miner") and public(old["score_miner"]),
    }
    shared = {"features": msgspec.to_builtins(features), "settings": settings}
    shared |= {"miner": manifest["miner"], "release": manifest.get("release")}
    if "stances" in manifest:  # a table's fingerprint would confirm a guess at its ids
        shared["stances"] = [{"table": "a table", "fingerprint": WITHHELD}]
    return shared


def _public_report(report: dict[str, Any], disguise: Disguise) -> dict[str, Any]:
    """The counts and the filters. Notes and warnings quote the input, and name its files."""
    shared = {key: report[key] for key in (*_COUNTS, "annotated", "dropped", "repaired")}
    selections = [
        {name: disguise.value(value) for name, value in options.items() if name != "columns"}
        for options in report.get("selection", [{}])
    ]
    selections[-1]["anonymised"] = True
    return shared | {"files": [], "notes": [], "selection": selections}
