"""The plan of a build: its settings, and what it takes over from the stored graphs among its inputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from debategraph import __version__
from debategraph.building.builder import GraphBuilder
from debategraph.building.settings import BuildSettings, chosen
from debategraph.building.stance_tables import with_earlier_stances
from debategraph.building.text_encoder import TextEncoder
from debategraph.data.dataset import DebateDataset
from debategraph.data.features import Features
from debategraph.data.sources import build_record, miner_record, model_folder, saved_features
from debategraph.data.store import GraphStore, StoredGraph, graph_thread, open_graphs
from debategraph.errors import DebateGraphError, check_known
from debategraph.ingestion.privacy.anonymising import check_hashed_alike
from debategraph.ingestion.report import without_locations
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import EarlierBuild
from debategraph.mining.settings import is_miner_model
from debategraph.progress import log
from debategraph.seen import TrainingRecord
from debategraph.settings import updated
from debategraph.storage.formats import GRAPHS
from debategraph.storage.tables import unguarded
from debategraph.text.settings import BUNDLED_MINER, BackboneSettings
from debategraph.threads import Thread

S = TypeVar("S", BuildSettings, ReadSettings)
Json = dict[str, Any]
WITHHELD = "withheld"  # the fingerprint of a table that may hold names, and would confirm a guess
_OF_ONE_BUILD = ("format", "version", "stances")  # keys of a report
# Whether a thread passes these filters may change as it grows, or cannot be told from its later rows.
_OF_WHOLE_THREADS = ("thread_size", "no_keyword", "outside_dates")


def _with(settings: S, choices: Json) -> S:
    check_known("setting", choices, vars(settings))
    return replace(settings, **choices)


def inherited_settings(settings: BuildSettings | Json, stored: GraphStore) -> BuildSettings:
    """Those of the stored graphs, but for what was chosen."""
    return _with(updated(BuildSettings(), stored.manifests[0]["settings"]), chosen(settings))


def inherited_reading(choices: Json, stored: GraphStore | None) -> ReadSettings:
    """The same for the filters and the other options of reading, but for the salt, which is secret."""
    if stored is None:
        return _with(ReadSettings(), choices)
    options: dict[str, Any] = {}
    dropped = set[str]()
    for report in stored.reports:
        dropped.update(report["dropped"])
        for applied in report.get("selection", []):
            options |= applied
    options.pop("anonymised", None)
    if "thread_ids" in options:  # the options hold only their number
        named = choices.get("thread_ids", ())
        options["thread_ids"] = _listed_threads(stored, is_needed=not named)
        if set(named) == set(options["thread_ids"]):
            options["thread_ids"] = named  # their order makes no difference
    earlier = updated(ReadSettings(), options)
    merged = _with(earlier, choices)
    if taken := [name for name in chosen(earlier) if name not in choices]:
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
                "threads, and does not record the others; pass `thread_ids` again"
            )
    return list(listed.values())


def settings_for(features: Features, settings: BuildSettings | Json) -> BuildSettings:
    """The settings that give these features. A backbone or scores that were chosen take their place."""
    choices = chosen(settings)
    made = _with(BuildSettings(), _scores_of(features) | choices)
    backbone, score_miner = features.backbone, features.score_miner
    if features.signature:  # only the user's function gives those
        backbone = made.backbone
    elif "backbone" in choices:  # it has moved
        score_miner = None if score_miner == backbone.name else score_miner
        backbone = replace(backbone, name=made.backbone.name)
    return replace(
        made,
        backbone=backbone,
        span_encoder="lstm-minus" if features.tokens else made.span_encoder,
        score_miner=score_miner,
        revisions=features.revisions,
        proposition=made.proposition or getattr(features.proposition, "text", None),
    )


def _scores_of(features: Features) -> Json:
    return {"scores": features.scores or ("none",), "score_miner": features.score_miner}


class Plan:
    """All that a build will do, resolved before any thread is read. The arguments are ``build``'s.

    | Inputs           | Annotations  | Features     | Settings that nobody chose |
    | dumps            | mined        | new          | the defaults               |
    | graphs           | kept         | new          | the defaults               |
    | graphs, stances  | kept         | kept         | the graphs'                |
    | graphs and dumps | kept, or new | kept, or new | the graphs'                |

    A miner that is chosen annotates everything, and ``for_model`` settles the features.

    Attributes:
        stored, dumps: the graphs among the inputs, if any, and all the others.
        keeps_annotations: the stored graphs are alone, and keep their ADUs, relations and stances.
        keeps_features: they keep their features too.
        tables: those that gave them stances, unless a miner is to replace these.
        builder: makes the graphs.
        miner: the name of its miner; ``gold`` if none runs.
        reading: how the inputs are read.
    """

    def __init__(
        self,
        inputs: Sequence[Any],
        settings: BuildSettings | Mapping[str, Any] | None,
        reading: ReadSettings | Mapping[str, Any] | None,
        for_model: str | Path | None,
        has_stances: bool,
        text_encoder: TextEncoder | None,
    ) -> None:
        choices, filters = chosen(settings), chosen(reading)
        updated(BuildSettings(), msgspec.to_builtins(choices))  # refuses a value of the wrong type
        if choices.get("miner") == "auto":  # which asks for no miner in particular
            del choices["miner"]
        graphs = [item for item in inputs if holds_graphs(item)]
        self.stored = stored = open_graphs(*graphs) if graphs else None
        self.dumps = [item for item in inputs if not holds_graphs(item)]
        self._continued = None if "miner" in choices else stored
        self._manifests = stored.manifests if stored else []
        self._reports = list(map(without_locations, stored.reports)) if stored else []
        self._salt = filters.get("anonymise")
        changes = choices.keys() - {"threshold"} or for_model or text_encoder or self._salt
        self.keeps_annotations = bool(self._continued) and not self.dumps
        self.keeps_features = self.keeps_annotations and has_stances and not changes
        self.tables = self._continued.stance_tables if self._continued else []
        self._check()

        if self.keeps_annotations:
            choices["miner"] = "gold"
        if for_model:
            self.builder = _builder_for(for_model, choices, text_encoder)
        else:
            resolved = self._settings(choices, bool(self.dumps) or has_stances, text_encoder)
            self.builder = GraphBuilder(resolved, text_encoder=text_encoder)
            if stored and self.keeps_features:
                self.builder.features = stored.features  # so that no model is loaded
            elif "scores" not in choices:
                self._name_lost_scores()
        self.miner = self.builder.settings.miner

        read = inherited_reading(filters, stored if self.dumps else None)
        scores = self.builder.settings.scores
        columns = [name.removeprefix("column:") for name in scores if name.startswith("column:")]
        self.reading = replace(read, keep=tuple(dict.fromkeys((*read.keep, *columns))))

    def _settings(
        self, choices: Json, inherits: bool, function: TextEncoder | None
    ) -> BuildSettings:
        stored, settings = self.stored, _with(BuildSettings(), choices)
        if not stored:
            return settings
        if inherits:
            if function:
                choices = {"backbone": BackboneSettings(), "span_encoder": "pooled"} | choices
            elif stored.features.signature and not (self.keeps_features or "backbone" in choices):
                raise DebateGraphError(
                    f"{stored.folders[0]}: has the vectors of a function of yours; pass it again in "
                    f"dg.build(..., {stored.features.backbone.name}), or name a `backbone`"
                )
            settings = inherited_settings(choices, stored)
        has_heads = not function and is_miner_model(settings.backbone.name)
        loses_scores = settings.miner == "gold" and not (has_heads or self.keeps_features)
        if loses_scores and stored.features.info:  # no miner's model runs, so auto would give none
            return _with(settings, _scores_of(stored.features) | choices)
        return settings

    def _name_lost_scores(self) -> None:
        scores = self.builder.features.scores
        earlier = self.stored.features.scores if self.stored else ()
        if lost := [name for name in earlier if name not in scores]:
            log.warning(f"note: left out the info scores {', '.join(lost)}; `scores` keeps them")
        elif not (scores or self.stored):
            log.warning(
                "note: no miner's model runs, so there are no info scores; "
                '`scores=["emotion"]` adds some'
            )

    def _check(self) -> None:
        folders = self.stored.folders if self.stored else []
        for folder, manifest in zip(folders, self._manifests, strict=True):
            if "shared" in manifest and self.dumps:
                fault = "is a shared copy, whose ids match those of no other input"
            elif "shared" in manifest and not (manifest["shared"]["text"] or self.keeps_features):
                fault = "was shared without its text, so there is nothing to read"
            elif self.dumps and not (
                manifest.get("takes_more_input", True) and len(self._reports) == len(folders)
            ):
                fault = "does not record how its dumps were read; build those together with the new"
            elif self.tables and "stances" not in manifest:
                fault = "has the miner's stances, and the other graphs a table's; build them apart"
            else:
                continue
            raise DebateGraphError(f"{folder}: {fault}")
        name = ", ".join(map(str, folders))
        check_hashed_alike(name, self._reports, None if self.dumps else self._salt)

    def sources(self) -> list[Any]:
        """What to read. Stored graphs come first, so that a later copy of a comment wins."""
        if not self.stored:
            return self.dumps
        threads = map(graph_thread, self.stored)
        if not self.dumps:
            return [threads]
        whole = len(self.stored) == sum(report["threads"] for report in self._reports)
        name = str(self.stored.folders[0])
        return [
            EarlierBuild(name, threads, self._reports, self.miner == "gold", whole),
            *self.dumps,
        ]

    def with_table_stances(self, threads: Iterator[Thread]) -> Iterator[Thread]:
        """Give merged threads the stances that tables gave the stored ones."""
        if not (self.stored and self.dumps and self.tables):
            yield from threads
            return
        entries = {entry.thread_id: entry for entry in self.stored.entries}
        for thread in threads:
            entry = entries.get(thread.id)
            earlier = graph_thread(entry.read()) if entry else None
            yield with_earlier_stances(thread, earlier)

    def reusable(self, manifest: Json) -> dict[str, StoredGraph]:
        """By thread, the graphs that were made as ``manifest`` says."""
        if not self.stored:
            return {}
        if self.stored.stance_tables and not self._continued and self.miner != "gold":
            return {}  # a table has replaced the very stances and links that are asked for
        entries = self.stored.entries
        alike = {entry.folder for entry in entries}
        if not self.keeps_features:
            wanted = _recipe(manifest, self.miner)
            alike = {
                folder for folder in alike if _recipe(GRAPHS.read(folder), self.miner) == wanted
            }
        return {entry.thread_id: entry for entry in entries if entry.folder in alike}

    def record(self, new: TrainingRecord) -> TrainingRecord:
        """The ``new`` record, with what was learned by whatever makes or made the graphs."""
        if not self.keeps_features:
            new |= build_record(self.miner, self.builder.features)
        if self._continued and (self.tables or self.miner == "gold"):
            new |= self._continued.miner_record()
        if self.stored and self._salt:  # a record without aliases gets them while the texts match
            new |= TrainingRecord.union(new.of_thread(graph_thread(graph)) for graph in self.stored)
        return new

    def manifest(self) -> Json:
        """What makes the graphs. Annotations and features that are kept are still their maker's."""
        builder, earlier = self.builder, self._manifests
        manifest = msgspec.to_builtins({"features": builder.features, "settings": builder.settings})
        manifest |= {"miner": getattr(builder.miner, "fingerprint", None), "release": __version__}
        if self.keeps_annotations and _have_one_miner(earlier):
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

    def continued_report(self, report: Json) -> Json:
        """The report of reading stored graphs goes on from how their own input was read."""
        if self.dumps:
            is_mixed = report["annotated"] < report["posts"] + report["comments"]
            if self._continued and self.miner == "gold" and is_mixed:
                raise DebateGraphError(
                    f"{self._continued.folders[0]}: has annotations that no one miner made, and "
                    "the new input has none; name a `miner` to annotate all of it"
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


def _builder_for(
    model: str | Path, choices: Json, text_encoder: TextEncoder | None
) -> GraphBuilder:
    features = saved_features(model_folder(model))
    if features is None:
        raise DebateGraphError(f"{model}: was not made by train, and names no features")
    if text_encoder and not features.signature:
        raise DebateGraphError(f"{model}: reads {features.backbone.name}, and no text_encoder")
    builder = GraphBuilder(settings_for(features, choices), text_encoder=text_encoder)
    if differences := features.differences(builder.features):
        raise DebateGraphError(
            f"{model}: its features cannot be made here: {'; '.join(differences)}"
        )
    return builder


def holds_graphs(item: Any) -> bool:
    """Whether an input is stored graphs, and not a dump."""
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
