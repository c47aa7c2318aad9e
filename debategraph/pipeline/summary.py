"""What each stage did, in a few lines."""

from typing import Any

from debategraph.threads import STANCES


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def read_lines(report: dict[str, Any], whole: bool = False) -> list[str]:
    """Warnings first. Long lists are cut short unless they are wanted ``whole``."""
    most = None if whole else 5
    lines = [
        f"Read {_many(report['rows'], 'row')}: kept {_many(report['comments'], 'comment')} and "
        f"{_many(report['posts'], 'post')} in {_many(report['threads'], 'thread')}"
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
    return [
        f"Built {_many(built['graphs'], 'graph')}: {built['comments']:,} posts and comments, "
        f"{built['claims']:,} claims, {built['premises']:,} premises",
        f"  relations: {', '.join(edges)}",
        *[f"  replies: {', '.join(stances)}"] * bool(stances),
    ]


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


def score_lines(scores: dict[str, dict[str, Any]]) -> list[str]:
    return [
        f"  {task} on validation threads: "
        + ", ".join(f"{name} {s.value:.2f}" for name, s in own.items())
        for task, own in scores.items()
    ]
