"""Positions on a proposition as a page, and as a few lines of text."""

import re
from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from debategraph.studies.analysis import TableRow
from debategraph.studies.pages import Page
from debategraph.studies.positions.remarks import NOT_READ, Remark
from debategraph.studies.positions.tables import Positions
from debategraph.wording import excerpt, many

SIDE_NAMES = {"pro": "For", "con": "Against"}
MOST_PEOPLE, MOST_THREADS, MOST_MOVES, PRINTED_POINTS = 12, 30, 10, 3
MOST_REBUTTALS = 5  # under one source


def positions_page(result: Positions, threads: list[list[Remark]], proposition: str) -> Page:
    """``threads`` hold the comments that the tables' passages are from."""
    by_id = {remarks[0].thread_id: remarks for remarks in threads}
    read = result.comments.filter(pc.field("not_read").is_null()).to_pylist()
    participants = result.participants.filter(pc.field("read") > 0).to_pylist()
    moved = [row for row in participants if row["moved"]]
    return Page.render(
        "positions.html",
        title=proposition,
        side_names=SIDE_NAMES,
        source_of=lambda thread, comment: _source(by_id[thread], comment),
        reading=_reading(result.comments),
        counts=_counts(result.authors),
        arguments=result.arguments.to_pylist(),
        people={side: _people(result.authors, read, side) for side in SIDE_NAMES},
        threads=[(by_id[thread][0], sides) for thread, sides in _threads(result.participants)],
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
    return text + (". --limit 0 reads them all." if reasons["over_limit"] else ".")


def _source(remarks: list[Remark], comment_id: str) -> TableRow:
    """A comment that was read, with the replies that disagree with it; those on the subject first.

    Every second one of its ``pieces`` is a sentence of its passage.
    """
    remark = next(remark for remark in remarks if remark.id == comment_id)
    passage = "|".join(re.escape(sentence.text) for sentence in remark.sentences)
    rebuttals = [
        r for r in remarks if r.parent is remark and r.reply and r.reply.stance == "disagree"
    ]
    rebuttals.sort(key=lambda reply: (bool(reply.not_read), reply.lean * remark.lean))
    return {
        "comment": remark,
        "pieces": re.split(f"({passage})", remark.text),
        "rebutted": len(rebuttals),
        "rebuttals": rebuttals[:MOST_REBUTTALS],
    }


def _side(position: float | None) -> str:
    if position is None:
        return "none"
    return "pro" if position > 0 else "con"


def _counts(people: pa.Table) -> Counter[str]:
    return Counter(map(_side, people["position"].to_pylist()))


def _people(authors: pa.Table, read: list[TableRow], side: str) -> list[TableRow]:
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
    threads = [(thread, sides) for thread, sides in counts.items() if sides["pro"] or sides["con"]]
    threads.sort(key=lambda pair: pair[1]["pro"] + pair[1]["con"], reverse=True)
    return threads[:MOST_THREADS]


def _move(result: Positions, participant: TableRow) -> TableRow:
    """With the clearest comment before the turning point, and the clearest from it on."""
    in_thread = pc.field("thread_id") == participant["thread_id"]
    by_author = pc.field("author") == participant["author"]
    written = result.comments.filter(in_thread & by_author).to_pylist()
    turn = participant["moved_at"] - 1
    before = [row for row in written[:turn] if not row["not_read"]]
    after = [row for row in written[turn:] if not row["not_read"]]
    ends_pro = sum(row["p_pro"] - row["p_con"] for row in after) > 0
    old_side, new_side = ("con", "pro") if ends_pro else ("pro", "con")
    earlier = max(before, key=lambda row: row[f"p_{old_side}"])
    later = max(after, key=lambda row: row[f"p_{new_side}"])
    return participant | {"sides": [(old_side, earlier), (new_side, later)]}
