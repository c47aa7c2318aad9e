"""The settings of a build that follow from stored graphs, or from a model's features."""

from dataclasses import fields, replace
from typing import Any, TypeVar

from debategraph.data.features import Features
from debategraph.data.loading import HEADS, STORED_SCORES
from debategraph.data.settings import BuildSettings
from debategraph.data.store import GraphStore
from debategraph.errors import DebateGraphError
from debategraph.ingestion.settings import ReadSettings
from debategraph.progress import console
from debategraph.settings import updated
from debategraph.storage.formulas import unguarded
from debategraph.text.settings import BackboneSettings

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
        console.print(f"note: as in the earlier build: {', '.join(taken).replace('_', ' ')}")
    if replace(merged, anonymise=None) != earlier or dropped.intersection(_OF_WHOLE_THREADS):
        console.print(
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
