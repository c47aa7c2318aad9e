"""Positions on a proposition as a page, and as a few lines of text."""

from collections import Counter, defaultdict
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from debategraph.analysis.positions import Positions
from debategraph.analysis.remarks import NOT_READ
from debategraph.report.page import Page
from debategraph.wording import excerpt, many

SIDE_NAMES = {"pro": "For", "con": "Against"}
MOST_PEOPLE, MOST_THREADS, MOST_MOVES, PRINTED_POINTS = 12, 30, 10, 3
Row = dict[str, Any]


def positions_page(result: Positions, proposition: str) -> Page:
    read = result.comments.filter(pc.field("not_read").is_null()).to_pylist()
    participants = result.participants.filter(pc.field("read") > 0).to_pylist()
    moved = [row for row in participants if row["moved"]]
    return Page.render(
        "positions.html",
        title=proposition,
        side_names=SIDE_NAMES,
        reading=_reading(result.comments),
        counts=_counts(result.authors),
        arguments=result.arguments.to_pylist(),
        people={side: _people(result.authors, read, side) for side in SIDE_NAMES},
        threads=_threads(result.participants),
        moved=len(moved),
        moves=[_move(result, row) for row in moved[:MOST_MOVES]],
    )


def positions_lines(result: Positions) -> list[str]:
    counts = _counts(result.authors)
    lines = [
        _reading(result.comments),
        f"Of {many(len(result.authors), 'author')}, {counts['pro']:,} are for it and "
        f"{counts['con']:,} against; the evidence on {counts['none']:,} is too weak.",
    ]
    for point in result.arguments.filter(pc.field("rank") <= PRINTED_POINTS).to_pylist():
        made = many(point["count"], "comment")
        lines.append(f"  {SIDE_NAMES[point['side']]}, in {made}: {excerpt(point['text'], 160)}")
    return lines


def _reading(comments: pa.Table) -> str:
    reasons = Counter(comments["not_read"].to_pylist())
    text = f"Read {reasons[None]:,} of {many(len(comments), 'comment')}"
    if left := [f"{reasons[key]:,} {words}" for key, words in NOT_READ.items() if reasons[key]]:
        text += f", and left out {', '.join(left)}"
    return text + (". --limit 0 reads all on the subject." if reasons["over_limit"] else ".")


def _side(position: float | None) -> str:
    if position is None:
        return "none"
    return "pro" if position > 0 else "con"


def _counts(people: pa.Table) -> Counter[str]:
    return Counter(map(_side, people["position"].to_pylist()))


def _people(authors: pa.Table, read: list[Row], side: str) -> list[Row]:
    """Those of a side who are surest, each with the passage that shows it best."""
    clearest = {row["author"]: row for row in sorted(read, key=lambda row: row[f"p_{side}"])}
    rows = [row for row in authors.to_pylist() if _side(row["position"]) == side]
    rows = [row | {"comment": clearest[row["author"]]} for row in rows if row["read"]]
    return sorted(rows, key=lambda row: -abs(row["position"]))[:MOST_PEOPLE]


def _threads(participants: pa.Table) -> list[tuple[str, Counter[str]]]:
    """Those in which the most people have a position, with their counts by side."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in participants.select(["thread_id", "position"]).to_pylist():
        counts[row["thread_id"]][_side(row["position"])] += 1
    taken = {thread: own["pro"] + own["con"] for thread, own in counts.items()}
    threads = sorted(filter(taken.get, taken), key=lambda thread: -taken[thread])
    return [(thread, counts[thread]) for thread in threads[:MOST_THREADS]]


def _move(result: Positions, participant: Row) -> Row:
    """With the clearest comment before the turning point, and the clearest from it on."""
    is_theirs = pc.field("thread_id") == participant["thread_id"]
    is_theirs &= pc.field("author") == participant["author"]
    written, turn = result.comments.filter(is_theirs).to_pylist(), participant["moved_at"] - 1
    parts = [
        [row for row in part if not row["not_read"]] for part in (written[:turn], written[turn:])
    ]
    ends_pro = sum(row["p_pro"] - row["p_con"] for row in parts[1]) > 0
    sides = ("con", "pro") if ends_pro else ("pro", "con")
    comments = [
        (side, max(part, key=lambda row: row[f"p_{side}"]))
        for side, part in zip(sides, parts, strict=True)
    ]
    return participant | {"sides": comments}
