"""One thread's rows of the tables."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from debategraph.analysis.codebook import ACTIVITY
from debategraph.analysis.reliable import quotations, reliable_relations
from debategraph.analysis.replies import Answers, comment_ids, passage, replies, title
from debategraph.analysis.sides import Camps, camps
from debategraph.stances import reasons_for_no_stance
from debategraph.threads import STANCES, Place, Thread

Row = dict[str, Any]
_COPIED = ("author", "created_utc", "score", "depth", "placeholder", "orphan", "deleted", "text")


class ThreadRows:
    """Each method gives the rows of the table that it is named after; see the codebook."""

    def __init__(self, thread: Thread, min_confidence: float | None = None) -> None:
        self.thread, self.ids = thread, comment_ids(thread)
        self.replies, self.no_stance = replies(thread), reasons_for_no_stance(thread)
        self.quotations = quotations(thread)
        self.reliable = reliable_relations(thread, self.quotations, min_confidence)
        self.answers = Answers(thread, self.reliable)
        self.authors = [comment.author for comment in thread.comments]
        self._key: Row = {"thread_id": thread.id}

    @cached_property
    def camps(self) -> Camps:
        return camps(self.thread, self.replies)

    def totals(self) -> Counter[str]:
        """What a summary of many threads adds up. Relations count only if they are reliable."""
        comments = self.thread.comments
        totals = Counter(threads=1, comments=len(comments))
        totals["unreliable"] = len(self.thread.relations) - len(self.reliable)
        totals.update(adu.kind for comment in comments for adu in comment.adus)
        totals.update(reply.stance for reply in self.replies)
        totals.update("inferred" for reply in self.replies if reply.inferred)
        totals.update(self.no_stance.values())
        totals.update(f"{'inner' if r.is_inner else 'inter'} {r.type}" for r in self.reliable)
        return totals

    def threads(self) -> Iterator[Row]:
        thread, stances = self.thread, Counter(reply.stance for reply in self.replies)
        times = [c.created_utc for c in thread.comments if c.created_utc is not None]
        claim = next(iter(self.answers.contested()), None)
        camp_sizes = Counter(self.camps.towards_post().values())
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
            "camp_for": camp_sizes["for"],
            "camp_against": camp_sizes["against"],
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
                "no_stance": self.no_stance.get(i),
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
                    "is_quotation": (i, j) in self.quotations,
                    "attacks_received": len(self.answers.to((i, j), "Attack")),
                    "supports_received": len(self.answers.to((i, j), "Support")),
                }

    def relations(self) -> Iterator[Row]:
        for r in self.reliable:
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
            counts[self.authors[reply.index]][reply.stance] += 1
            counts[self.authors[reply.parent]][f"{reply.stance}_received"] += 1
        towards_post = self.camps.towards_post()
        for author, side in self.camps.sides.items():
            yield self._key | {
                "author": author,
                "side": side,
                "network": self.camps.networks.get(author),
                "camp": towards_post.get(author),
                "is_poster": author == self.authors[0],
                **{name: counts[author][name] for name in ACTIVITY},
            }

    def exchanges(self) -> Iterator[Row]:
        """Each reply from one known author to another, which ``author_pairs`` adds up."""
        for reply in self.replies:
            source, target = self.authors[reply.index], self.authors[reply.parent]
            if source and target:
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
