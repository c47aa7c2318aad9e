"""What each stage did, in a few lines."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

from debategraph.analysis.settings import ClaimSettings
from debategraph.stances import no_stance_in_words
from debategraph.threads import RELATION_TYPES, STANCES
from debategraph.wording import excerpt, many

if TYPE_CHECKING:
    from debategraph.analysis.audit import Audit
    from debategraph.analysis.claims import ClaimGroups

SHOWN_ANSWERS = 3


def read_lines(report: dict[str, Any], whole: bool = False) -> list[str]:
    """Warnings first. Long lists are cut short unless they are wanted ``whole``."""
    most = None if whole else 5
    lines = [
        f"Read {many(report['rows'], 'row')}: kept {many(report['comments'], 'comment')} and "
        f"{many(report['posts'], 'post')} in {many(report['threads'], 'thread')}"
    ]
    if silent := report["threads"] - report["threads_with_comments"]:
        lines[0] += f" ({silent:,} of them with no comment)"
    for heading in ("repaired", "dropped"):
        if counts := [f"{n:,} {reason.replace('_', ' ')}" for reason, n in report[heading].items()]:
            lines.append(f"  {heading}: {', '.join(counts)}")
    for entry in report.get("mappings", [])[:most]:
        lines += _mapping_lines(entry, None if whole else 12)
    warnings = [f"warning: {warning}" for warning in report.get("warnings", [])[:most]]
    return warnings + lines + [f"  note: {note}" for note in report["notes"][:most]]


def _mapping_lines(entry: dict[str, Any], most: int | None) -> list[str]:
    """Each field with its column, in the form that ``--column`` takes."""
    files = entry["path"] + (f" and {entry['files'] - 1:,} more" if entry["files"] > 1 else "")
    layout = f" ({entry['layout']})" if entry["layout"] else ""
    taken = [f"{field}={' or '.join(keys)}" for field, keys in entry["fields"].items()]
    unread = entry["unread"][:most]
    more = f" and {left} more" if (left := len(entry["unread"]) - len(unread)) else ""
    lines = [f"  {files}{layout}: {', '.join(taken)}"]
    return lines + ([f"    unread: {', '.join(unread)}{more}"] if unread else [])


def built_lines(built: dict[str, int]) -> list[str]:
    edges = [
        f"{built[f'inner_{kind}'] + built[f'inter_{kind}']:,} {kind.title()} "
        f"({built[f'inter_{kind}']:,} between comments)"
        for kind in ("attack", "support")
    ]
    stances = [f"{built[name]:,} {name}" for name in STANCES if name in built]
    lines = [
        f"Built {many(built['graphs'], 'graph')}: {built['comments']:,} posts and comments, "
        f"{built['claims']:,} claims, {built['premises']:,} premises",
        f"  relations in the graphs, however unsure: {', '.join(edges)}",
    ]
    if stances:
        lines.append(f"  replies: {', '.join(stances)}")
    if withheld := no_stance_in_words(built):
        lines.append(f"  replies with no stance: {withheld}")
    return lines


def learned_lines(learned: list[str]) -> list[str]:
    return [f"Trained. {learned[0]}", *(f"  {line}" for line in learned[1:])]


def table_lines(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def metric_lines(metrics: dict[str, dict[str, Any]]) -> list[str]:
    """One column for each outer key, one row for each inner one."""
    names = next(iter(metrics.values()), {})
    rows = [[name, *(f"{own[name]:.3f}" for own in metrics.values())] for name in names]
    return table_lines([["", *metrics], *rows]) if rows else []


def comparison_lines(runs: list[dict[str, Any]]) -> list[str]:
    """For each model, the mean and the standard deviation over its seeds."""
    names = [name for name in runs[0] if name not in ("model", "seed", "off_by_1", "kendall_tau")]
    rows = []
    for model, group in groupby(runs, itemgetter("model")):
        columns = zip(*(itemgetter(*names)(run) for run in group), strict=True)
        rows.append([model, *map(spread, columns)])
    return table_lines([["", *names], *rows])


def spread(values: Sequence[float]) -> str:
    return f"{fmean(values):.3f} ± {stdev(values):.3f}" if len(values) > 1 else f"{values[0]:.3f}"


def score_lines(scores: dict[str, dict[str, Any]]) -> list[str]:
    return [
        f"  {task} on threads kept out of training: "
        + ", ".join(f"{name} {s.value:.2f}" for name, s in own.items())
        for task, own in scores.items()
    ]


def search_lines(rows: list[dict[str, Any]]) -> list[str]:
    lines = []
    for row in rows:
        where = f"{row['author'] or 'unknown'} in {row['thread_id']} ({row['id']}): {row['title']}"
        lines += [
            f"{row['similarity']:5.2f}  {excerpt(row['text'], 300)}",
            f"       {excerpt(where, 140)}",
        ]
        attacks = [f"attacked by: {excerpt(text, 200)}" for text in row["attacks"]]
        lines += [f"       {line}" for line in _first(attacks)]
    return lines or ["Found no such claim."]


def claim_lines(found: "ClaimGroups", settings: ClaimSettings, most: int) -> list[str]:
    lines = [
        f"Found {many(len(found.groups), 'claim')} of {settings.min_words} or more words repeated in "
        f"{settings.min_threads} or more threads, at a similarity of {settings.similarity:g}"
    ]
    if not len(found.groups):
        return [*lines, "A lower --similarity or --min-threads finds more."]
    answers = found.answers.filter(found.answers["group"].to_numpy() <= most).to_pylist()
    for group in found.groups[:most].to_pylist():
        counts = [
            many(group[f"{noun}s"], noun) for noun in ("thread", "author", "attack", "support")
        ]
        lines += ["", f"{group['group']:>3}. {excerpt(group['text'], 300)}"]
        lines.append(f"     {many(group['claims'], 'time')}: {', '.join(counts)}")
        for kind in RELATION_TYPES:
            own = [
                f"{kind.lower()}ed by ({a['count']:,}): {excerpt(a['text'], 200)}"
                for a in answers
                if (a["group"], a["type"]) == (group["group"], kind)
            ]
            lines += [f"     {line}" for line in _first(own)]
    return lines


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - SHOWN_ANSWERS
    return lines[:SHOWN_ANSWERS] + [f"and {more:,} more"] * (more > 0)


def audit_lines(audit: "Audit") -> list[str]:
    def figure(row: dict[str, Any], form: str) -> str:
        interval = "" if row["low"] is None else f" ({row['low']:{form}} to {row['high']:{form}})"
        return "no case" if row["value"] is None else f"{row['value']:{form}}{interval}"

    cells = {(r["measure"], r["stance"]): figure(r, ".2f") for r in audit.agreement.to_pylist()}
    overall = [[name, cell] for (name, stance), cell in cells.items() if stance is None]
    cells |= {(r["method"], r["stance"]): figure(r, ".1%") for r in audit.shares.to_pylist()}

    def by_stance(corner: str, *names: str) -> list[str]:
        rows = [[stance, *(cells[name, stance] for name in names)] for stance in STANCES]
        return ["", *table_lines([[corner, *names], *rows])]

    return [
        *(f"warning: {warning}" for warning in audit.warnings),
        f"Your labels of {audit.labelled:,} of {many(audit.population, 'reply', 'replies')}, against "
        "the model's. In brackets: 95% intervals.",
        "",
        *table_lines(overall),
        *by_stance("", "precision", "recall"),
        *by_stance(f"share of these {audit.population:,} replies", "model", "sample", "corrected"),
        "",
        f"Those replies are in threads that are {audit.coverage}.",
        "Report the corrected shares: prediction-powered inference (Angelopoulos et al. 2023).",
    ]
