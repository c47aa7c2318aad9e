"""What known tools write, as data: the keys that mark each layout, and what its keys hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Layout:
    """A record that has all of ``marks`` is read by ``fields`` first, and then by the usual names.

    Attributes:
        fields: for a field, its keys with spaces between; the first with a value counts. An
            empty string says that no key holds the field.
        day_first: the order in which the tool writes dates.
        opener: the id that each thread's post has, where a thread numbers its own rows.
        inside: the one key that holds posts and comments, if the record only wraps them.
        listing: the key that lists every id of the thread, fetched or not.
    """

    name: str = ""
    marks: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)
    day_first: bool | None = None
    opener: str | None = None
    inside: str | None = None
    listing: str | None = None


_LEMMY = {
    "thread_id": "post.id",
    "author": "creator.name",
    "subreddit": "community.name",
    "score": "counts.score",
    "title": "post.name",
    "selftext": "post.body",
    "address": "",
}
_CONVOKIT = {
    "id": "id",
    "text": "text",
    "thread_id": "conversation_id root",
    "parent_id": "reply_to",
    "created_utc": "timestamp meta.created_utc meta.timestamp",
    "score": "meta.score meta.upvotes meta.ups meta.votes",
    "subreddit": "meta.subreddit",
}

# PushshiftDumps' filter writes no header: how the first line goes, and the header that it lacks.
_SCORE_AND_DAY, _BY_AND_LINK = r"-?\d+,\d{4}-\d\d-\d\d,", r"u/[^,]*,https://www\.reddit\.com/"
MISSING_HEADERS = {
    _SCORE_AND_DAY + _BY_AND_LINK: "score,created,author,link,body",
    f"{_SCORE_AND_DAY}.*,{_BY_AND_LINK}": "score,created,title,author,link,text",
}

# The first that fits is taken.
LAYOUTS = (
    Layout("ConvoKit", "id text reply_to meta", _CONVOKIT),
    Layout("Reddit's data export", "id permalink date ip gildings", {"address": "permalink"}),
    Layout("PRAW", "comment_id comment_parent_id comment_body"),
    Layout("PRAW", "id name _reddit"),
    Layout("PushshiftDumps", "author score created link", {"address": "link"}),
    Layout(
        "RedditExtractoR",
        "url comment comment_id golds",
        {"id": "comment_id", "path": "comment_id", "text": "comment", "address": "url"},
    ),
    Layout("RedditExtractoR", "url title text up_ratio golds"),
    Layout(
        "RedditExtractoR",
        "structure comm_date comment url",
        {"id": "structure", "path": "structure", "thread_id": "", "address": "url"}
        | {"author": "user", "text": "comment", "created_utc": "comm_date"}
        | {"post_author": "author"},
        day_first=True,
    ),
    Layout("URS", "scrape_settings data", day_first=False, inside="data"),
    Layout(
        "URS",
        "submission_metadata.title",
        {
            "title": "submission_metadata.title",
            "selftext": "submission_metadata.selftext",
            "author": "submission_metadata.author",
            "created_utc": "submission_metadata.created_utc",
            "score": "submission_metadata.score",
            "subreddit": "submission_metadata.subreddit",
            "address": "submission_metadata.permalink",
        },
        day_first=False,
    ),
    Layout("BDFR", "id submission parent_id body replies", {"thread_id": "link_id submission"}),
    Layout(
        "Hacker News",
        "id by time type",
        {"html": "text", "created_utc": "time", "address": "", "deleted": "deleted dead"},
    ),
    Layout(
        "Hacker News",
        "created_at_i author",
        {"id": "objectID id", "html": "text story_text comment_text", "score": "points"}
        | {"title": "title story_title", "selftext": "", "address": ""},
    ),
    Layout(
        "Lemmy",
        "comment.id comment.path post.id",
        _LEMMY | {"path": "comment.path", "deleted": "comment.deleted comment.removed"},
    ),
    Layout("Lemmy", "post.id post.name creator.name", _LEMMY),
    Layout("Lemmy", "id post_id path ap_id", {"path": "path"}),
    Layout("Lemmy", "id name community_id ap_id", {"title": "name", "address": ""}),
    Layout("Lemmy", "post_view community_view", inside="post_view"),
    Layout(
        "Discourse",
        "post_stream.posts",
        {"id": "", "thread_id": "id", "title": "title", "author": ""},
        inside="post_stream.posts",
        listing="post_stream.stream",
    ),
    Layout(
        "Discourse",
        "topic_id post_number",
        {"id": "post_number", "thread_id": "topic_id", "parent_id": "reply_to_post_number"}
        | {"html": "cooked", "text": "raw", "title": "topic_title title", "address": ""},
        opener="1",
    ),
)
