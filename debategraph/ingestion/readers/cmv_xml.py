"""The Change My View XML of Hidey et al. (2017): one annotated reply chain a file.

Several of its files are not well-formed, so the tags are scanned rather than parsed.
"""

import html
import re
from dataclasses import dataclass, field
from pathlib import Path

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import read_text
from debategraph.ingestion.columns.values import located
from debategraph.ingestion.readers.annotated import relation_type
from debategraph.ingestion.report import ReadReport
from debategraph.threads import ADU, Comment, Relation, Thread

_TAG = re.compile(r"<(/?)(thread|title|source|OP|reply|claim|premise)\b([^<>]*)>")
_OWN_LINE = re.compile(r">|[*+-] |\d+\. |#|_{3}|-{3}")


@dataclass
class _Draft:
    """A comment's text as it grows. The layout around tags is not the author's, and it would
    give the spans away, so only paragraphs, quotes and lists keep their line breaks."""

    comment: Comment
    spans: list[tuple[int, int, dict[str, str]]] = field(default_factory=list)
    gap: str = ""

    def add(self, raw: str) -> None:
        for number, piece in enumerate(re.findall(r"\s+|\S+ ?", html.unescape(raw))):
            if piece.isspace():
                self.gap += piece
                continue
            text = self.comment.text
            breaks = self.gap.count("\n")
            quoting = text[text.rfind("\n") + 1 :].startswith(">")
            if not text or (number < 2 and not breaks and piece[0] in ".,;:!?)"):
                separator = ""
            elif breaks > 1 or (breaks and (quoting or _OWN_LINE.match(piece))):
                separator = "\n\n"
            else:
                separator = " " if self.gap else ""
            self.comment.text += separator + piece.rstrip()
            self.gap = piece[len(piece.rstrip()) :]


def read_cmv_chain(path: Path, report: ReadReport) -> Thread:
    content = re.sub(r"<!--.*?-->", "", read_text(path).partition("</thread>")[0], flags=re.DOTALL)
    drafts: list[_Draft] = []
    opened: list[tuple[int, dict[str, str]]] = []
    position = 0
    reading = False
    for tag in _TAG.finditer(content + "</thread>"):
        if reading:
            drafts[-1].add(content[position : tag.start()])
        position = tag.end()
        closes, name = tag.group(1, 2)
        attributes = dict(re.findall(r'(\w+)\s*=\s*"([^"]*)"', tag[3]))
        is_adu = name in ("claim", "premise")
        if is_adu and not closes:
            if reading:
                opened.append((len(drafts[-1].comment.text), attributes | {"kind": name}))
            continue
        while opened:
            start, marks = opened.pop()
            drafts[-1].spans.append((start, len(drafts[-1].comment.text), marks))
            if is_adu:
                break  # but the end of a comment closes all that was left open
        if not is_adu:
            reading = not closes and name in ("title", "OP", "reply")
            _start_or_end(drafts, name, bool(closes), attributes, path)
    with located(path):
        return _chain(drafts, report)


def _start_or_end(
    drafts: list[_Draft], name: str, closes: bool, attributes: dict[str, str], path: Path
) -> None:
    if name == "thread" and not closes:
        drafts.append(_Draft(Comment(attributes.get("ID", path.stem))))
    elif not drafts:
        raise DebateGraphError(f"{path}: <{name}> comes before <thread>")
    elif name == "title" and closes:
        drafts[0].comment.title_length = len(drafts[0].comment.text)
        drafts[0].gap = "\n\n"
        for *_, marks in drafts[0].spans[:1]:
            marks.setdefault("id", "title")
    elif name == "OP" and not closes:
        drafts[0].comment.author = attributes.get("author")
    elif name == "reply" and not closes:
        name = attributes.get("id") or f"{path.stem}-{len(drafts)}"
        drafts.append(_Draft(Comment(name, drafts[-1].comment.id, attributes.get("author"))))


def _chain(drafts: list[_Draft], report: ReadReport) -> Thread:
    places: dict[str, list[tuple[int, int]]] = {}
    links = []
    for number, draft in enumerate(drafts):
        comment = draft.comment
        for start, end, marks in sorted(draft.spans, key=lambda span: span[:2]):
            if words := comment.text[start:end].lstrip():
                place = number, len(comment.adus)
                kind = "claim" if marks["kind"] == "claim" else "premise"
                comment.adus.append(ADU(end - len(words), end, kind))  # type: ignore[arg-type]
                places.setdefault(marks.get("id", ""), []).append(place)
                if "rel" in marks:
                    refs = marks.get("ref", "?").split("_")
                    links += [(place, ref, marks["rel"]) for ref in refs]
    relations = []
    for source, ref, name in links:
        # An id that was used twice means the latest one up to this comment.
        targets = [p for p in places.get(ref, []) if p != source and p[0] <= source[0]]
        if targets:
            relations.append(Relation(source, targets[-1], relation_type(name)))
        else:
            report.repaired["unresolved_link"] += 1
    return Thread(drafts[0].comment.id, [draft.comment for draft in drafts], relations)
