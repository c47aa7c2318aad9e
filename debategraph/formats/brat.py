"""brat standoff: a ``.txt`` with an ``.ann`` beside it. Two blank lines start the next reply."""

import hashlib
import re
from bisect import bisect_right
from pathlib import Path

from debategraph.errors import DebateGraphError
from debategraph.formats.archives import read_text
from debategraph.formats.chains import relation_type
from debategraph.formats.report import ReadReport
from debategraph.threads import ADU, Comment, Relation, Thread


def read_brat_chain(path: Path, report: ReadReport) -> Thread:
    text = read_text(path.with_suffix(".txt"))
    gaps = [gap for gap in re.finditer(r"\A\s*|\s+", text) if gap.end() < len(text)]
    starts = [gap.end() for gap in gaps if not gap.start() or gap[0].count("\n") > 2] or [0]
    comments: list[Comment] = []
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        # brat has no ids. Naming a comment by its text and its ancestors lets chains merge.
        parent, own = comments[-1].id if comments else None, text[start:end].rstrip()
        comments.append(Comment(_name(f"{parent} {own}"), parent, text=own))

    places, links = {}, []
    lines = [(n, line.split("\t")) for n, line in enumerate(read_text(path).split("\n"), start=1)]
    for number, cells in sorted(lines, key=lambda line: _text_order(line[1])):
        try:
            if cells[0].startswith("T"):
                label, *offsets = re.split(r"[ ;]", cells[1])
                owner = max(bisect_right(starts, int(offsets[-1]) - 1) - 1, 0)
                span = (max(int(offset) - starts[owner], 0) for offset in (offsets[0], offsets[-1]))
                places[cells[0]] = owner, len(comments[owner].adus)
                _add(comments[owner], label, *span)
            elif cells[0].startswith("R"):
                label, source, target = cells[1].split()
                ends = (places[end.partition(":")[2]] for end in (source, target))
                links.append(Relation(next(ends), next(ends), relation_type(label)))
        except KeyError:
            report.repaired["unresolved_link"] += 1
        except (ValueError, IndexError) as error:
            raise DebateGraphError(f"{path}, line {number}: {error}") from error
    if title := comments[0].text[: comments[0].title_length]:  # copies of a post differ in layout
        comments[0].id = _name(title)
        for reply in comments[1:2]:
            reply.parent_id = comments[0].id
    return Thread(comments[0].id, comments, links)


def _name(text: str) -> str:
    return hashlib.sha256("".join(text.split()).encode()).hexdigest()[:12]


def _text_order(cells: list[str]) -> tuple[bool, int]:
    """Spans by their start, then the relations, which refer to them."""
    start = re.search(r" (\d+)", cells[1]) if cells[0].startswith("T") and cells[1:] else None
    return start is None, int(start[1]) if start else 0


def _add(comment: Comment, label: str, start: int, end: int) -> None:
    if "claim" not in label.lower() and label.lower() != "premise":
        raise ValueError(f"the label {label!r} is neither a claim nor a premise")
    if not (words := comment.text[start:end]).strip():
        raise ValueError(f"the span {start}..{end} holds none of the text")
    start += len(words) - len(words.lstrip())
    end = start + len(words.strip())
    comment.adus.append(ADU(start, end, "premise" if label.lower() == "premise" else "claim"))
    if label == "main_claim" and comment.parent_id is None and "\n" not in comment.text[:end]:
        comment.title_length = len(comment.text.partition("\n")[0].rstrip())
