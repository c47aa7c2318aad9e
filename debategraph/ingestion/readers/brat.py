"""brat standoff: a ``.txt`` with an ``.ann`` beside it. Two blank lines start the next reply."""

import hashlib
import re
from bisect import bisect_left, bisect_right
from pathlib import Path

from debategraph.ingestion.archives import read_text
from debategraph.ingestion.columns.values import located
from debategraph.ingestion.readers.annotated import relation_type
from debategraph.ingestion.report import ReadReport
from debategraph.threads import ADU, Comment, Relation, RelationType, Thread

REACH = 500  # characters either way, in which a span's words are looked for
Span = tuple[int, int]


class SpanFinder:
    """Checks spans against their own words, in the order of the text, and moves those that drifted."""

    def __init__(self, text: str, report: ReadReport) -> None:
        self._text = text
        self._report = report
        self._drift = 0
        self._letters = "".join(text.split())
        self._offsets = [i for i, character in enumerate(text) if not character.isspace()]

    def find(self, offsets: str, words: str) -> Span:
        """An ADU has no gaps, so of fragments with words between them it takes the longest."""
        fragments = [(int(start), int(end)) for start, end in map(str.split, offsets.split(";"))]
        covered = " ".join(self._text[start:end] for start, end in fragments)
        if "".join(words.split()) not in ("", "".join(covered.split())):
            self._report.repaired["moved_span"] += 1
            fragments = self._moved(fragments, words)
        else:
            self._drift = 0
        runs = [min(fragments)]
        for start, end in sorted(fragments)[1:]:
            if not self._text[runs[-1][1] : start].strip():  # only blanks part it from the last
                start = runs.pop()[0]
            runs.append((start, end))
        self._report.repaired["discontinuous_span"] += len(runs) > 1
        return max(runs, key=lambda run: run[1] - run[0])

    def _moved(self, fragments: list[Span], words: str) -> list[Span]:
        """The words of the fragments stand in one line, with a space between each two."""
        moved = []
        for number, (start, end) in enumerate(fragments, start=1):
            length = end - start if number < len(fragments) else len(words)
            moved.append(self._nearest(words[:length], start))
            words = words[length + 1 :]
        return moved

    def _nearest(self, words: str, start: int) -> Span:
        wanted, near = "".join(words.split()), bisect_left(self._offsets, start + self._drift)
        before = self._letters.rfind(wanted, max(near - REACH, 0), near + len(wanted))
        after = self._letters.find(wanted, near, near + REACH + len(wanted))
        if not wanted or max(before, after) < 0:
            raise ValueError(
                f"{words.strip()!r:.60} is not in the text near character {start}; "
                "the text has changed since it was annotated"
            )
        first = min((i for i in (before, after) if i >= 0), key=lambda i: abs(i - near))
        self._drift = self._offsets[first] - start
        return self._offsets[first], self._offsets[first + len(wanted) - 1] + 1


_STANCES: dict[str, RelationType] = {
    "for": "Support",
    "pro": "Support",
    "against": "Attack",
    "con": "Attack",
}


def read_brat_chain(path: Path, report: ReadReport) -> Thread:
    text = read_text(path.with_suffix(".txt"))
    gaps = [gap for gap in re.finditer(r"\A\s*|\s+", text) if gap.end() < len(text)]
    starts = [gap.end() for gap in gaps if not gap.start() or gap[0].count("\n") > 2] or [0]
    comments: list[Comment] = []
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        # brat has no ids. Naming a comment by its text and its ancestors lets chains merge.
        parent = comments[-1].id if comments else None
        body = text[start:end].rstrip()
        comments.append(Comment(_name(f"{parent} {body}"), parent, text=body))

    lines = [(n, line.split("\t", 2)) for n, line in enumerate(read_text(path).split("\n"), 1)]
    places = {}
    major = None
    finder = SpanFinder(text, report)
    spans = [(number, cells) for number, cells in lines if cells[0].startswith("T")]
    for number, cells in sorted(spans, key=lambda span: _start(span[1])):
        with located(f"{path}, line {number}", IndexError):
            label, offsets = cells[1].split(" ", 1)
            start, end = finder.find(offsets, "".join(cells[2:]))
            owner = max(bisect_right(starts, end - 1) - 1, 0)
            places[cells[0]] = owner, len(comments[owner].adus)
            _add(comments[owner], label, max(start - starts[owner], 0), end - starts[owner])
        if not major and label.lower().startswith(("major", "main")):
            major = cells[0]
    links = []
    for number, cells in lines:
        with located(f"{path}, line {number}", IndexError):
            link = _link(cells, major)
        if link and link[0] in places and link[1] in places:
            links.append(Relation(places[link[0]], places[link[1]], link[2]))
        elif link or cells[0].startswith(("E", "*")):
            report.repaired["unresolved_link"] += 1
    if title := comments[0].text[: comments[0].title_length]:  # copies of a post differ in layout
        comments[0].id = _name(title)
        for reply in comments[1:2]:
            reply.parent_id = comments[0].id
    return Thread(comments[0].id, comments, links)


def _name(text: str) -> str:
    return hashlib.sha256("".join(text.split()).encode()).hexdigest()[:12]


def _start(cells: list[str]) -> int:
    start = re.search(r" (\d+)", cells[1]) if len(cells) > 1 else None
    return int(start[1]) if start else 0


def _link(cells: list[str], major: str | None) -> tuple[str, str | None, RelationType] | None:
    """The source, target and type of a relation. A claim's stance is one to the major claim."""
    if cells[0].startswith("R"):
        label, source, target = cells[1].split()
        return source.partition(":")[2], target.partition(":")[2], relation_type(label)
    stance = re.fullmatch(r"(?i:stance) (\S+) (\S+)\s*", cells[1]) if cells[1:] else None
    if stance and (kind := _STANCES.get(stance[2].lower())) and stance[1] != major:
        return stance[1], major, kind
    return None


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
