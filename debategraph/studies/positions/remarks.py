"""What each comment says about a proposition: find its sentences on the subject, and read those."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from debategraph.data.features import Features
from debategraph.data.store import Graph, GraphStore, feature_block
from debategraph.mining.direction import direction_model
from debategraph.progress import progress
from debategraph.scores import Array
from debategraph.stances import is_bot
from debategraph.studies.analysis import Analysis, each_thread
from debategraph.studies.assertions import has_content, title_asserts
from debategraph.studies.claims.passages import QueryEncoder
from debategraph.studies.positions.relevance import Relevance, Subject
from debategraph.studies.replies import Reply, adu_places, title
from debategraph.text.sentences import Span
from debategraph.threads import Comment, Thread, posting_order

# The least cosine of a sentence to the proposition, and of a comment's nearest if that makes a claim.
LEAST_COSINE, LEAST_OF_A_CLAIM = 0.2, 0.1
MOST_SENTENCES, MOST_WORDS = 3, 60  # of a comment's passage, as the model was trained
NOT_READ: dict[str, str] = {
    "no_text": "without text",
    "other_language": "in a language that the models cannot read",
    "bot": "by a bot",
    "off_subject": "on other subjects",
    "over_limit": "near the subject, but beyond the limit",
}
Unit = tuple[Span, Array]  # a passage of a comment, and its meaning


@dataclass(frozen=True, slots=True)
class Sentence:
    """With the meaning of its nearest ADU, and that one's cosine to the proposition."""

    text: str
    vector: Array
    similarity: float


@dataclass(eq=False, slots=True)
class Remark:
    """A comment, as far as one proposition is concerned.

    Attributes:
        thread_id, id, author, created_utc: as in the tables.
        text, title: its whole text and its thread's title, in a thread that may be on the subject.
        parent, reply: what it answers and how, if it has a stance.
        relevance: how likely it is to be on the subject.
        sentences: those on the subject that the direction model reads, in their order.
        not_read: a key of ``NOT_READ``, or None.
        pro, con: the model's probabilities, if it was read.
    """

    thread_id: str
    id: str
    author: str | None
    created_utc: float | None
    text: str = ""
    title: str = ""
    parent: "Remark | None" = field(default=None, repr=False)
    reply: Reply | None = None
    relevance: Relevance = field(default_factory=Relevance)
    sentences: list[Sentence] = field(default_factory=list)
    not_read: str | None = None
    pro: float = 0.0
    con: float = 0.0

    @property
    def lean(self) -> float:
        """From -1 (against the proposition) to 1 (for it)."""
        return self.pro - self.con

    @property
    def passage(self) -> str:
        return " ".join(sentence.text for sentence in self.sentences)


def read_remarks(graphs: GraphStore, proposition: str, limit: int | None) -> list[list[Remark]]:
    """For each thread, a remark for every comment, in the order in which they were posted."""
    subject = Subject(proposition, QueryEncoder(graphs.features))
    threads = [
        _remarks(analysis, _units(graph, graphs.features, analysis.thread), subject)
        for graph, analysis in each_thread(graphs, "Finding the subject")
    ]
    _read([r for remarks in threads for r in remarks if r.sentences], proposition, limit)
    return threads


def _read(candidates: list[Remark], proposition: str, limit: int | None) -> None:
    """Have the direction model read those that may be on the subject, and keep those that are.

    If there are over ``limit``, it reads each participant's likeliest, then their second, and so on.
    """
    candidates.sort(key=lambda remark: -remark.relevance.given(p_neither=0))
    written = Counter[tuple[str, str | None]]()  # by thread and author
    rank = {}  # 1 for a participant's likeliest remark
    for remark in candidates:
        written[remark.thread_id, remark.author] += 1
        rank[remark] = written[remark.thread_id, remark.author] if remark.author else 1
    candidates.sort(key=rank.__getitem__)
    chosen = candidates[:limit]
    for remark in candidates[len(chosen) :]:
        remark.not_read = "over_limit"
    if not chosen:
        return
    model = direction_model()
    with progress("Reading for and against", len(chosen)) as advance:
        read = model([(remark.passage, proposition) for remark in chosen], advance)
    for remark, (pro, neither, con) in zip(chosen, read.probabilities.tolist(), strict=True):
        if remark.relevance.given(neither) > 0:
            remark.pro, remark.con = pro, con
        else:
            remark.not_read, remark.sentences = "off_subject", []


def _units(graph: Graph, features: Features, thread: Thread) -> list[list[Unit]]:
    """Each comment's ADUs. One that has none is a unit as a whole."""
    units: list[list[Unit]] = [[] for _ in thread.comments]
    meanings = feature_block(graph, features, "adu", "meaning")
    for (i, j), vector in zip(adu_places(thread), meanings, strict=True):
        adu = thread.comments[i].adus[j]
        units[i].append(((adu.start, adu.end), vector))
    for i, vector in enumerate(feature_block(graph, features, "comment", "meaning")):
        units[i] = units[i] or [((0, len(thread.comments[i].text)), vector)]
    return units


def _remarks(analysis: Analysis, units: list[list[Unit]], subject: Subject) -> list[Remark]:
    thread = analysis.thread
    relevance = subject.relevance(thread, [np.stack([v for _, v in own]) for own in units])
    remarks = []
    for i, (id, comment) in enumerate(zip(analysis.ids, thread.comments, strict=True)):
        reason = _cannot_be_read(comment)
        author = None if reason == "bot" else comment.author
        remark = Remark(thread.id, id, author, comment.created_utc, relevance=relevance[i])
        remark.not_read = reason or "off_subject"
        remarks.append(remark)
    possible = {i for i in relevance if relevance[i].given(p_neither=0) > 0}
    if possible:  # most threads of a large dump end here, and so cost little
        heading = title(thread)
        for i, (remark, comment) in enumerate(zip(remarks, thread.comments, strict=True)):
            remark.text, remark.title = comment.text, heading
            if remark.not_read == "off_subject" and i in possible:
                spans = _own_sentences(analysis, i)
                remark.sentences = _nearest(comment.text, spans, units[i], subject.vector)
                remark.not_read = None if remark.sentences else "off_subject"
        for reply in analysis.replies:
            remarks[reply.index].parent = remarks[reply.parent]
            remarks[reply.index].reply = reply
    return [remarks[index] for index in posting_order(thread)]


def _cannot_be_read(comment: Comment) -> str | None:
    if comment.blank:
        return "no_text"
    if comment.unreadable:
        return "other_language"
    return "bot" if is_bot(comment) else None


def _own_sentences(analysis: Analysis, index: int) -> list[Span]:
    """Without quotations, and without a title that only names the subject."""
    comment = analysis.thread.comments[index]
    spans = analysis.own_sentences(index)
    return [s for s in spans if s[1] > comment.title_length or title_asserts(comment.text[: s[1]])]


def _nearest(text: str, spans: list[Span], units: list[Unit], query: Array) -> list[Sentence]:
    """The sentences of the nearest units. Whole ones, since a clause may be what its author denies."""
    chosen: dict[Span, Sentence] = {}
    words = 0
    for (first, last), vector in sorted(units, key=lambda unit: -(unit[1] @ query)):
        similarity = float(vector @ query)
        is_first_claim = not chosen and has_content(text[first:last])
        if similarity < (LEAST_OF_A_CLAIM if is_first_claim else LEAST_COSINE):
            break
        for start, end in spans:
            if start >= last or end <= first or (start, end) in chosen:
                continue
            words += len(text[start:end].split())
            if chosen and (len(chosen) == MOST_SENTENCES or words > MOST_WORDS):
                return [chosen[span] for span in sorted(chosen)]
            chosen[start, end] = Sentence(text[start:end], vector.copy(), similarity)
    return [chosen[span] for span in sorted(chosen)]
