"""Scores of mined threads by sentence, which do not ask where inside one an ADU starts and ends."""

from collections import Counter
from dataclasses import dataclass, field

from debategraph.evaluation.mining import Link, calibration_error, f1
from debategraph.mining.alignment import sentence_of
from debategraph.text.sentences import sentences
from debategraph.threads import Relation, Thread

MEASURES = ("units", "inner_links", "inter_links", "attacking_replies", "inner_attacks")


@dataclass
class SentenceScores:
    """Each ADU stands for the sentence that it overlaps most, and sets are compared by F1.

    A link is (source sentence, target sentence, type), also where the two are one sentence.
    """

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    links: list[Link] = field(default_factory=list)

    def add(self, gold: Thread, mined: Thread) -> None:
        truth, _ = _by_sentence(gold, gold)
        guess, links = _by_sentence(mined, gold)
        for name in MEASURES:
            self.counts[name, "gold"] += len(truth[name])
            self.counts[name, "mined"] += len(guess[name])
            self.counts[name, "right"] += len(truth[name] & guess[name])
        true_links = truth["inner_links"] | truth["inter_links"]
        self.links += [Link.of(mined, relation, link in true_links) for relation, link in links]

    def result(self) -> dict[str, float]:
        scores = {name: f1(self.counts, name) for name in MEASURES}
        return scores | {"calibration_error": calibration_error(self.links)}


def _by_sentence(
    thread: Thread, gold: Thread
) -> tuple[dict[str, set], list[tuple[Relation, tuple]]]:
    """A set for each of ``MEASURES``, and the relations, in the comments that ``gold`` annotates."""
    sentence = {}
    for i, comment in enumerate(thread.comments):
        spans = sentences(comment.text, comment.title_length)
        for j, adu in enumerate(comment.adus):
            number = sentence_of(adu, spans)
            sentence[i, j] = i, spans[number] if number >= 0 else (adu.start, adu.end)
    sets: dict[str, set] = {name: set() for name in MEASURES}
    sets["units"] = {where for where in sentence.values() if gold.comments[where[0]].annotated}
    links = []
    for relation in thread.relations:
        if not gold.comments[relation.source[0]].annotated:
            continue
        link = sentence[relation.source], sentence[relation.target], relation.type
        links.append((relation, link))
        sets["inner_links" if relation.is_inner else "inter_links"].add(link)
        if relation.type == "Attack" and relation.is_inner:
            sets["inner_attacks"].add(link)
        elif relation.type == "Attack":
            sets["attacking_replies"].add(relation.source[0])
    return sets, links
