"""Stored graphs to a study that can be shared: graphs and tables with nothing of their source."""

import re
import secrets
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch_geometric.data import HeteroData

from debategraph.building.builder import GraphBuilder
from debategraph.building.loading import HEADS, STORED_SCORES
from debategraph.building.plan import WITHHELD, inherited_settings, public_record, settings_for
from debategraph.building.reuse import Rebuilder
from debategraph.building.settings import BuildSettings
from debategraph.building.shards import graph_counts, in_shards, shard_entry
from debategraph.data.coverage import is_subset
from debategraph.data.features import MINER_SCORES, Features
from debategraph.data.schema import graph_structure, read_graph, write_shard
from debategraph.data.store import GraphStore, StoredGraph
from debategraph.errors import DebateGraphError, check_known
from debategraph.ingestion.privacy.anonymising import Anonymiser, keyed_hash
from debategraph.ingestion.privacy.mentions import Replacement, is_ordinary, offset_mover, replaced
from debategraph.mining.settings import LARGE_MINERS
from debategraph.stances import is_bot
from debategraph.storage.formats import GRAPHS, REPORT, STUDY
from debategraph.storage.outputs import record_files
from debategraph.studies.analysis import Analysis, each_thread
from debategraph.studies.replies import is_claim_with_content
from debategraph.studies.tables.tables import tables
from debategraph.text.settings import BUNDLED_MINER, BackboneSettings, parse_backbone
from debategraph.threads import Comment, Thread

DAY = 86_400
LEAST_ID, LEAST_NUMERIC_ID = 5, 7  # characters; a shorter one in a text is taken for something else
_WORD = re.compile(r"(?P<prefixed>t[1-5]\\?_[a-z0-9]+)|[^\W_]+", re.IGNORECASE)


class Disguise(Anonymiser):
    """Hides who wrote some threads, and where. It also replaces ids, and its key is stored nowhere.

    Args:
        threads: all of them, since a text may name an author or a comment of any.
        text: whether to share the text.
        keep: the kept columns to share.
        scores: the names of the graphs' info scores. A column that is one of those is shared too.

    Attributes:
        left_out: the other kept columns.
    """

    def __init__(
        self, threads: Iterable[Thread], text: bool, keep: Collection[str], scores: Collection[str]
    ) -> None:
        self.text = text
        self._ids = set[str]()
        authors, columns = set[str | None](), set[str]()
        for thread in threads:
            self._ids.add(thread.id)
            for comment in thread.comments:
                self._ids.update((comment.id, comment.named_parent or ""))
                authors.add(comment.author)
                columns.update(comment.extra)
        check_known("kept column", keep, sorted(columns))
        self._keep = {name for name in columns if name in keep or f"column.{name}" in scores}
        self.left_out = sorted(columns - self._keep)
        super().__init__(secrets.token_hex(), authors)

    def __call__(self, thread: Thread) -> Thread:
        """A copy with the same tree, ADUs and stances."""
        present = {comment.author.lower() for comment in thread.comments if comment.author}
        ids = [self.thread_id(thread.id)]
        for index in range(1, len(thread.comments)):
            ids.append("c" + keyed_hash(self._salt, f"{ids[0]} {index}"))
        parents = thread.parents()
        comments = []
        for index, comment in enumerate(thread.comments):
            kept = {key: value for key, value in comment.extra.items() if key in self._keep}
            copy = replace(
                comment,
                id=ids[index],
                parent_id=ids[parents[index]] if index else None,
                named_parent=None,
                author=comment.author and self.pseudonym(comment.author),
                extra=self.value(kept, present),
            )
            if self.text:
                copy = _edited(copy, self.replacements(copy.text, present))
            else:
                places = [(index, number) for number in range(len(comment.adus))]
                copy = _without_text(copy, [is_claim_with_content(thread, p) for p in places])
            comments.append(copy)
        relations = thread.relations
        if not self.text:  # these count for nothing, which only the text could tell
            relations = list(filterfalse(Analysis(thread).is_misread, relations))
        return Thread(ids[0], comments, relations, self.subreddit(thread.subreddit))

    def thread_id(self, name: str) -> str:
        return "t" + keyed_hash(self._salt, f"thread {name.encode().hex()}")  # in which case counts

    def _marks(self, text: str) -> list[Replacement]:
        ids = [
            Replacement(*word.span(), "[id]")
            for word in _WORD.finditer(text)
            if word["prefixed"] or (word[0] in self._ids and _stands_out(word[0]))
        ]
        return ids + super()._marks(text)


def _stands_out(name: str) -> bool:
    if name.isdecimal():
        return len(name) >= LEAST_NUMERIC_ID
    return len(name) >= LEAST_ID and not is_ordinary(name)


def _edited(comment: Comment, replacements: Sequence[Replacement]) -> Comment:
    moved = offset_mover(replacements)
    adus = [replace(a, start=moved(a.start, False), end=moved(a.end, True)) for a in comment.adus]
    text, title_length = replaced(comment.text, replacements), moved(comment.title_length, True)
    return replace(comment, text=text, title_length=title_length, adus=adus)


def _without_text(comment: Comment, have_content: Sequence[bool]) -> Comment:
    """A copy with marks in the place of its text, and with its time cut to the day.

    The marks tell an analysis what the text did: whether it is empty, whether a bot wrote it, and
    which ADUs ``have_content``. They hold its id, so that none is taken for a quotation.
    """
    day = comment.created_utc and comment.created_utc // DAY * DAY
    if comment.blank:
        return replace(comment, text="", title_length=0, adus=[], created_utc=day)
    text, title_length, adus = "", 0, []
    for adu, has_content in zip(comment.adus, have_content, strict=True):
        mark = f"Claim withheld ({comment.id})." if has_content else "…"
        adus.append(replace(adu, start=len(text), end=len(text) + len(mark)))
        if adu.end <= comment.title_length:
            title_length = adus[-1].end
        text += f"{mark} "
    text += f"[{comment.id}]"
    if is_bot(comment):
        text += "\nI am a bot."
    if not comment.annotated:  # which its length tells
        text = text.ljust(len(comment.text))
    return replace(comment, text=text, title_length=title_length, adus=adus, created_utc=day)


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
        for _, analysis in each_thread(graphs, "Sharing"):
            copy = disguise(analysis.thread)
            records.append(record.of_thread(analysis.thread, copy))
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
            "give it new ones with `build GRAPHS -o NEW`, or share it with `text=False`"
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
