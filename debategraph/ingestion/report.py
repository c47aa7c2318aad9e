"""The account of a reading: every input row is kept, or counted under a reason.

It also warns where the result looks wrong.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from debategraph.ingestion.settings import column_option
from debategraph.wording import many

# A note or a warning about a file opens with its path, and one of these follows.
_AFTER_PATH = re.compile(r": |, (?:line|row|item) \d| and [\d,]+ more: ")


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """For each of ``paths``, the fewest of its last parts that none of the others ends in."""
    parts = {path: _parts(path) for path in set(paths)}
    endings = Counter(steps[start:] for steps in set(parts.values()) for start in range(len(steps)))
    names = {}
    for path, steps in parts.items():
        shortest_first = (steps[start:] for start in reversed(range(len(steps))))
        names[path] = "/".join(next((end for end in shortest_first if endings[end] == 1), steps))
    return names


def _parts(path: str) -> tuple[str, ...]:
    whole = Path(os.path.normpath(Path(path).absolute()))
    home = os.path.expanduser("~")  # noqa: PTH111 (Path.home fails for a user who has none)
    if whole.is_relative_to(home):  # that folder bears the user's name
        return ("home", *whole.relative_to(home).parts)
    return whole.parts[1:]


def without_locations(report: dict[str, Any]) -> dict[str, Any]:
    """A copy of the ``report`` of a reading, with :func:`short_names` in the place of its paths."""
    entries = {key: report[key] for key in ("files", "mappings") if key in report}
    messages = {key: report[key] for key in ("notes", "warnings") if key in report}
    files = {entry["path"] for entry in chain(*entries.values())}
    openings = {text: _opening_path(text, files) for text in chain(*messages.values())}
    names = short_names(files | set(filter(None, openings.values())))

    def shortened(text: str) -> str:
        path = openings[text]
        return names[path] + text.removeprefix(path) if path else text

    for key, listed in entries.items():
        entries[key] = [entry | {"path": names[entry["path"]]} for entry in listed]
    return report | entries | {key: list(map(shortened, texts)) for key, texts in messages.items()}


def _opening_path(message: str, files: set[str]) -> str | None:
    """A file that was passed over is not among ``files``, and is known by its slash."""
    openings = [message[: end.start()] for end in _AFTER_PATH.finditer(message)]
    for opening in reversed(openings):
        if opening in files:
            return opening
    return openings[0] if openings and os.sep in openings[0] else None


REASONS = {
    # Dropped by a filter
    "other_subreddit": "rows in subreddits that were not asked for",
    "outside_dates": "rows in threads that began outside the chosen dates",
    "thread_size": "rows in threads with too few or too many comments",
    "no_keyword": "rows in threads without a chosen keyword",
    "not_listed": "rows in threads that are not on the list of ids",
    "not_sampled": "rows in threads that the random sample did not draw",
    "beyond_max_threads": "rows in threads beyond the number asked for",
    # Dropped as they were read
    "more_stub": "links to “more comments” that were never downloaded",
    "duplicate": "rows that repeat another row",
    "cross_reference": "rows that repeat a claim under another parent",
    "placeholder": "rows that only stand in for a missing post",
    "not_a_message": "rows that nobody wrote, such as a forum's notices",
    "not_a_row": "rows without a text, a parent or a thread, such as totals",
    "unread_key": "rows under a JSON key that is not known to hold comments",
    "broken_line": "rows that could not be read",
    # Kept, with a gap
    "missing_post": "threads whose opening post is not in the input",
    "missing_parent": "comments that answer one which is not in the input",
    "unknown_parent": "comments of which the input does not say what they answer",
    "deleted_text": "texts that had been deleted or removed",
    "damaged_file": "damaged files, of which only a part could be read",
    # Kept, and mended
    "cycle": "comments that were cut loose from a circle of replies",
    "second_post": "further posts in a thread, taken as replies",
    "reused_thread_id": "threads renamed since another had the same id",
    "made_up_id": "rows without an id, which were given one",
    "placeholder_time": "times that stand for none, such as 0",
    "unreadable_created_utc": "times that could not be read",
    "unreadable_time_of_day": "times of day that could not be read",
    "unreadable_post_created_utc": "posts' times that could not be read",
    "unreadable_score": "scores that could not be read",
    "unreadable_post_score": "posts' scores that could not be read",
    "lone_surrogate": "texts with a broken character, which was replaced",
    "nul_character": "texts with a null character, which was replaced",
    "moved_span": "annotations moved to where their words stand",
    "discontinuous_span": "annotations with a gap, cut to their longest part",
    "unresolved_link": "annotated relations left out since one end is missing",
}
GAPS = ("missing_post", "missing_parent", "unknown_parent", "deleted_text", "damaged_file")


def in_words(counts: Mapping[str, int]) -> list[tuple[int, str]]:
    """Each count with its reason, the largest first."""
    worded = [(count, REASONS.get(key, key.replace("_", " "))) for key, count in counts.items()]
    return sorted((pair for pair in worded if pair[0]), reverse=True)


MAX_NOTES = 50
_NOT_STORED = ("columns", "before_filters", "without_parents", "in_doubt")


@dataclass
class ReadReport:
    """``rows`` read = posts + comments kept + all of ``dropped``. Repaired rows are kept rows.

    ``mappings`` say which column was taken for what. ``warnings`` say why the result looks wrong.
    ``selection`` has the options of each reading that the threads went through, the earliest first.
    ``salt_check`` tells, of anonymised threads, whether later input is given the same salt.
    ``thread_ids`` is the list that chose the threads, which goes on to choose among later input.
    """

    rows: int = 0
    threads: int = 0
    threads_with_comments: int = 0
    largest_thread: int = 0
    posts: int = 0
    comments: int = 0
    annotated: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)
    files: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    mappings: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    selection: list[dict[str, Any]] = field(default_factory=list)
    salt_check: str | None = None
    thread_ids: list[str] | None = None
    # Not stored: the plain names of the columns met, counts taken before the filters, the sources
    # that say nothing of who replies to whom, and those whose parents may all be threads.
    columns: set[str] = field(default_factory=set)
    before_filters: Counter[str] = field(default_factory=Counter)
    without_parents: set[str] = field(default_factory=set)
    in_doubt: set[str] = field(default_factory=set)

    def note(self, message: str) -> None:
        if message and len(self.notes) < MAX_NOTES:
            self.notes.append(message)

    def warn(self, message: str) -> None:
        if len(self.warnings) < MAX_NOTES:
            self.warnings.append(message)

    def reject(self, reason: str, message: str = "", count: int = 1) -> None:
        """Count rows that their reader does not pass on."""
        self.rows += count
        self.dropped[reason] += count
        self.note(message)

    def as_dict(self) -> dict[str, Any]:
        """The report as it is stored, and so shared: it says nothing of where the inputs live."""
        stored = {k: v for k, v in vars(self).items() if k not in _NOT_STORED}
        for name in ("dropped", "repaired"):
            stored[name] = {reason: n for reason, n in sorted(stored[name].items()) if n}
        return without_locations({key: value for key, value in stored.items() if value is not None})


_FAULTS = {
    "broken_line": 'the notes name the lines; other keys are named like `columns={"text": "KEY"}`',
    "not_a_row": 'if their text is in another column, name it with `columns={"text": "NAME"}`',
    "duplicate": 'if they are not copies, name the column of ids with `columns={"id": "NAME"}`',
    "unread_key": 'name the key that holds them with `columns={"replies": "KEY"}`',
    "more_stub": "the tool that saved the thread did not fetch them",
}


def add_warnings(report: ReadReport) -> None:
    """Call this once every row is counted."""
    warnings = list(_of_result(report))
    for entry in report.mappings:
        if entry["rows"] * 10 < report.rows:
            continue  # a stray file says nothing of the whole
        files = entry["path"] + (f" and {entry['files'] - 1:,} more" if entry["files"] > 1 else "")
        if "author" not in entry["fields"]:
            advice = f"if a column holds them, name it with {column_option('author')}"
            warnings.append(f"{files}: no authors found; {advice}")
        if 2 * entry["in_html"] > entry["rows"]:
            advice = f"{column_option('html', entry['fields']['text'][0])} converts it"
            warnings.append(f"{files}: the text looks like HTML; {advice}")
    has_author_column = any("author" in entry["fields"] for entry in report.mappings)
    if has_author_column and not report.before_filters["with_author"]:
        advice = f"name another column with {column_option('author')}"
        warnings.append(f"no authors: every row names nobody; {advice}")
    report.warnings[:0] = warnings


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
    parent, thread = column_option("parent_id"), column_option("thread_id")
    comments = report.before_filters["comments"]
    orphans = report.repaired["missing_parent"]
    faults = {reason: report.dropped[reason] for reason in _FAULTS}
    if 2 * sum(faults.values()) > report.rows:
        reason = max(faults, key=faults.__getitem__)
        yield (
            f"most rows were dropped, {faults[reason]:,} of {report.rows:,} as "
            f"{REASONS[reason]}; {_FAULTS[reason]}"
        )
    if not comments and report.mappings:
        yield (
            "no reply found, so every row is a post; add the file of comments, or name what links "
            f"them with {parent}, {thread} or {column_option('replies', 'KEY')}"
        )
    if unknown := report.repaired["unknown_parent"]:
        yield (
            f"no reply links found for {many(unknown, 'comment')}, kept as orphans with no stance "
            f"towards anyone; if a column holds the parent, name it with {parent}, or if all "
            "answer the post, pass `replies_to_post=True`"
        )
    if 2 * orphans > comments and not report.before_filters["cut_short"]:
        yield (
            f"{orphans:,} of {comments:,} comments reply to one that is not there; unless the "
            f"input is a sample, name the right columns with {column_option('id')} and {parent}"
        )
    demoted = report.repaired["second_post"]
    if 2 * demoted > comments:
        yield (
            f"{demoted:,} rows look like further posts of a thread, and were read as replies to "
            f"the oldest; if that is wrong, use {thread} or {parent}"
        )
