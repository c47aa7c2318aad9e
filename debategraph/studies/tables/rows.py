"""One thread's rows of the tables. ``codebook.py`` says what each column means."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from debategraph.stances import reasons_for_no_stance
from debategraph.studies.reliable import quotations, reliable_relations
from debategraph.studies.replies import ReceivedRelations, adu_places, passage, replies, title
from debategraph.studies.sides import Camps, camps
from debategraph.studies.tables.codebook import ACTIVITY
from debategraph.threads import STANCES, Place, Thread

TableRow = dict[str, Any]  # a column that it lacks is empty
_COPIED = ("author", "created_utc", "score", "depth", "placeholder", "orphan", "deleted", "text")


class ThreadRows:
    """Analyses a thread once. Each method gives the rows of the table that it is named after."""

    def __init__(self, thread: Thread, min_confidence: float | None = None) -> None:
        self.thread = thread
        self.ids = distinct_ids(thread)
        self.authors = [comment.author for comment in thread.comments]
        self.no_stance = reasons_for_no_stance(thread)
        self.replies = replies(thread, self.no_stance)
        self.quotations = quotations(thread)
        self.reliable = reliable_relations(thread, self.quotations, self.no_stance, min_confidence)
        self.received = ReceivedRelations(thread, self.reliable)

    @cached_property
    def camps(self) -> Camps:
        return camps(self.thread, self.replies)

    def totals(self) -> Counter[str]:
        """What a summary of many threads adds up. Relations count only if they are reliable."""
        comments = self.thread.comments
        totals = Counter(threads=1, comments=len(comments))
        totals["unreliable"] = len(self.thread.relations) - len(self.reliable)
        totals["inferred"] = sum(reply.inferred for reply in self.replies)
        totals.update(adu.kind for comment in comments for adu in comment.adus)
        totals.update(reply.stance for reply in self.replies)
        totals.update(self.no_stance.values())
        totals.update(f"{'inner' if r.is_inner else 'inter'} {r.type}" for r in self.reliable)
        return totals

    def threads(self) -> Iterator[TableRow]:
        thread = self.thread
        stances = Counter(reply.stance for reply in self.replies)
        times = [c.created_utc for c in thread.comments if c.created_utc is not None]
        camp_sizes = Counter(self.camps.towards_post().values())
        row = {
            "thread_id": thread.id,
            "subreddit": thread.subreddit,
            "title": title(thread) or None,
            "author": self.authors[0],
            "time": _milliseconds(min(times, default=None)),
            "comments": len(thread.comments) - 1,
            "participants": len(self.camps.sides),
            "depth": max(comment.depth for comment in thread.comments),
            "disagree": stances["disagree"],
            "neutral": stances["neutral"],
            "agree": stances["agree"],
            "disagree_share": stances["disagree"] / len(self.replies) if self.replies else None,
            "camp_for": camp_sizes["for"],
            "camp_against": camp_sizes["against"],
            "split": round(self.camps.split, 6),
        }
        contested = self.received.contested()
        if contested:
            claim = self.adu(contested[0])
            row["contested_claim_id"] = claim["id"]
            row["contested_claim"] = claim["text"]
            row["contested_claim_attackers"] = self.received.repliers(contested[0], "Attack")
        yield row

    def comments(self) -> Iterator[TableRow]:
        reply_at = {reply.index: reply for reply in self.replies}
        parents = self.thread.parents()
        for i, comment in enumerate(self.thread.comments):
            row = {name: getattr(comment, name) for name in _COPIED}
            row |= {
                "thread_id": self.thread.id,
                "id": self.ids[i],
                "subreddit": self.thread.subreddit,
                "time": _milliseconds(comment.created_utc),
                "no_stance": self.no_stance.get(i),
                "claims": sum(adu.kind == "claim" for adu in comment.adus),
                "premises": sum(adu.kind == "premise" for adu in comment.adus),
                "attacks_received": self.received.by_comment[i, "Attack"],
                "supports_received": self.received.by_comment[i, "Support"],
            }
            if i > 0 and not comment.orphan:
                row["parent_id"] = self.ids[parents[i]]
                row["parent_author"] = self.authors[parents[i]]
            if i in reply_at:
                row["stance"] = reply_at[i].stance
                row["stance_from_relations"] = reply_at[i].inferred
            if i in reply_at and comment.stance_probabilities:
                for stance, probability in zip(STANCES, comment.stance_probabilities, strict=True):
                    row[f"p_{stance}"] = probability
            if comment.extra:
                row["extra"] = json.dumps(comment.extra, ensure_ascii=False)
            yield row

    def adus(self) -> Iterator[TableRow]:
        for place in adu_places(self.thread):
            adu = self.thread.comments[place[0]].adus[place[1]]
            yield self.adu(place) | {
                "thread_id": self.thread.id,
                "start": adu.start,
                "end": adu.end,
                "is_quotation": place in self.quotations,
                "attacks_received": len(self.received.to(place, "Attack")),
                "supports_received": len(self.received.to(place, "Support")),
            }

    def relations(self) -> Iterator[TableRow]:
        for relation in self.reliable:
            yield {
                "thread_id": self.thread.id,
                "type": relation.type,
                "confidence": relation.confidence,
                "is_inner": relation.is_inner,
                **{f"source_{name}": value for name, value in self.adu(relation.source).items()},
                **{f"target_{name}": value for name, value in self.adu(relation.target).items()},
            }

    def participants(self) -> Iterator[TableRow]:
        activity: dict[str | None, Counter[str]] = defaultdict(Counter)
        for author in self.authors:
            activity[author]["comments"] += 1
        for reply in self.replies:
            activity[self.authors[reply.index]][reply.stance] += 1
            activity[self.authors[reply.parent]][f"{reply.stance}_received"] += 1
        towards_post = self.camps.towards_post()
        for author, side in self.camps.sides.items():
            yield {
                "thread_id": self.thread.id,
                "author": author,
                "side": side,
                "network": self.camps.networks.get(author),
                "camp": towards_post.get(author),
                "is_poster": author == self.authors[0],
                **{name: activity[author][name] for name in ACTIVITY},
            }

    def exchanges(self) -> Iterator[TableRow]:
        """Each reply from one known author to another, which ``author_pairs`` adds up."""
        for reply in self.replies:
            if self.authors[reply.index] and self.authors[reply.parent]:
                p_disagree, _, p_agree = reply.probabilities
                yield {
                    "thread_id": self.thread.id,
                    "source": self.authors[reply.index],
                    "target": self.authors[reply.parent],
                    "stance": reply.stance,
                    "agreement": p_agree - p_disagree,
                }

    def adu(self, place: Place) -> TableRow:
        """The columns that describe an ADU in any table."""
        comment, number = place
        return {
            "id": f"{self.ids[comment]}:{number}",
            "comment_id": self.ids[comment],
            "author": self.authors[comment],
            "kind": self.thread.comments[comment].adus[number].kind,
            "text": passage(self.thread, place),
        }


def distinct_ids(thread: Thread) -> list[str]:
    """The post keeps its ``t3_`` where a comment has the same id."""
    post, *others = (comment.id for comment in thread.comments)
    return [f"t3_{post}" if post in others else post, *others]


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(1000 * seconds)
