"""What the study tools find in one thread: its stances, its camps, and the relations that count.

The graph keeps every relation, as weights for encoders. Only some are sure enough to be findings.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from debategraph.data.store import Graph, GraphStore, graph_thread
from debategraph.progress import progress
from debategraph.stances import is_bot, reasons_for_no_stance
from debategraph.studies.replies import ReceivedRelations, Reply, passage, replies, title
from debategraph.studies.settings import least_confidences
from debategraph.studies.sides import Camps, camps
from debategraph.text.quotations import copied_from_earlier, is_copy, phrase_of
from debategraph.text.sentences import Span
from debategraph.text.turns import Turn, turns_of
from debategraph.threads import Place, Relation, Thread

TableRow = dict[str, Any]  # a column that it lacks is empty


class Analysis:
    """One thread, as every study tool reads it. Each part is worked out once, when it is first used.

    Attributes:
        min_confidence: the least confidence of a relation that counts; None for the defaults.
        thresholds: what that makes it within a comment, and between two.
        ids: of the comments. The post keeps its ``t3_`` where a comment has the same id.
        authors, parents: each comment's author, and the position of its parent.
    """

    def __init__(self, thread: Thread, min_confidence: float | None = None) -> None:
        self.thread = thread
        self.min_confidence = min_confidence
        self.thresholds = least_confidences(min_confidence)
        post, *others = (comment.id for comment in thread.comments)
        self.ids = [f"t3_{post}" if post in others else post, *others]
        self.authors = [comment.author for comment in thread.comments]
        self.parents = thread.parents()

    @cached_property
    def no_stance(self) -> dict[int, str]:
        return reasons_for_no_stance(self.thread)

    @cached_property
    def replies(self) -> list[Reply]:
        return replies(self.thread, self.no_stance)

    @cached_property
    def camps(self) -> Camps:
        return camps(self.thread, self.replies)

    @cached_property
    def turns(self) -> list[Turn]:
        return turns_of(self.thread)

    @cached_property
    def _copied(self) -> list[list[Span]]:
        return copied_from_earlier(self.thread)

    @cached_property
    def quotations(self) -> set[Place]:
        """The ADUs that repeat an earlier comment of any branch. The miner saw only the ancestors."""
        return {
            (i, j)
            for i, comment in enumerate(self.thread.comments)
            for j, adu in enumerate(comment.adus)
            if is_copy(comment.text, (adu.start, adu.end), self._copied[i])
        }

    def own_sentences(self, index: int) -> list[Span]:
        """A comment's sentences, without what it quotes or repeats from an earlier one."""
        turn, copied = self.turns[index], self._copied[index]
        return [span for span in turn.sentences if not is_copy(turn.comment.text, span, copied)]

    @cached_property
    def reliable(self) -> list[Relation]:
        """The relations that count as findings."""
        return self.relations_from(*self.thresholds)

    @cached_property
    def received(self) -> ReceivedRelations:
        return ReceivedRelations(self.thread, self.reliable)

    def relations_from(self, least_inner: float, least_inter: float) -> list[Relation]:
        """The relations that are confident enough, and that join what people wrote themselves.

        A reply with no stance, such as one to oneself, neither attacks nor supports its parent.
        """
        ignored = [comment.unreadable or is_bot(comment) for comment in self.thread.comments]

        def counts(relation: Relation) -> bool:
            source, target = relation.source[0], relation.target[0]
            if relation.confidence < (least_inner if relation.is_inner else least_inter):
                return False
            if ignored[source] or (target == self.parents[source] and source in self.no_stance):
                return False
            return not self.is_misread(relation)

        return list(filter(counts, self.thread.relations))

    def is_misread(self, relation: Relation) -> bool:
        """Whether a mined relation has a quotation as an end, or attacks in words that only agree.

        The miner types a link by the stance of its whole reply, which may concede before it objects.
        """
        if relation.confidence == 1:  # an annotator's
            return False
        if relation.source in self.quotations or relation.target in self.quotations:
            return True
        return relation.type == "Attack" and _only_agrees(passage(self.thread, relation.source))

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

    def summary(self) -> TableRow:
        """The thread's row of the table ``threads``."""
        thread = self.thread
        stances = Counter(reply.stance for reply in self.replies)
        times = [c.created_utc for c in thread.comments if c.created_utc is not None]
        camp_sizes = Counter(self.camps.towards_post().values())
        row = {
            "thread_id": thread.id,
            "subreddit": thread.subreddit,
            "title": title(thread) or None,
            "author": self.authors[0],
            "time": milliseconds(min(times, default=None)),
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
        return row

    def adu(self, place: Place) -> TableRow:
        """The columns that describe an ADU in any table."""
        comment, number = place
        adu = self.thread.comments[comment].adus[number]
        return {
            "thread_id": self.thread.id,
            "id": f"{self.ids[comment]}:{number}",
            "comment_id": self.ids[comment],
            "author": self.authors[comment],
            "kind": adu.kind,
            "start": adu.start,
            "end": adu.end,
            "text": passage(self.thread, place),
        }


def each_thread(
    graphs: GraphStore, label: str, min_confidence: float | None = None
) -> Iterator[tuple[Graph, Analysis]]:
    """The graphs with their analyses, in which an author's name is spelt as it was first met."""
    spelling: dict[str, str] = {}
    with progress(label, sum(graphs.sizes)) as advance:
        for graph in graphs:
            thread = graph_thread(graph)
            for comment in thread.comments:
                if comment.author:
                    comment.author = spelling.setdefault(comment.author.casefold(), comment.author)
            yield graph, Analysis(thread, min_confidence)
            advance(len(thread.comments))


def milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(1000 * seconds)


# Patterns for a passage's words, in lower case and with a space after each.
_LEAD_IN = r"(?:(?:yes|yeah|yep|ok|okay|oh|ah|well|and|again|hmm|lol|wow) ){0,3}"
_DEGREE = r"(?:(?:(?!hardly|scarcely|barely|rarely)\w+ly|so|very|quite|all|also|do|100) ){0,3}"
_CONCURS = re.compile(  # whatever follows
    rf"{_LEAD_IN}{_DEGREE}(?:agreed|(?:this |that )?(?:i|we) (?:think i |have to |tend to |must |can )?"
    rf"{_DEGREE}(?:agree|concur)|(?:i )?could(?:n't| not) agree more|i (?:second|stand corrected)"
    rf"|(?:i think )?(?:you're|youre|you are) {_DEGREE}(?:right|correct)|well (?:said|put)"
    rf"|(?:(?:that's|that is|this is|you make|you have) )?(?:an? )?{_DEGREE}"
    r"(?:good|great|fair|excellent|valid) (?:points?|post)|fair enough|point taken) "
)
_ASSENTS = re.compile(  # if nothing else follows: "Yes they have." contradicts
    rf"{_LEAD_IN}(?:(?:that's|that is|this is|it's|it is|that) )?(?:{_DEGREE}"
    r"(?:yes|yeah|yep|yup|ok|okay|agree|true|right|correct|fair|indeed|exactly|precisely|absolutely"
    r"|definitely|amen|ditto|seconded|spot on|me too|same here|hear hear|makes sense|my point"
    r"|thanks|thank you) ){1,4}"
)
_OBJECTS = re.compile(
    r"\b(?:but|however|though|although|yet|except|unless|if|only|just not|disagree|yeah right)\b"
)


def _only_agrees(text: str) -> bool:
    """Whether a passage assents or concedes, as "Agreed." does, and raises no objection."""
    words = "".join(f"{word} " for word in phrase_of(text))
    if "?" in text or _OBJECTS.search(words):
        return False
    return bool(_CONCURS.match(words) or _ASSENTS.fullmatch(words))
