"""The tables and their columns, declared once for the files' schemas and for the codebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from debategraph.stances import NO_STANCE

TEXT = pa.string()
COUNT = pa.int64()
NUMBER = pa.float64()
FLAG = pa.bool_()
TIME = pa.timestamp("ms", "UTC")
_TYPE_NAMES = {TEXT: "text", COUNT: "integer", NUMBER: "number", FLAG: "true/false", TIME: "time"}
Columns = Mapping[str, tuple[pa.DataType, str]]


@dataclass(frozen=True)
class TableSpec:
    """``row`` says what one row is, and ``key`` which columns tell it from the others."""

    row: str
    key: tuple[str, ...]
    columns: Columns

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((name, kind) for name, (kind, _) in self.columns.items())


def _stance_counts(whose: str) -> Columns:
    return {
        "disagree": (COUNT, f"{whose} that disagree with their parent"),
        "neutral": (COUNT, f"{whose} that do neither"),
        "agree": (COUNT, f"{whose} that agree"),
    }


def _end(end: str) -> Columns:
    return {
        f"{end}_id": (TEXT, f"The {end}; joins `adus.id`"),
        f"{end}_comment_id": (TEXT, "Its comment; joins `comments.id`"),
        f"{end}_author": (TEXT, "Its author"),
        f"{end}_kind": (TEXT, "claim or premise"),
        f"{end}_text": (TEXT, "Its words"),
    }


_THREAD: Columns = {"thread_id": (TEXT, "Joins `threads.thread_id`")}
_AUTHOR: Columns = {"author": (TEXT, "Joins `authors.author`; empty if deleted or unknown")}
_RECEIVED: Columns = {
    "attacks_received": (COUNT, "Attack relations that reach it from other comments"),
    "supports_received": (COUNT, "Support relations that reach it from other comments"),
}
_ACTIVITY: Columns = {
    "comments": (COUNT, "Posts and comments that they wrote"),
    **_stance_counts("Their replies to others"),
    "disagree_received": (COUNT, "Others' replies that disagree with them"),
    "agree_received": (COUNT, "Others' replies that agree with them"),
}
ACTIVITY = tuple(_ACTIVITY)

CODEBOOK = {
    "threads": TableSpec(
        "a thread",
        ("thread_id",),
        {
            "thread_id": (TEXT, "As in the dump"),
            "subreddit": (TEXT, "Or forum"),
            "title": (TEXT, "The post's title, or else its first line"),
            **_AUTHOR,
            "time": (TIME, "Of its earliest post or comment, in UTC"),
            "comments": (COUNT, "Comments, without the post"),
            "participants": (COUNT, "Distinct known authors"),
            "depth": (COUNT, "The length of its longest chain of replies"),
            **_stance_counts("Replies"),
            "disagree_share": (NUMBER, "disagree / (disagree + neutral + agree)"),
            "camp_for": (COUNT, "Participants whose `camp` is for the post"),
            "camp_against": (COUNT, "Participants whose `camp` is against it"),
            "split": (
                NUMBER,
                "How clearly it splits in two: 1 for equal camps that every reply fits, 0 for one "
                "camp or for camps that fit no more replies than they defy",
            ),
            "contested_claim_id": (TEXT, "The claim that most replies attack; joins `adus.id`"),
            "contested_claim": (TEXT, "Its words"),
            "contested_claim_attackers": (COUNT, "The replies that attack it"),
        },
    ),
    "comments": TableSpec(
        "a post or a comment",
        ("thread_id", "id"),
        {
            **_THREAD,
            "id": (TEXT, "As in the dump; a post keeps its t3_ only where a comment has its id"),
            "parent_id": (
                TEXT,
                "Joins `id`; empty for a post, and where the dump lacks the parent",
            ),
            **_AUTHOR,
            "parent_author": (TEXT, "The parent's author"),
            "subreddit": (TEXT, "Or forum"),
            "time": (TIME, "In UTC"),
            "created_utc": (NUMBER, "The same in Unix seconds"),
            "score": (NUMBER, "Votes, as in the dump"),
            "depth": (COUNT, "0 for a post, 1 for a reply to it"),
            "placeholder": (FLAG, "Stands in for a post that the dump lacks"),
            "orphan": (FLAG, "The dump lacks its parent, or names no parents"),
            "deleted": (FLAG, "Its text was deleted or removed"),
            "text": (TEXT, "A post's opens with its title"),
            "stance": (TEXT, "disagree, neutral or agree with the parent; empty if there is none"),
            "no_stance": (
                TEXT,
                "Why a reply can have none: "
                + "; ".join(f"{name} ({words})" for name, words in NO_STANCE.items()),
            ),
            "stance_from_relations": (
                FLAG,
                "The miner gave no stance, so it is that of its relations",
            ),
            "p_disagree": (NUMBER, "The model's probability of that stance, if it gave one"),
            "p_neutral": (NUMBER, "The same"),
            "p_agree": (NUMBER, "The same"),
            "claims": (COUNT, "Claims in it"),
            "premises": (COUNT, "Premises in it"),
            **_RECEIVED,
            "extra": (TEXT, "The columns that `--keep` carried along, as JSON"),
        },
    ),
    "adus": TableSpec(
        "a claim or a premise",
        ("thread_id", "id"),
        {
            **_THREAD,
            "id": (TEXT, "Its comment's id, a colon, and its number there from 0"),
            "comment_id": (TEXT, "Joins `comments.id`"),
            **_AUTHOR,
            "kind": (TEXT, "claim or premise"),
            "start": (COUNT, "The offset of its first character in the comment's text, from 0"),
            "end": (COUNT, "The offset after its last"),
            "is_quotation": (FLAG, "It repeats an earlier comment of another branch"),
            "text": (TEXT, "Its words"),
            **_RECEIVED,
        },
    ),
    "relations": TableSpec(
        "a source that argues against or for a target, surely enough to count (see Methods)",
        ("thread_id", "source_id", "target_id", "type"),
        {
            **_THREAD,
            "type": (TEXT, "Attack or Support"),
            "confidence": (NUMBER, "The miner's, from 0 to 1; the rule miner's are only ranks"),
            "is_inner": (FLAG, "Both ends are in one comment"),
            **_end("source"),
            **_end("target"),
        },
    ),
    "participants": TableSpec(
        "a known author in one thread",
        ("thread_id", "author"),
        {
            **_THREAD,
            "author": (TEXT, "Joins `authors.author`"),
            "side": (
                NUMBER,
                "From -1 to 1: within one `network`, the same sign is the same camp. 0 is no "
                "evidence. To tell who is with the post, read `camp`",
            ),
            "network": (
                COUNT,
                "Numbers the groups of people whom replies tie together in the thread",
            ),
            "camp": (TEXT, "for or against the post; empty where the replies say too little"),
            "is_poster": (FLAG, "Wrote the opening post"),
            **_ACTIVITY,
        },
    ),
    "authors": TableSpec(
        "a known author, across threads",
        ("author",),
        {
            "author": (TEXT, "Names that differ in letter case are one, spelt as first met"),
            "threads": (COUNT, "Threads that they wrote in"),
            "posts": (COUNT, "Threads that they opened"),
            "threads_for": (COUNT, "Others' threads in which their `camp` is for the post"),
            "threads_against": (COUNT, "Others' threads in which it is against"),
            **_ACTIVITY,
        },
    ),
    "author_pairs": TableSpec(
        "an author who replied to another, across threads",
        ("source", "target"),
        {
            "source": (TEXT, "Who replied; joins `authors.author`"),
            "target": (TEXT, "To whom; joins `authors.author`"),
            "threads": (COUNT, "Threads in which they did"),
            "replies": (COUNT, "Those replies that have a stance"),
            **_stance_counts("Those"),
            "agreement": (
                NUMBER,
                "The tie's sign and strength, from -1 to 1: the mean of p_agree - p_disagree, "
                "where a stance with no probabilities is certain",
            ),
        },
    ),
}

_PREFACE = """\
# Codebook

Ids of comments and ADUs are distinct within a thread, so join on them together with `thread_id`.
Import ids as text: a spreadsheet or R may take `1e5` for a number. An empty cell is a missing value.
In CSV, so that no spreadsheet runs a text as a formula and yet offsets hold, a text that opens with
`=`, `+`, `-` or `@` has a look-alike sign there (═ ✚ – ⓐ); a title gets an apostrophe. Parquet holds
both exactly. `author_pairs.graphml` is that table as a network, with `replies` as the `weight`.
"""
_INFO = """\
The info scores follow, named `SCORER.CLASS.STATISTIC`: the `max`, `mean` or `variance` of a class's
probability over the comment's sentences, or the `count` of sentences in which it leads. Those named
`stance.*` are the stance scorer's probabilities, even where a table gave the column `stance`, and
`column.*` come from the dump.
"""


def codebook(info: Sequence[str], methods: str) -> str:
    """As Markdown. ``info`` names the further columns of ``comments``."""
    sections = dict(zip(CODEBOOK, table_sections(CODEBOOK), strict=True))
    if info:
        sections["comments"] += "\n".join(["", _INFO, ", ".join(f"`{c}`" for c in info), ""])
    return "\n".join([_PREFACE, *sections.values(), methods])


def table_sections(tables: Mapping[str, TableSpec]) -> list[str]:
    """For each table, a section of Markdown that explains its columns."""
    sections = []
    for name, table in tables.items():
        key = ", ".join(f"`{column}`" for column in table.key)
        lines = [f"## {name}\n", f"A row is {table.row}. Key: {key}.\n"]
        lines += ["| Column | Type | Meaning |", "|---|---|---|"]
        lines += [
            f"| `{c}` | {_TYPE_NAMES[t]} | {about} |" for c, (t, about) in table.columns.items()
        ]
        sections.append("\n".join([*lines, ""]))
    return sections
