"""The inputs of a build, and what it takes over from the stored graphs among them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from debategraph.building.loading import HEADS, STORED_SCORES
from debategraph.building.settings import BuildSettings
from debategraph.building.stance_tables import with_earlier_stances
from debategraph.data.dataset import DebateDataset
from debategraph.data.features import Features
from debategraph.data.schema import read_graph
from debategraph.data.sources import miner_record
from debategraph.data.store import GraphStore, StoredGraph, graph_thread, open_graphs
from debategraph.errors import DebateGraphError
from debategraph.ingestion.privacy.anonymising import check_hashed_alike
from debategraph.ingestion.report import without_locations
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import EarlierBuild
from debategraph.progress import log
from debategraph.seen import TrainingRecord
from debategraph.settings import updated
from debategraph.storage.formats import GRAPHS
from debategraph.storage.tables import unguarded
from debategraph.text.settings import BUNDLED_MINER, BackboneSettings
from debategraph.threads import Thread

S = TypeVar("S", BuildSettings, ReadSettings)
# Whether a thread passes these filters may change as it grows, or cannot be told from its later rows.
_OF_WHOLE_THREADS = ("thread_size", "no_keyword", "outside_dates")


def inherited_settings(settings: BuildSettings, stored: GraphStore) -> BuildSettings:
    """Each setting that is at its default becomes that of the stored graphs."""
    return _filled(settings, updated(BuildSettings(), stored.manifests[0]["settings"]))


def inherited_reading(reading: ReadSettings, stored: GraphStore) -> ReadSettings:
    """The same for the filters and the other options of reading, but for the salt, which is secret."""
    options: dict[str, Any] = {}
    dropped = set[str]()
    for report in stored.reports:
        dropped.update(report["dropped"])
        for applied in report.get("selection", []):
            options |= applied
    options.pop("anonymised", None)
    if "thread_ids" in options:  # the options hold only their number
        options["thread_ids"] = _listed_threads(stored, is_needed=not reading.thread_ids)
        if set(reading.thread_ids) == set(options["thread_ids"]):
            options["thread_ids"] = reading.thread_ids  # their order makes no difference
    earlier = updated(ReadSettings(), options)
    merged = _filled(reading, earlier)
    if taken := [name for name in options if getattr(merged, name) != getattr(reading, name)]:
        log.warning(f"note: as in the earlier build: {', '.join(taken).replace('_', ' ')}")
    if replace(merged, anonymise=None) != earlier or dropped.intersection(_OF_WHOLE_THREADS):
        log.warning(
            "warning: the rows and columns that the earlier build left out are not in its graphs, "
            "and these options might keep some; for those, name the earlier dumps too"
        )
    return merged


def _listed_threads(stored: GraphStore, is_needed: bool) -> list[str]:
    """The list that chose the stored threads, with those on it that have not come yet."""
    listed = {name.lower(): name for name in map(unguarded, stored.thread_ids)}
    for report in stored.reports:
        listed |= {unguarded(name).lower(): name for name in report.get("thread_ids", [])}
        counts = [old["thread_ids"] for old in report.get("selection", []) if "thread_ids" in old]
        if is_needed and counts and counts[-1] > report["threads"] and "thread_ids" not in report:
            raise DebateGraphError(
                f"{stored.folders[0]}: holds {report['threads']:,} of {counts[-1]:,} listed "
                "threads, and does not record the others; pass --thread-ids again"
            )
    return list(listed.values())


def _filled(settings: S, earlier: S) -> S:
    """``settings``, with the ``earlier`` value in each field that is at its default."""
    defaults = type(settings)()
    names = [field.name for field in fields(settings)]
    unset = [name for name in names if getattr(settings, name) == getattr(defaults, name)]
    return replace(settings, **{name: getattr(earlier, name) for name in unset})


def settings_for(features: Features, settings: BuildSettings) -> BuildSettings:
    """The settings that give these features. A backbone or scores that the user names take their place."""
    scores = tuple(dict.fromkeys(map(_scorer_name, features.info))) or ("none",)
    score_miner = features.score_miner
    if score_miner is None and set(scores) & set(HEADS):
        score_miner = STORED_SCORES
    backbone = features.backbone
    if settings.backbone.name != BackboneSettings.name:  # it has moved
        score_miner = None if score_miner == backbone.name else score_miner
        backbone = replace(backbone, name=settings.backbone.name)
    return replace(
        settings,
        backbone=backbone,
        scores=scores if settings.scores == BuildSettings.scores else settings.scores,
        span_encoder="lstm-minus" if features.tokens else settings.span_encoder,
        score_miner=score_miner,
        revisions=features.revisions,
        proposition=settings.proposition or getattr(features.proposition, "text", None),
    )


def _scorer_name(column: str) -> str:
    """The ``--scores`` that gives a column such as ``emotion.joy.max`` or ``column.votes.missing``."""
    if column.startswith("column."):
        return "column:" + column.removeprefix("column.").removesuffix(".missing")
    return column.rsplit(".", 2)[0]


Json = dict[str, Any]
WITHHELD = "withheld"  # the fingerprint of a table that may hold names, and would confirm a guess
_OF_ONE_BUILD = ("format", "version", "stances")  # keys of a report


class Origin:
    """Sorts the ``inputs``. The methods' ``miner`` is the builder's, and ``gold`` if none runs.

    Args:
        inputs: those of the build.
        miner: the one that the user names, or ``auto``.
        only_stances: nothing is asked for but other stances.
        salt: that of ``--anonymise``, if it is given.

    Attributes:
        stored, dumps: the graphs among the inputs, if any, and all the others.
        annotated: the stored graphs are alone, and keep their ADUs, relations and stances.
        keeps_features: they keep their features too.
        tables: those that gave them stances, unless a miner is to replace these.
    """

    def __init__(
        self, inputs: Sequence[Any], miner: str, only_stances: bool, salt: str | None
    ) -> None:
        graphs = [item for item in inputs if _holds_graphs(item)]
        self.stored = open_graphs(*graphs) if graphs else None
        self.dumps = [item for item in inputs if not _holds_graphs(item)]
        self._continued = self.stored if miner == "auto" else None
        self.annotated = bool(self._continued) and not self.dumps
        self.keeps_features = self.annotated and only_stances
        self.tables = self._continued.stance_tables if self._continued else []
        self._manifests = self.stored.manifests if self.stored else []
        self._reports = list(map(without_locations, self.stored.reports)) if self.stored else []
        self._salt = salt
        self._check()

    def _check(self) -> None:
        folders = self.stored.folders if self.stored else []
        for folder, manifest in zip(folders, self._manifests, strict=True):
            if "shared" in manifest and self.dumps:
                fault = "is a shared copy, whose ids match those of no other input"
            elif "shared" in manifest and not (manifest["shared"]["text"] or self.keeps_features):
                fault = "was shared without its text, so there is nothing to read"
            elif self.dumps and (manifest["version"] < 3 or len(self._reports) < len(folders)):
                fault = "does not record how its dumps were read; build those together with the new"
            elif self.tables and "stances" not in manifest:
                fault = "has the miner's stances, and the other graphs a table's; build them apart"
            else:
                continue
            raise DebateGraphError(f"{folder}: {fault}")
        name = ", ".join(map(str, folders))
        check_hashed_alike(name, self._reports, None if self.dumps else self._salt)

    def sources(self, miner: str) -> list[Any]:
        """What to read. Stored graphs come first, so that a later copy of a comment wins."""
        if not self.stored:
            return self.dumps
        threads = map(graph_thread, self.stored)
        if not self.dumps:
            return [threads]
        whole = len(self.stored) == sum(report["threads"] for report in self._reports)
        name = str(self.stored.folders[0])
        return [EarlierBuild(name, threads, self._reports, miner == "gold", whole), *self.dumps]

    def with_table_stances(self, threads: Iterator[Thread]) -> Iterator[Thread]:
        """Give merged threads the stances that tables gave the stored ones."""
        if not (self.stored and self.dumps and self.tables):
            yield from threads
            return
        entries = {entry.thread_id: entry for entry in self.stored.entries}
        for thread in threads:
            entry = entries.get(thread.id)
            earlier = graph_thread(read_graph(*entry[:3])) if entry else None
            yield with_earlier_stances(thread, earlier)

    def reusable(self, manifest: Json, miner: str) -> dict[str, StoredGraph]:
        """By thread, the graphs that were made as ``manifest`` says."""
        if not self.stored:
            return {}
        if self.stored.stance_tables and not self._continued and miner != "gold":
            return {}  # a table has replaced the very stances and links that are asked for
        entries = self.stored.entries
        alike = {entry.folder for entry in entries}
        if not self.keeps_features:
            wanted = _recipe(manifest, miner)
            alike = {folder for folder in alike if _recipe(GRAPHS.read(folder), miner) == wanted}
        return {entry.thread_id: entry for entry in entries if entry.folder in alike}

    def record(self, new: TrainingRecord, miner: str) -> TrainingRecord:
        """The ``new`` record, with what was learned by whatever made the annotations that are kept."""
        if self._continued and (self.tables or miner == "gold"):
            new |= self._continued.miner_record()
        if self.stored and self._salt:  # a record without aliases gets them while the texts match
            new |= TrainingRecord.union(new.of_thread(graph_thread(graph)) for graph in self.stored)
        return new

    def continued_manifest(self, manifest: Json) -> Json:
        """Annotations and features that are kept are still those of what made them."""
        earlier = self._manifests
        if self.annotated and _have_one_miner(earlier):
            thresholds = [old["settings"]["threshold"] for old in [manifest, *earlier]]
            manifest["settings"]["threshold"] = max(filter(None, thresholds), default=None)
            manifest["settings"]["miner"] = earlier[0]["settings"]["miner"]
            manifest["miner"] = earlier[0]["miner"]
        if self.keeps_features:
            is_alike = all(_recipe(old, "gold") == _recipe(earlier[0], "gold") for old in earlier)
            manifest["release"] = earlier[0].get("release") if is_alike else None
        if self.tables:
            manifest["stances"] = self.tables
        if shared := [old["shared"]["text"] for old in earlier if "shared" in old]:
            manifest["shared"] = {"text": all(shared)}
        return manifest

    def continued_report(self, report: Json, miner: str) -> Json:
        """The report of reading stored graphs goes on from how their own input was read."""
        if self.dumps:
            is_mixed = report["annotated"] < report["posts"] + report["comments"]
            if self._continued and miner == "gold" and is_mixed:
                raise DebateGraphError(
                    f"{self._continued.folders[0]}: has annotations that no one miner made, and "
                    "the new input has none; name a --miner to annotate all of it"
                )
            return report
        earlier = self._reports
        has_all = len(earlier) == 1 and earlier[0]["threads"] == report["threads"]
        if has_all and not any(report["selection"]):
            return {key: value for key, value in earlier[0].items() if key not in _OF_ONE_BUILD}
        selections = [selection for old in earlier for selection in old.get("selection", [])]
        for old in earlier:
            if "salt_check" in old:
                report.setdefault("salt_check", old["salt_check"])
        if listed := [name for old in earlier for name in old.get("thread_ids", [])]:
            report.setdefault("thread_ids", listed)
        return report | {"selection": selections + report["selection"]}


def public_record(record: TrainingRecord, of_threads: Iterable[TrainingRecord]) -> TrainingRecord:
    """For anonymised graphs: what ``record`` says of their threads, and the bundled miner's part.

    That part is public. Any other could be searched for the texts as they were, and so for names.
    """
    bundled = miner_record(BUNDLED_MINER)
    public = [bundled] if bundled.labelled <= record.labelled else []
    return TrainingRecord.union([*of_threads, *public])


def _holds_graphs(item: Any) -> bool:
    if isinstance(item, str | Path):
        return GRAPHS.describes(Path(item))
    return isinstance(item, DebateDataset)


def _have_one_miner(manifests: list[Json]) -> bool:
    return len({(manifest["settings"]["miner"], manifest["miner"]) for manifest in manifests}) == 1


def _recipe(manifest: Json, miner: str) -> list[Any]:
    """All that decides a comment's features, and its annotations too if a miner runs."""
    settings = manifest["settings"]
    features = msgspec.convert(manifest["features"], Features)
    recipe = [manifest.get("release"), features, settings["precision"]]
    if miner != "gold":
        recipe += [settings["miner"], manifest["miner"], settings["threshold"]]
    return recipe
