"""What brat and CMV XML share: a file is one reply chain, and chains merge into threads."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from debategraph.ingestion.report import ReadReport
from debategraph.threads import Comment, Relation, RelationType, Thread

_SUPPORTS = {"support", "supports", "agreement", "partial_agreement", "understand"}
_ATTACKS = ("attack", "rebut", "undercut", "disagree")


def relation_type(name: str) -> RelationType:
    if name.lower() in _SUPPORTS:
        return "Support"
    if any(stem in name.lower() for stem in _ATTACKS):
        return "Attack"
    raise ValueError(f"the relation {name!r} is neither a support nor an attack")


def merge_chains(
    read_chain: Callable[[Path, ReadReport], Thread], paths: Iterable[Path], report: ReadReport
) -> Iterator[Thread]:
    """Chains of one thread repeat its first comments. Each keeps its most annotated copy."""
    by_thread: dict[str, list[Thread]] = {}
    for path in paths:
        chain = read_chain(path, report)
        by_thread.setdefault(chain.id, []).append(chain)
    return (_merge(chains, report) for chains in by_thread.values())


def _merge(chains: list[Thread], report: ReadReport) -> Thread:
    kept: dict[str, Comment] = {}
    for comment in (comment for chain in chains for comment in chain.comments):
        if (rival := kept.get(comment.id)) is not None:
            report.reject("duplicate")
        if rival is None or len(comment.adus) > len(rival.adus):
            kept[comment.id] = replace(comment, parent_id=(rival or comment).parent_id)
    position = {name: i for i, name in enumerate(kept)}
    relations = []
    for chain in chains:
        for relation in chain.relations:
            source, target = (chain.comments[end[0]] for end in (relation.source, relation.target))
            if source.adus is not kept[source.id].adus:
                continue
            match = _counterpart(target, relation.target[1], kept[target.id])
            if match is None:
                report.repaired["unresolved_link"] += 1
                continue
            ends = (position[source.id], relation.source[1]), (position[target.id], match)
            relations.append(Relation(*ends, relation.type))
    return Thread(chains[0].id, list(kept.values()), relations)


def _counterpart(copy: Comment, index: int, kept: Comment) -> int | None:
    """The ADU of the kept copy that overlaps this copy's most."""
    if copy.adus is kept.adus:
        return index
    adu = copy.adus[index]
    start = kept.text.find(copy.text[adu.start : adu.end], max(adu.start - 50, 0))
    start = adu.start if start < 0 else start
    end = start + adu.end - adu.start
    overlaps = [min(end, other.end) - max(start, other.start) for other in kept.adus]
    return overlaps.index(max(overlaps)) if max(overlaps, default=0) > 0 else None
