"""Kialo's text export. Each numbered claim is a comment, and its Pro or Con a gold relation."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from debategraph.errors import DebateGraphError
from debategraph.formats.annotated import annotated_record, annotated_rows
from debategraph.formats.archives import read_text
from debategraph.formats.report import ReadReport
from debategraph.formats.rows import Row
from debategraph.formats.settings import ReadSettings
from debategraph.threads import ADU, Comment, Relation, RelationType, Thread

HEADER = re.compile(r"^[ \t]*Discussion Title[ \t]*:(.*)", re.IGNORECASE | re.MULTILINE)
_CLAIM = re.compile(
    r"\s*(\d+(?:\.\d+)*)(?:\.?\s+(pro|con|thesis)\s*:|\.(?=\s|$))(.*)", re.IGNORECASE
)
_SEE = re.compile(r"-+>\s*See (\d+(?:\.\d+)*)\.?", re.IGNORECASE)
_TYPES: dict[str, RelationType] = {"pro": "Support", "con": "Attack"}


@dataclass
class _Claim:
    line: int
    stance: str
    text: str


def read_kialo(path: Path, settings: ReadSettings, report: ReadReport) -> Iterator[Row]:
    title, claims = _parse(path)
    seen = {n: match[1] for n, claim in claims.items() if (match := _SEE.fullmatch(claim.text))}
    tops = [number for number in claims if "." not in number]
    if len(tops) == 1:  # the one thesis is the root, under the title
        thesis = claims[tops[0]].text or title
        text = thesis if title in ("", thesis) else f"{title}\n\n{thesis}"
        root = Comment(
            tops[0],
            text=text,
            title_length=len(title),
            adus=[ADU(len(text) - len(thesis), len(text))],
        )
    else:
        root = Comment("0", text=title, title_length=len(title), adus=[ADU(0, len(title))])
    comments, position, links = [root], {root.id: 0}, []
    for number, claim in claims.items():
        if number == root.id:
            continue
        parent = number.rpartition(".")[0] or root.id
        parent = seen.get(parent, parent)
        links.append((seen.get(number, number), parent, claim))
        if number in seen:  # the same claim again, argued under another parent
            report.reject("cross_reference")
        elif claim.text:
            position[number] = len(comments)
            comments.append(
                Comment(number, parent, text=claim.text, adus=[ADU(0, len(claim.text))])
            )
    relations = []
    for source, target, claim in links:
        for number in {source, target} - position.keys():
            raise DebateGraphError(
                f"{path}, line {claim.line}: there is no text for claim {number}"
            )
        if claim.stance in _TYPES:
            relations.append(
                Relation((position[source], 0), (position[target], 0), _TYPES[claim.stance])
            )
    name = hashlib.sha256(" ".join(comment.text for comment in comments).encode()).hexdigest()[:10]
    try:
        yield from annotated_rows(annotated_record(Thread(f"kialo-{name}", comments, relations)))
    except ValueError as error:
        raise DebateGraphError(f"{path}: {error}") from error


def _parse(path: Path) -> tuple[str, dict[str, _Claim]]:
    """A claim's text follows its number, on the same line or on the next ones."""
    title, claims, last = None, dict[str, _Claim](), None
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), start=1):
        match = _CLAIM.match(line)
        if title is None:
            title = header[1].strip() if (header := HEADER.match(line)) else None
        elif line.strip().lower() == "sources:":
            break
        # A numbered line with no Pro or Con is a thesis only if it is the next one.
        elif match and (
            match[2]
            or "." in match[1]
            or (
                match[1] == str(sum("." not in n for n in claims) + 1)
                and not (last and last.stance and not last.text)
            )
        ):
            if match[1] in claims:
                raise DebateGraphError(f"{path}, line {number}: claim {match[1]} is there twice")
            last = claims[match[1]] = _Claim(number, (match[2] or "").lower(), match[3].strip())
        elif last:
            last.text = f"{last.text} {line.strip()}".strip()
        elif not title:
            title = line.strip()
    if not claims:
        raise DebateGraphError(f"{path}: no numbered claim under the title")
    return title or "", claims
