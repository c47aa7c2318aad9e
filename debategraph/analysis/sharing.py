"""Copies of threads that can be shared: with other names and ids, and with or without their text."""

import re
import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from debategraph.analysis.reliable import attacks_by_agreeing, quotations, rests_on_quotation
from debategraph.analysis.replies import is_claim_with_content
from debategraph.errors import check_known
from debategraph.ingestion.anonymising import Anonymiser, keyed_hash
from debategraph.ingestion.mentions import is_ordinary
from debategraph.ingestion.replacing import Replacement, offset_mover, replaced
from debategraph.stances import is_bot
from debategraph.threads import Comment, Thread

DAY = 86_400
LEAST_ID, LEAST_NUMERIC_ID = 5, 7  # characters; a shorter one in a text is taken for something else
_WORD = re.compile(r"(?P<prefixed>t[1-5]\\?_[a-z0-9]+)|[^\W_]+", re.IGNORECASE)


class Disguise(Anonymiser):
    """Hides who wrote some threads, and where. It also replaces ids, and its key is stored nowhere.

    Args:
        threads: all of them, since a text may name an author or a comment of any.
        text: whether to share the text.
        keep: the kept columns to share.
        scores: the names of the graphs' info scores. A column that is one of those is shared too.

    Attributes:
        left_out: the other kept columns.
    """

    def __init__(
        self, threads: Iterable[Thread], text: bool, keep: Collection[str], scores: Collection[str]
    ) -> None:
        self.text = text
        self._ids = set[str]()
        authors, columns = set[str | None](), set[str]()
        for thread in threads:
            self._ids.add(thread.id)
            for comment in thread.comments:
                self._ids.update((comment.id, comment.named_parent or ""))
                authors.add(comment.author)
                columns.update(comment.extra)
        check_known("kept column", keep, sorted(columns))
        self._keep = {name for name in columns if name in keep or f"column.{name}" in scores}
        self.left_out = sorted(columns - self._keep)
        super().__init__(secrets.token_hex(), authors)

    def __call__(self, thread: Thread) -> Thread:
        """A copy with the same tree, ADUs and stances."""
        present = {comment.author.lower() for comment in thread.comments if comment.author}
        ids = [self.thread_id(thread.id)]
        for index in range(1, len(thread.comments)):
            ids.append("c" + keyed_hash(self._salt, f"{ids[0]} {index}"))
        parents = thread.parents()
        comments = []
        for index, comment in enumerate(thread.comments):
            kept = {key: value for key, value in comment.extra.items() if key in self._keep}
            copy = replace(
                comment,
                id=ids[index],
                parent_id=ids[parents[index]] if index else None,
                named_parent=None,
                author=comment.author and self.pseudonym(comment.author),
                extra=self.value(kept, present),
            )
            if self.text:
                copy = _edited(copy, self.replacements(copy.text, present))
            else:
                places = [(index, number) for number in range(len(comment.adus))]
                copy = _without_text(copy, [is_claim_with_content(thread, p) for p in places])
            comments.append(copy)
        relations = thread.relations
        if not self.text:  # these count for nothing, which only the text could tell
            quoted = quotations(thread)
            relations = [
                r
                for r in relations
                if not (rests_on_quotation(r, quoted) or attacks_by_agreeing(thread, r))
            ]
        return Thread(ids[0], comments, relations, self.subreddit(thread.subreddit))

    def thread_id(self, name: str) -> str:
        return "t" + keyed_hash(self._salt, f"thread {name.encode().hex()}")  # in which case counts

    def _marks(self, text: str) -> list[Replacement]:
        ids = [
            Replacement(*word.span(), "[id]")
            for word in _WORD.finditer(text)
            if word["prefixed"] or (word[0] in self._ids and _stands_out(word[0]))
        ]
        return ids + super()._marks(text)


def _stands_out(name: str) -> bool:
    if name.isdecimal():
        return len(name) >= LEAST_NUMERIC_ID
    return len(name) >= LEAST_ID and not is_ordinary(name)


def _edited(comment: Comment, replacements: Sequence[Replacement]) -> Comment:
    moved = offset_mover(replacements)
    adus = [replace(a, start=moved(a.start, False), end=moved(a.end, True)) for a in comment.adus]
    text, title_length = replaced(comment.text, replacements), moved(comment.title_length, True)
    return replace(comment, text=text, title_length=title_length, adus=adus)


def _without_text(comment: Comment, have_content: Sequence[bool]) -> Comment:
    """A copy with marks in the place of its text, and with its time cut to the day.

    The marks tell an analysis what the text did: whether it is empty, whether a bot wrote it, and
    which ADUs ``have_content``. They hold its id, so that none is taken for a quotation.
    """
    day = comment.created_utc and comment.created_utc // DAY * DAY
    if comment.blank:
        return replace(comment, text="", title_length=0, adus=[], created_utc=day)
    text, title_length, adus = "", 0, []
    for adu, has_content in zip(comment.adus, have_content, strict=True):
        mark = f"Claim withheld ({comment.id})." if has_content else "…"
        adus.append(replace(adu, start=len(text), end=len(text) + len(mark)))
        if adu.end <= comment.title_length:
            title_length = adus[-1].end
        text += f"{mark} "
    text += f"[{comment.id}]"
    if is_bot(comment):
        text += "\nI am a bot."
    if not comment.annotated:  # which its length tells
        text = text.ljust(len(comment.text))
    return replace(comment, text=text, title_length=title_length, adus=adus, created_utc=day)
