"""The results of commands as lines of text: metrics, searches, claims and audits."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

from debategraph.analysis.settings import ClaimSettings
from debategraph.threads import RELATION_TYPES, STANCES
from debategraph.wording import excerpt, many

if TYPE_CHECKING:
    from debategraph.analysis.audit import Audit
    from debategraph.analysis.claims import ClaimGroups

SHOWN_ANSWERS = 3


def table_lines(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def metric_lines(metrics: dict[str, dict[str, Any]]) -> list[str]:
    """One column for each outer key, and one row for each inner one."""
    names = next(iter(metrics.values()), {})
    rows = [[name, *(f"{column[name]:.3f}" for column in metrics.values())] for name in names]
    return table_lines([["", *metrics], *rows]) if rows else []


def comparison_lines(runs: list[dict[str, Any]]) -> list[str]:
    """For each model, the mean and the standard deviation over its seeds."""
    names = [name for name in runs[0] if name not in ("model", "seed", "off_by_1", "kendall_tau")]
    rows = [["", *names]]
    for model, group in groupby(runs, itemgetter("model")):
        seeds = list(group)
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
    cells = {(r["measure"], r["stance"]): _figure(r, ".2f") for r in audit.agreement.to_pylist()}
    cells |= {(r["method"], r["stance"]): _figure(r, ".1%") for r in audit.shares.to_pylist()}
    overall = [[name, cell] for (name, stance), cell in cells.items() if stance is None]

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


def _figure(row: dict[str, Any], spec: str) -> str:
    if row["value"] is None:
        return "no case"
    if row["low"] is None:
        return f"{row['value']:{spec}}"
    return f"{row['value']:{spec}} ({row['low']:{spec}} to {row['high']:{spec}})"
