"""One thread's rows of the tables."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from debategraph.analysis.codebook import ACTIVITY
from debategraph.analysis.replies import Answers, comment_ids, passage, replies, title
from debategraph.analysis.sides import Camps, camps
from debategraph.threads import STANCES, Place, Thread

Row = dict[str, Any]
_COPIED = ("author", "created_utc", "score", "depth", "placeholder", "orphan", "deleted", "text")


class ThreadRows:
    """Each method gives the rows of the table that it is named after; see the codebook."""

    def __init__(self, thread: Thread) -> None:
        self.thread, self.ids = thread, comment_ids(thread)
        self.replies, self.answers = replies(thread), Answers(thread)
        self.authors = [comment.author for comment in thread.comments]
        self._key: Row = {"thread_id": thread.id}

    @cached_property
    def camps(self) -> Camps:
        return camps(self.thread, self.replies)

    def threads(self) -> Iterator[Row]:
        thread, stances = self.thread, Counter(reply.stance for reply in self.replies)
        times = [c.created_utc for c in thread.comments if c.created_utc is not None]
        claim = next(iter(self.answers.contested()), None)
        yield self._key | {
            "subreddit": thread.subreddit,
            "title": title(thread) or None,
            "author": self.authors[0],
            "time": _milliseconds(min(times, default=None)),
            "comments": len(thread.comments) - 1,
            "participants": len(self.camps.sides),
            "depth": max(comment.depth for comment in thread.comments),
            **{str(stance): stances[stance] for stance in STANCES},
            "disagree_share": stances["disagree"] / len(self.replies) if self.replies else None,
            "camp_for": len(self.camps.members(1)),
            "camp_against": len(self.camps.members(-1)),
            "split": round(self.camps.split, 6),
            "contested_claim_id": claim and self.adu_id(claim),
            "contested_claim": claim and passage(thread, claim),
            "contested_claim_attackers": claim and self.answers.repliers(claim, "Attack"),
        }

    def comments(self) -> Iterator[Row]:
        replies, parents = {reply.index: reply for reply in self.replies}, self.thread.parents()
        for i, comment in enumerate(self.thread.comments):
            answers, reply = i > 0 and not comment.orphan, replies.get(i)
            claims = sum(adu.kind == "claim" for adu in comment.adus)
            chances = comment.stance_probabilities if reply else None
            yield self._key | {
                "id": self.ids[i],
                "parent_id": self.ids[parents[i]] if answers else None,
                "parent_author": self.authors[parents[i]] if answers else None,
                "subreddit": self.thread.subreddit,
                "time": _milliseconds(comment.created_utc),
                **{name: getattr(comment, name) for name in _COPIED},
                "stance": reply and reply.stance,
                "stance_from_relations": reply and reply.inferred,
                **{f"p_{s}": p for s, p in zip(STANCES, chances or (), strict=False)},
                "claims": claims,
                "premises": len(comment.adus) - claims,
                "attacks_received": self.answers.by_comment[i, "Attack"],
                "supports_received": self.answers.by_comment[i, "Support"],
                "extra": json.dumps(comment.extra, ensure_ascii=False) if comment.extra else None,
            }

    def adus(self) -> Iterator[Row]:
        for i, comment in enumerate(self.thread.comments):
            for j, adu in enumerate(comment.adus):
                yield {
                    **self._key,
                    **self.adu((i, j)),
                    "start": adu.start,
                    "end": adu.end,
                    "attacks_received": len(self.answers.to((i, j), "Attack")),
                    "supports_received": len(self.answers.to((i, j), "Support")),
                }

    def relations(self) -> Iterator[Row]:
        for r in self.thread.relations:
            yield self._key | {
                "type": r.type,
                "confidence": r.confidence,
                "is_inner": r.is_inner,
                **{f"source_{name}": value for name, value in self.adu(r.source).items()},
                **{f"target_{name}": value for name, value in self.adu(r.target).items()},
            }

    def participants(self) -> Iterator[Row]:
        counts: dict[str | None, Counter[str]] = defaultdict(Counter)
        for author in self.authors:
            counts[author]["comments"] += 1
        for reply in self.replies:
            if (source := self.authors[reply.index]) != (target := self.authors[reply.parent]):
                counts[source][reply.stance] += 1
                counts[target][f"{reply.stance}_received"] += 1
        for author, side in self.camps.sides.items():
            own = {"author": author, "side": side, "is_poster": author == self.authors[0]}
            yield self._key | own | {name: counts[author][name] for name in ACTIVITY}

    def exchanges(self) -> Iterator[Row]:
        """Each reply from one known author to another, which ``author_pairs`` adds up."""
        for reply in self.replies:
            source, target = self.authors[reply.index], self.authors[reply.parent]
            if source and target and source != target:
                ends = {"source": source, "target": target, "stance": reply.stance}
                yield self._key | ends | {"agreement": reply.chances[2] - reply.chances[0]}

    def adu_id(self, place: Place) -> str:
        return f"{self.ids[place[0]]}:{place[1]}"

    def adu(self, place: Place) -> Row:
        return {
            "id": self.adu_id(place),
            "comment_id": self.ids[place[0]],
            "author": self.authors[place[0]],
            "kind": self.thread.comments[place[0]].adus[place[1]].kind,
            "text": passage(self.thread, place),
        }


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(1000 * seconds)
