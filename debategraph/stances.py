"""Which replies have no stance towards their parent, and why."""

import re
from collections.abc import Mapping
from dataclasses import replace

from debategraph.threads import Comment, Thread

# The reasons, in the order in which they are tested, each with its words for a report.
NO_STANCE = {
    "no_text": "without text",
    "parent_unknown": "whose parent is missing or not known",
    "parent_has_no_text": "to a deleted or absent text",
    "other_language": "in a language that the miner cannot read",
    "bot": "by or to a bot",
    "self_reply": "to oneself",
    "not_in_table": "that the table of stances lacks",
}
# "Bot" must stand out in a name: Talbot and abbot are people.
_BOT_NAME = re.compile(
    r"(?:[a-z\d]Bot|[a-z\d]BOT|(?i:[_ -]bot))[\d_-]*$"
    r"|(?i:-ModTeam$|^(?:automoderator|deltabot|remindmebot|sneakpeekbot|wikitextbot|autowikibot"
    r"|autotldr|totesmessenger)$)"
)
# What bots say of themselves, which still tells them once their names are hashed.
_BOT_TEXT = re.compile(
    r"(?:^|[.!*^(\[] ?)I(?:[ ^(]+am|['’]m)[ ^(]+a[ ^(]+bot(?:\)|,|\.|\*|$)"
    r"|\AConfirmed: \d+ deltas? awarded|\AThis delta has been rejected",
    re.MULTILINE,
)


def is_bot(comment: Comment) -> bool:
    """Whether its author's name, or its own words, say that a program wrote it."""
    name = comment.author or ""
    if _BOT_NAME.search(name) or _BOT_NAME.search(name.lstrip("@").partition("@")[0]):
        return True
    could_match = "bot" in comment.text or "delta" in comment.text  # far quicker than the pattern
    return could_match and bool(_BOT_TEXT.search(comment.text))


def is_self_reply(reply: Comment, parent: Comment) -> bool:
    return (
        bool(reply.author) and (reply.author or "").casefold() == (parent.author or "").casefold()
    )


def reasons_for_no_stance(thread: Thread) -> dict[int, str]:
    """A key of ``NO_STANCE`` for each reply that can have no stance, by its position."""
    comments = thread.comments
    reasons = {}
    bots = [is_bot(comment) for comment in comments]
    for index, parent_index in enumerate(thread.parents()[1:], start=1):
        reply, parent = comments[index], comments[parent_index]
        if reply.blank:
            reasons[index] = "no_text"
        elif reply.orphan:
            reasons[index] = "parent_unknown"
        elif parent.blank:
            reasons[index] = "parent_has_no_text"
        elif (reply.unreadable or parent.unreadable) and not reply.stance_from_table:
            reasons[index] = "other_language"
        elif bots[index] or bots[parent_index]:
            reasons[index] = "bot"
        elif is_self_reply(reply, parent):
            reasons[index] = "self_reply"
        elif reply.stance_from_table and not reply.stance:
            reasons[index] = "not_in_table"
    return reasons


def awaiting_stances(thread: Thread, keep: bool = False) -> Thread:
    """A copy whose stances are for a table to give. ``keep`` spares those of an earlier table."""
    post, *replies = map(replace, thread.comments)
    for reply in replies:
        if not (keep and reply.stance_from_table):
            reply.stance = reply.stance_probabilities = None
        reply.stance_from_table = True
    return replace(thread, comments=[post, *replies])


def no_stance_in_words(counts: Mapping[str, int]) -> str:
    """Such as "3 without text, 1 by or to a bot", from counts by reason; empty if there are none."""
    return ", ".join(
        f"{counts[key]:,} {words}" for key, words in NO_STANCE.items() if counts.get(key)
    )
