"""Scores of mined threads by sentence, which do not ask where inside one an ADU starts and ends."""

from collections import Counter
from dataclasses import dataclass, field

from debategraph.evaluation.mining import Link, calibration_error, f1
from debategraph.mining.units import sentence_of
from debategraph.text.sentences import sentences
from debategraph.threads import Thread

MEASURES = ("units", "inner_links", "inter_links", "attacking_replies", "inner_attacks")


@dataclass
class SentenceScores:
    """Each ADU stands for the sentence that it overlaps most, and sets are compared by F1.

    A link is (source sentence, target sentence, type), also where the two are one sentence.
    """

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    links: list[Link] = field(default_factory=list)

    def add(self, gold: Thread, mined: Thread) -> None:
        spans = [sentences(comment.text, comment.title_length) for comment in gold.comments]
        sets: dict[str, dict[str, set]] = {}
        for who, thread in (("gold", gold), ("mined", mined)):
            own = sets.setdefault(who, {name: set() for name in MEASURES})
            place = {}
            for i, comment in enumerate(thread.comments):
                for j, adu in enumerate(comment.adus):
                    sentence = sentence_of(adu, spans[i])
                    place[i, j] = i, spans[i][sentence] if sentence >= 0 else (adu.start, adu.end)
            own["units"] = {where for where in place.values() if gold.comments[where[0]].annotated}
            for r in (r for r in thread.relations if gold.comments[r.source[0]].annotated):
                link = place[r.source], place[r.target], r.type
                own[side := "inner_links" if r.is_inner else "inter_links"].add(link)
                if r.type == "Attack":
                    own["inner_attacks" if r.is_inner else "attacking_replies"].add(
                        link if r.is_inner else r.source[0]
                    )
                if who == "mined":
                    self.links.append(Link.of(thread, r, link in sets["gold"][side]))
        for name in MEASURES:
            truth, guess = sets["gold"][name], sets["mined"][name]
            sizes = {"gold": len(truth), "mined": len(guess), "right": len(truth & guess)}
            self.counts.update({(name, kind): size for kind, size in sizes.items()})

    def result(self) -> dict[str, float]:
        scores = {name: f1(self.counts, name) for name in MEASURES}
        return scores | {"calibration_error": calibration_error(self.links)}
