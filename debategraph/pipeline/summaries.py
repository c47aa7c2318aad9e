"""What reading, building and training did, in a few lines. ``run`` and the commands print them."""

from typing import Any

from debategraph.ingestion.report import in_words
from debategraph.stances import no_stance_in_words
from debategraph.threads import RELATION_TYPES, STANCES
from debategraph.wording import many


def read_lines(report: dict[str, Any], whole: bool = False) -> list[str]:
    """Warnings come first. Long lists are cut short unless they are wanted ``whole``."""
    most = None if whole else 5
    lines = [f"warning: {warning}" for warning in report.get("warnings", [])[:most]]
    lines.append(
        f"Read {many(report['rows'], 'row')}: kept {many(report['comments'], 'comment')} and "
        f"{many(report['posts'], 'post')} in {many(report['threads'], 'thread')}"
    )
    silent = report["threads"] - report["threads_with_comments"]
    if silent:
        lines[-1] += f" ({silent:,} of them with no comment)"
    for heading in ("repaired", "dropped"):
        counts = [f"{words}: {count:,}" for count, words in in_words(report[heading])]
        if counts:
            lines += [f"  {heading}:", *(f"    {count}" for count in counts)]
    for mapping in report.get("mappings", [])[:most]:
        lines += _mapping_lines(mapping, None if whole else 12)
    lines += [f"  note: {note}" for note in report["notes"][:most]]
    return lines + _taken_over_lines(report)


def _taken_over_lines(report: dict[str, Any]) -> list[str]:
    """What a build took from stored graphs, and from a table of stances."""
    lines = []
    if "reused" in report:
        read = report["threads"] + report["comments"] - report["reused"]
        lines.append(
            f"Reused {report['reused']:,} posts and comments of the stored graphs, and read {read:,}"
        )
    if table := report.get("stances"):
        lines.append(f"Took {many(table['used'], 'stance')} from {table['table']}")
        if table["no_stance"]:
            lines.append(
                f"  left out: {many(table['no_stance'], 'row')} of what can have no stance"
            )
        if table["unknown_id"]:
            lines.append(
                f"  left out: {many(table['unknown_id'], 'row')} of no thread that was kept"
            )
    return lines


def _mapping_lines(mapping: dict[str, Any], most: int | None) -> list[str]:
    """Each field with its column, in the form that ``--column`` takes, and the unread columns."""
    files = mapping["path"]
    if mapping["files"] > 1:
        files += f" and {mapping['files'] - 1:,} more"
    if mapping["layout"]:
        files += f" ({mapping['layout']})"
    fields = [f"{field}={' or '.join(keys)}" for field, keys in mapping["fields"].items()]
    lines = [f"  {files}: {', '.join(fields)}"]
    unread = mapping["unread"]
    if unread:
        lines.append(f"    unread: {', '.join(unread[:most])}")
    if most and len(unread) > most:
        lines[-1] += f" and {len(unread) - most} more"
    return lines


def built_lines(built: dict[str, int]) -> list[str]:
    relations = []
    for kind in RELATION_TYPES:
        inner, inter = built[f"inner_{kind.lower()}"], built[f"inter_{kind.lower()}"]
        relations.append(f"{inner + inter:,} {kind} ({inter:,} between comments)")
    lines = [
        f"Built {many(built['graphs'], 'graph')}: {built['comments']:,} posts and comments, "
        f"{built['claims']:,} claims, {built['premises']:,} premises",
        f"  relations in the graphs, however unsure: {', '.join(relations)}",
    ]
    stances = [f"{built[name]:,} {name}" for name in STANCES if name in built]
    if stances:
        lines.append(f"  replies: {', '.join(stances)}")
    no_stance = no_stance_in_words(built)
    if no_stance:
        lines.append(f"  replies with no stance: {no_stance}")
    return lines


def learned_lines(learned: list[str]) -> list[str]:
    return [f"Trained. {learned[0]}", *(f"  {line}" for line in learned[1:])]


def score_lines(scores: dict[str, dict[str, Any]]) -> list[str]:
    """Of the vectors that are meant for finding an author: the speaker block, if there is one."""
    lines = []
    for task, by_method in scores.items():
        others = ("model", "untrained") if "speaker block" in by_method else ()
        values = ", ".join(f"{k} {v.value:.2f}" for k, v in by_method.items() if k not in others)
        lines.append(f"  {task} on threads kept out of training: {values}")
    return lines
