"""The results of commands as lines of text: metrics, searches, claims and audits."""

from collections.abc import Sequence
from statistics import fmean, stdev
from textwrap import wrap
from typing import TYPE_CHECKING, Any

from debategraph.studies.audit import wording as audit_wording
from debategraph.studies.settings import ClaimSettings
from debategraph.threads import RELATION_TYPES
from debategraph.wording import excerpt, many

if TYPE_CHECKING:
    from debategraph.studies.audit.scoring import Audit
    from debategraph.studies.claims.claims import ClaimGroups

SHOWN_ANSWERS = 3


def table_lines(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def metric_lines(metrics: dict[str, dict[str, Any]]) -> list[str]:
    """One column for each outer key, and one row for each inner one."""
    names = dict.fromkeys(name for column in metrics.values() for name in column)
    rows = [
        [name, *(f"{c[name]:.3f}" if name in c else "" for c in metrics.values())] for name in names
    ]
    return table_lines([["", *metrics], *rows]) if rows else []


def comparison_lines(runs: list[dict[str, Any]]) -> list[str]:
    """For each model, the mean and the standard deviation over its seeds."""
    names = [name for name in runs[0] if name not in ("model", "seed", "off_by_1", "kendall_tau")]
    rows = [["", *names]]
    for model in dict.fromkeys(run["model"] for run in runs):
        seeds = [run for run in runs if run["model"] == model]
        rows.append([model, *(spread([run[name] for run in seeds]) for name in names)])
    return table_lines(rows)


def spread(values: Sequence[float]) -> str:
    return f"{fmean(values):.3f} ± {stdev(values):.3f}" if len(values) > 1 else f"{values[0]:.3f}"


def search_lines(rows: list[dict[str, Any]]) -> list[str]:
    lines = []
    for row in rows:
        where = f"{row['author'] or 'unknown'} in {row['thread_id']} ({row['id']}): {row['title']}"
        lines.append(f"{row['similarity']:5.2f}  {excerpt(row['text'], 300)}")
        lines.append(f"       {excerpt(where, 140)}")
        attacks = [f"attacked by: {excerpt(text, 200)}" for text in row["attacks"]]
        lines += [f"       {line}" for line in _first_few(attacks)]
    return lines or ["Found no such claim."]


def claim_lines(claims: "ClaimGroups", settings: ClaimSettings, most: int) -> list[str]:
    lines = [
        f"Found {many(len(claims.groups), 'claim')} of {settings.min_words} or more words repeated "
        f"in {settings.min_threads} or more threads, at a similarity of {settings.similarity:g}"
    ]
    if not len(claims.groups):
        return [*lines, "A lower --similarity or --min-threads finds more."]
    answers = claims.answers.filter(claims.answers["group"].to_numpy() <= most).to_pylist()
    for group in claims.groups[:most].to_pylist():
        counts = [
            many(group[f"{noun}s"], noun) for noun in ("thread", "author", "attack", "support")
        ]
        lines += ["", f"{group['group']:>3}. {excerpt(group['text'], 300)}"]
        lines.append(f"     {many(group['claims'], 'time')}: {', '.join(counts)}")
        for kind in RELATION_TYPES:
            listed = [
                f"{kind.lower()}ed by ({answer['count']:,}): {excerpt(answer['text'], 200)}"
                for answer in answers
                if answer["group"] == group["group"] and answer["type"] == kind
            ]
            lines += [f"     {line}" for line in _first_few(listed)]
    return lines


def _first_few(lines: list[str]) -> list[str]:
    if len(lines) <= SHOWN_ANSWERS:
        return lines
    return [*lines[:SHOWN_ANSWERS], f"and {len(lines) - SHOWN_ANSWERS:,} more"]


def audit_lines(audit: "Audit") -> list[str]:
    overall = [
        [name, cell] for (name, stance), cell in audit_wording.cells(audit).items() if not stance
    ]
    corner = f"share of these {audit.population:,} replies"
    lines = [
        *(f"warning: {warning}" for warning in audit.warnings),
        f"Your labels of {audit.labelled:,} of {many(audit.population, 'reply', 'replies')}, against "
        "the model's. In brackets: 95% intervals.",
        "",
        *table_lines(overall),
        "",
        *table_lines(audit_wording.stance_table(audit, "", "precision", "recall")),
        "",
        *table_lines(audit_wording.stance_table(audit, corner, "model", "sample", "corrected")),
        "",
        f"Those intervals are for these very replies, in threads that are {audit.coverage}.",
        "Report the corrected shares: prediction-powered inference (Angelopoulos et al. 2023).",
    ]
    if comparison := audit.comparison:
        lines += ["", *table_lines(audit_wording.group_table(comparison, audit.stance)), ""]
        lines += table_lines(audit_wording.difference_table(comparison))
        lines += [
            audit_wording.verdict(comparison),
            "",
            *wrap(audit_wording.scope(audit, comparison), 100),
        ]
    if audit.width:
        lines += ["", *audit_wording.plan(audit)]
    return lines
