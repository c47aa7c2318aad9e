"""Kialo's text export. Each numbered claim is a comment, and its Pro or Con a gold relation."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import read_text
from debategraph.ingestion.report import ReadReport
from debategraph.threads import ADU, Comment, Relation, RelationType, Thread

HEADER = re.compile(r"^[ \t]*Discussion (?:Title|Name)[ \t]*:(.*)", re.IGNORECASE | re.MULTILINE)
_CLAIM = re.compile(
    r"\s*(\d+(?:\.\d+)*)(?:\.?\s+(pro|con|thesis)\s*:|\.(?=\s|$))(.*)", re.IGNORECASE
)
_SEE = re.compile(r"(?:-+>|→)\s*See (\d+(?:\.\d+)*)\.?(?::.*)?", re.IGNORECASE)
_SEE_DISCUSSION = re.compile(r"^(?:-+>|→)\s*See discussion #?\d+(?:\.\d+)*[.:]*\s*", re.IGNORECASE)
_TYPES: dict[str, RelationType] = {"pro": "Support", "con": "Attack"}


@dataclass
class _Claim:
    line: int
    stance: str
    text: str


def read_kialo(path: Path, report: ReadReport) -> Iterator[Thread]:
    for title, claims in _discussions(path):
        if not claims:
            raise DebateGraphError(f"{path}: no numbered claim under the title {title!r:.60}")
        try:
            yield _thread(title, claims, report)
        except ValueError as error:
            raise DebateGraphError(f"{path}, {error}") from error


def _thread(title: str, claims: dict[str, _Claim], report: ReadReport) -> Thread:
    refers_to = {
        n: match[1] for n, claim in claims.items() if (match := _SEE.fullmatch(claim.text))
    }
    for claim in claims.values():
        claim.text = _SEE_DISCUSSION.sub("", claim.text)
    root = _root(title, claims)
    comments = [root]
    position = {root.id: 0}
    links = []
    for number, claim in claims.items():
        if number == root.id:
            continue
        parent = number.rpartition(".")[0] or root.id
        if parent not in claims and parent != root.id:
            raise ValueError(f"line {claim.line}: there is no text for claim {parent}")
        parent = refers_to.get(parent, parent)
        links.append((refers_to.get(number, number), parent, claim.stance))
        if number in refers_to:  # the same claim again, argued under another parent
            report.reject("cross_reference")
        else:
            adus = [ADU(0, len(claim.text))] if claim.text else []
            orphan = parent not in position
            parent = root.id if orphan else parent
            position[number] = len(comments)
            comments.append(Comment(number, parent, text=claim.text, adus=adus, orphan=orphan))
    relations = []
    for source, target, stance in links:
        if not all(end in position and comments[position[end]].adus for end in (source, target)):
            report.repaired["unresolved_link"] += 1  # a claim that the export leaves out
        elif stance in _TYPES:
            relations.append(Relation((position[source], 0), (position[target], 0), _TYPES[stance]))
    name = hashlib.sha256(" ".join(comment.text for comment in comments).encode()).hexdigest()[:10]
    return Thread(f"kialo-{name}", comments, relations)


def _root(title: str, claims: dict[str, _Claim]) -> Comment:
    """The one thesis under the title, or the title alone above several."""
    tops = [number for number in claims if "." not in number]
    name, thesis = (tops[0], claims[tops[0]].text or title) if len(tops) == 1 else ("0", title)
    text = thesis if title in ("", thesis) else f"{title}\n\n{thesis}"
    adus = [ADU(len(text) - len(thesis), len(text))] if thesis else []
    return Comment(name, text=text, title_length=len(title), adus=adus)


def _discussions(path: Path) -> Iterator[tuple[str, dict[str, _Claim]]]:
    lines = list(enumerate(re.split(r"\r\n?|\n", read_text(path)), start=1))
    starts = {
        i: match[1].strip() for i, (_, line) in enumerate(lines) if (match := HEADER.match(line))
    }
    for start, end in pairwise([*starts, len(lines)]):
        yield _parse(starts[start], lines[start + 1 : end], path)


def _parse(title: str, lines: list[tuple[int, str]], path: Path) -> tuple[str, dict[str, _Claim]]:
    """A claim's text follows its number, on the same line or on the next ones."""
    claims: dict[str, _Claim] = {}
    last = None
    theses = 0
    for number, line in lines:
        match = _CLAIM.match(line)
        if line.strip().lower() == "sources:":
            break
        # A numbered line with no Pro or Con is a thesis only if it is the next one.
        awaited = last and last.stance and not last.text
        if match and (match[2] or "." in match[1] or (match[1] == str(theses + 1) and not awaited)):
            if match[1] in claims:
                raise DebateGraphError(f"{path}, line {number}: claim {match[1]} is there twice")
            last = claims[match[1]] = _Claim(number, (match[2] or "").lower(), match[3].strip())
            theses += "." not in match[1]
        elif last:
            last.text = f"{last.text} {line.strip()}".strip()
        elif not title:
            title = line.strip()
    return title, claims
