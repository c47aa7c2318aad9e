"""Copies of threads that can be shared: with other names and ids, and with or without their text."""

import re
import secrets
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from dataclasses import replace
from typing import Any

from debategraph.analysis.reliable import quotations, rests_on_quotation
from debategraph.analysis.replies import is_claim_with_content
from debategraph.errors import check_known
from debategraph.ingestion.anonymising import Anonymiser, keyed_hash
from debategraph.ingestion.mentions import is_ordinary
from debategraph.ingestion.replacing import Replacement, offset_mover, replaced
from debategraph.seen import ThreadFingerprints, TrainingRecord
from debategraph.stances import is_bot
from debategraph.threads import Comment, Thread

DAY = 86_400
LINK = "https://link.invalid"  # still a link to the miner, and one that leads nowhere
LEAST_ID, LEAST_NUMERIC_ID = 5, 7  # characters; a shorter one in a text is taken for something else
_REST = r"(?:[^\s()<>\[\]]|\([^\s()]*\))*(?<![.,;:!?*\"'])"
# Any address may hold a name or an id, and none can be told from the harmless ones.
_ADDRESS_OR_WORD = re.compile(
    r"(?P<address>(?<=\]\()[^\s()]++(?:\([^\s()]*\)[^\s()]*+)?"  # of a link in Markdown
    rf"|(?:https?://|www\.){_REST}"
    r"|(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+"
    rf"|(?<![\w.-])(?:[\w-]++\.)+[a-z]{{2,}}/{_REST}"
    rf"|(?:/?\br/\w+/(?=\w)|/comments/){_REST})"
    r"|(?P<prefixed>t[1-5]\\?_[a-z0-9]+)|[^\W_]+",
    re.IGNORECASE,
)


class Disguise:
    """Hides who wrote some threads, and where. Its key is random, and is stored nowhere.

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
        self._key = secrets.token_hex()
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
        self._names = _BotKeepingAnonymiser(self._key, authors)

    def __call__(self, thread: Thread) -> Thread:
        """A copy with the same tree, ADUs and stances."""
        present = {comment.author.lower() for comment in thread.comments if comment.author}
        ids = [self.thread_id(thread.id)]
        for index in range(1, len(thread.comments)):
            ids.append("c" + keyed_hash(self._key, f"{ids[0]} {index}"))
        parents = thread.parents()
        comments = []
        for index, comment in enumerate(thread.comments):
            kept = {key: value for key, value in comment.extra.items() if key in self._keep}
            copy = replace(
                comment,
                id=ids[index],
                parent_id=ids[parents[index]] if index else None,
                named_parent=None,
                author=comment.author and self._names.pseudonym(comment.author),
                extra=self.value(kept, present),
            )
            if self.text:
                copy = _edited(copy, self._addresses(copy.text))
                copy = _edited(copy, self._names.replacements(copy.text, present))
            else:
                places = [(index, number) for number in range(len(comment.adus))]
                copy = _without_text(copy, [is_claim_with_content(thread, p) for p in places])
            comments.append(copy)
        relations = thread.relations
        if not self.text:  # these count for nothing, which only the text could tell
            quoted = quotations(thread)
            relations = [r for r in relations if not rests_on_quotation(r, quoted)]
        subreddit = thread.subreddit
        if subreddit and subreddit.startswith("u_"):  # somebody's own profile
            subreddit = "u_" + self._names.pseudonym(subreddit[2:])
        return Thread(ids[0], comments, relations, subreddit)

    def thread_id(self, name: str) -> str:
        return "t" + keyed_hash(self._key, f"thread {name.encode().hex()}")  # in which case counts

    def value(self, value: Any, present: Container[str] = ()) -> Any:
        """A value of JSON, without the names, ids and addresses in its strings."""
        hidden = _in_strings(value, lambda text: replaced(text, self._addresses(text)))
        return self._names.value(hidden, present)

    def _addresses(self, text: str) -> list[Replacement]:
        replacements = []
        for match in _ADDRESS_OR_WORD.finditer(text):
            if match["address"]:
                replacements.append(Replacement(*match.span(), LINK))
            elif match["prefixed"] or (match[0] in self._ids and _stands_out(match[0])):
                replacements.append(Replacement(*match.span(), "[id]"))
        return replacements


class _BotKeepingAnonymiser(Anonymiser):
    """A bot is known by its name, and its replies must go on having no stance."""

    def pseudonym(self, name: str) -> str:
        mark = "_bot" if is_bot(Comment("", author=name)) else ""
        return f"user_{super().pseudonym(name)}{mark}"


def shared_record(record: TrainingRecord, thread: Thread, copy: Thread) -> TrainingRecord:
    """What ``record`` says of one thread, in fingerprints of its ``copy``, which betray no text."""
    old, new = ThreadFingerprints(thread).comments, ThreadFingerprints(copy).comments

    def of_copy(known: Container[bytes]) -> frozenset[bytes]:
        return frozenset(after for before, after in zip(old, new, strict=True) if before in known)

    return TrainingRecord(
        of_copy(record.labelled),
        of_copy(record.beside_labelled),
        of_copy(record.encoded),
        record.unknown,
    )


def _stands_out(name: str) -> bool:
    if name.isdecimal():
        return len(name) >= LEAST_NUMERIC_ID
    return len(name) >= LEAST_ID and not is_ordinary(name)


def _in_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_in_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {change(key): _in_strings(item, change) for key, item in value.items()}
    return change(value) if isinstance(value, str) else value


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
