"""Say how the input was understood, and warn where the result looks wrong."""

from collections.abc import Iterator
from typing import Any

from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.settings import FIELDS
from debategraph.ingestion.usage import Usage
from debategraph.wording import many

MAX_MAPPINGS = 50
_FAULTS = {
    "broken_line": "the notes name the lines; other keys are named like --column text=KEY",
    "not_a_row": "if their text is in another column, name it with --column text=NAME",
    "duplicate": "if they are not copies, name the column of ids with --column id=NAME",
    "unread_key": "name the key that holds them with --column replies=KEY",
    "more_stub": "the tool that saved the thread did not fetch them",
}


def add_usage(report: ReadReport, path: str, rows: int, usage: Usage, anonymous: bool) -> None:
    """Record how a file was read. Files that were read alike share an entry."""
    report.columns |= usage.names
    for fault in usage.faults.values():
        report.warn(f"{path}: {fault}")
    if not usage.fields:
        return
    fields = {f: list(usage.fields[f]) for f in (*FIELDS, "kept") if f in usage.fields}
    entry = next((entry for entry in report.mappings if entry["fields"] == fields), None)
    if entry is None:
        entry = {"path": path, "layout": usage.layout, "fields": fields, "unread": []}
        entry |= {"files": 0, "rows": 0, "unlinked": 0, "in_html": 0}
        report.mappings += [entry] if len(report.mappings) < MAX_MAPPINGS else []
    # An inner key may be a person's name.
    unread = [key.partition(".")[0] if anonymous else key for key in usage.unread()]
    entry["unread"] = list(dict.fromkeys(entry["unread"] + unread))[:200]
    for name, count in (
        ("files", 1),
        ("rows", rows),
        ("unlinked", usage.unlinked),
        ("in_html", usage.in_html),
    ):
        entry[name] += count


def add_warnings(report: ReadReport) -> None:
    """Call this once every row is counted."""
    found = [*_of_result(report)]
    for entry in report.mappings:
        if entry["rows"] * 10 >= report.rows:  # a stray file says nothing of the whole
            files = entry["path"] + (
                f" and {entry['files'] - 1:,} more" if entry["files"] > 1 else ""
            )
            found += [f"{files}: {warning}" for warning in _of_mapping(entry)]
    if not report.found["signed"] and any("author" in e["fields"] for e in report.mappings):
        found.append(
            "no authors: every row names nobody; name another column with --column author=NAME"
        )
    report.warnings[:0] = found


def fault_lines(report: dict[str, Any]) -> list[str]:
    """What a stored ``report`` says of faults in the input, as lines to print."""
    lines = [f"warning: {warning}" for warning in report.get("warnings", ())]
    for reason in ("broken_line", "not_a_row", "unread_key"):
        if count := report["dropped"].get(reason):
            lines.append(f"warning: dropped {many(count, 'row')} as {reason.replace('_', ' ')}")
    if lines or report["repaired"].get("damaged_file"):
        lines += [f"note: {note}" for note in report["notes"][:5]]
    return lines


def _of_result(report: ReadReport) -> Iterator[str]:
    comments, orphans = report.found["comments"], report.repaired["missing_parent"]
    faults = {reason: report.dropped[reason] for reason in _FAULTS}
    if 2 * sum(faults.values()) > report.rows:
        reason = max(faults, key=faults.__getitem__)
        yield (
            f"most rows were dropped, {faults[reason]:,} of {report.rows:,} as "
            f"{reason.replace('_', ' ')}; {_FAULTS[reason]}"
        )
    if not comments and report.mappings:
        yield (
            "no reply found, so every row is a post; add the file of comments, or name what links "
            "them with --column parent_id=NAME, --column thread_id=NAME or --column replies=KEY"
        )
    if unknown := report.repaired["unknown_parent"]:
        yield (
            f"no reply links found for {many(unknown, 'comment')}, kept as orphans with no stance "
            "towards anyone; if a column holds the parent, name it with --column parent_id=NAME, "
            "or if all answer the post, pass --replies-to-post"
        )
    if 2 * orphans > comments and not report.found["cut_short"]:
        yield (
            f"{orphans:,} of {comments:,} comments reply to one that is not there; unless the "
            "input is a sample, name the right columns with --column id=NAME and --column parent_id=NAME"
        )
    if (demoted := report.repaired["second_post"]) and 2 * demoted > comments:
        yield (
            f"{demoted:,} rows look like further posts of a thread, and were read as replies to "
            "the oldest; if that is wrong, use --column thread_id=NAME or --column parent_id=NAME"
        )


def _of_mapping(entry: dict[str, Any]) -> Iterator[str]:
    if "author" not in entry["fields"]:
        yield "no authors found; if a column holds them, name it with --column author=NAME"
    if 2 * entry["in_html"] > entry["rows"]:
        yield f"the text looks like HTML; --column html={entry['fields']['text'][0]} converts it"
