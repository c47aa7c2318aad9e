"""What known tools write, as data: the keys that mark each layout, and what its keys hold.

To teach the readers a new tool, add an entry to ``LAYOUTS`` and a test.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Layout:
    """A record that has all of ``marks`` is read by ``fields`` first, and then by the usual names.

    Several keys are written as one string, with spaces between them.

    Attributes:
        fields: The keys of each field, of which the first with a value counts. An empty string
            says that no key holds the field.
        defaults: The value of a field for which the tool leaves its key out.
        ignored: Keys that have a usual name, but hold something else.
        skip: A record is no message if one of these keys has a value that fits its pattern.
        hidden: Keys that are true where a notice stands in the place of the text.
        characters: What the tool garbles in texts, as a table for ``str.translate``.
        day_first: The order in which the tool writes dates.
        local_time: Whether it writes the time of the computer that it ran on, with no zone.
        only_comments: Whether the file holds the comments on something that is not in it.
        no_parent: What the tool writes as the parent of a reply to the post.
        opener: The id of every post, where each thread numbers its own messages.
        inside: The keys that hold the posts and comments, if the record only wraps them.
        beside: Keys at which a message holds other messages that are not its replies.
        listing: The key that lists every id of the thread, fetched or not.
    """

    name: str = ""
    marks: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    ignored: str = ""
    skip: Mapping[str, str] = field(default_factory=dict)
    hidden: str = ""
    characters: Mapping[int, str] = field(default_factory=dict)
    day_first: bool | None = None
    local_time: bool = False
    only_comments: bool = False
    no_parent: str | None = None
    opener: str | None = None
    inside: str = ""
    beside: str = ""
    listing: str = ""


# Lists whose entries are told apart by a key. Its value becomes a step of their path, as in
# referenced_tweets.replied_to.id.
KEYED_LISTS = {"referenced_tweets": "type", "actions_summary": "id"}

# PushshiftDumps' filter writes no header. These are how its first row goes, and the header it lacks.
_SCORE_AND_DAY = r"-?\d+,\d{4}-\d\d-\d\d,"
_AUTHOR_AND_LINK = r"u/[^,]*,https://www\.reddit\.com/"
MISSING_HEADERS = {
    _SCORE_AND_DAY + _AUTHOR_AND_LINK: "score,created,author,link,body",
    f"{_SCORE_AND_DAY}.*,{_AUTHOR_AND_LINK}": "score,created,title,author,link,text",
}


def _under(prefix: str, fields: Mapping[str, str]) -> dict[str, str]:
    return {name: f"{prefix}.{key}" for name, key in fields.items()}


# RedditExtractoR keeps only the low byte of dashes and curly quotes.
_LOW_BYTES = {ord(character) & 0xFF: character for character in "–—‘’“”"}
_URS_POST = {name: name for name in ("title", "selftext", "author", "created_utc", "score")}
_URS_POST |= {"subreddit": "subreddit", "address": "permalink"}
_LEMMY = {"thread_id": "post.id", "author": "creator.name", "subreddit": "community.name"}
_LEMMY |= {"score": "counts.score", "title": "post.name", "selftext": "post.body", "address": ""}
_BLUESKY = {"id": "uri", "thread_id": "record.reply.root.uri", "author": "author.handle"}
_BLUESKY |= {"parent_id": "record.reply.parent.uri", "text": "record.text", "score": "likeCount"}
_BLUESKY |= {"created_utc": "record.createdAt"}
_YOUTUBE = {"thread_id": "videoId", "parent_id": "parentId", "author": "authorDisplayName"}
_YOUTUBE |= {"created_utc": "publishedAt", "score": "likeCount"}
_TWITTER_2 = {
    "parent_id": "referenced_tweets.replied_to.id",
    "text": "note_tweet.text text",
    "score": "public_metrics.like_count",
}
_DISCOURSE = Layout(
    "Discourse",
    "topic_id post_number",
    {"id": "post_number", "thread_id": "topic_id", "parent_id": "reply_to_post_number"}
    | {"html": "cooked", "text": "raw", "title": "topic_title title", "address": ""}
    | {"score": "actions_summary.2.count like_count"},  # action 2 is a like
    ignored="score",
    skip={"post_type": "3", "action_code": ".+"},  # notices like "closed this topic"
    hidden="hidden cooked_hidden user_deleted",
    opener="1",
)

# The first that fits is taken.
LAYOUTS = (
    Layout(
        "ConvoKit",
        "id text reply_to meta",
        {"id": "id", "text": "text", "thread_id": "conversation_id root", "parent_id": "reply_to"}
        | {"created_utc": "timestamp meta.created_utc meta.timestamp"}
        | {"score": "meta.score meta.upvotes meta.ups meta.votes", "subreddit": "meta.subreddit"},
    ),
    # Reddit, and the tools that save it. Its accounts, mail, subreddits and awards are no messages.
    Layout("Reddit API", "kind data", skip={"kind": "t[2456]"}),
    Layout("Reddit API", "display_name subscribers title", skip={"display_name": ".*"}),
    Layout("Reddit's data export", "id permalink date ip gildings", {"address": "permalink"}),
    Layout("PRAW", "comment_id comment_parent_id comment_body"),
    Layout("PRAW", "id name _reddit"),
    Layout("PushshiftDumps", "author score created link", {"address": "link"}, local_time=True),
    Layout(
        "RedditExtractoR",
        "url comment comment_id golds",
        {"id": "comment_id", "path": "comment_id", "text": "comment", "address": "url"},
        characters=_LOW_BYTES,
    ),
    Layout("RedditExtractoR", "url title text up_ratio golds", characters=_LOW_BYTES),
    Layout("RedditExtractoR", "url date_utc timestamp subreddit", characters=_LOW_BYTES),
    Layout(
        "RedditExtractoR",
        "structure comm_date comment url",
        {"id": "structure", "path": "structure", "thread_id": "", "address": "url"}
        | {"author": "user", "text": "comment", "created_utc": "comm_date"}
        | {"post_author": "author"},
        characters=_LOW_BYTES,
        day_first=True,
    ),
    Layout("URS", "scrape_settings data", day_first=False, local_time=True, inside="data"),
    Layout(
        "URS",
        "submission_metadata.title",
        _under("submission_metadata", _URS_POST),
        day_first=False,
        local_time=True,
    ),
    Layout("BDFR", "id submission parent_id body replies", {"thread_id": "link_id submission"}),
    Layout("Communalytic", "id date text comment_on type", day_first=False),
    # Forums.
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
    replace(_DISCOURSE, marks="topic_id post_number actions_summary", defaults={"score": 0}),
    _DISCOURSE,
    Layout("NodeBB", "tid mainPid posts", {"thread_id": "tid", "title": "titleRaw title"}),
    Layout(
        "NodeBB",
        "pid tid content",
        {"id": "pid", "thread_id": "tid", "parent_id": "toPid", "html": "content", "title": ""},
        defaults={"parent_id": None},
        ignored="replies",  # only a count and its wording
        hidden="deleted",
    ),
    # Social media.
    Layout(
        "Twitter",
        "in_reply_to_status_id",
        {"id": "id_str id tweet_id", "parent_id": "in_reply_to_status_id_str in_reply_to_status_id"}
        | {"text": "extended_tweet.full_text full_text text", "score": "favorite_count"},
    ),
    Layout("Twitter", "data includes", inside="data includes.tweets"),
    Layout("Twitter", "id text referenced_tweets", _TWITTER_2),
    Layout("Twitter", "id text conversation_id author_id", _TWITTER_2),
    Layout("Twitter", "id text edit_history_tweet_ids", _TWITTER_2),
    Layout(
        "Mastodon",
        "id content account.acct",
        {"author": "account.acct", "html": "content", "score": "favourites_count"}
        | {"server": "account.url account.uri"},  # acct leaves out the server that was asked
    ),
    Layout(
        "Misskey",
        "id replyId user.username user.host",
        {"id": "id", "parent_id": "replyId", "server": "user.host"},
    ),
    Layout("Bluesky", "post.uri post.record.text", _under("post", _BLUESKY), beside="parent"),
    Layout("Bluesky", "uri record.text", _BLUESKY),
    Layout("Bluesky", "uri notFound", skip={"uri": ".*"}),
    Layout("Bluesky", "uri blocked", skip={"uri": ".*"}),
    Layout("YouTube API", "snippet.topLevelComment.id", inside="snippet.topLevelComment replies"),
    Layout(
        "YouTube API",
        "id snippet.textDisplay",
        _under("snippet", _YOUTUBE) | {"text": "snippet.textOriginal snippet.textDisplay"},
        defaults={"parent_id": None},
        only_comments=True,
    ),
    Layout(
        "YouTube Data Tools", "id isReply isReplyTo", {"score": "likeCount"}, only_comments=True
    ),
    Layout(
        "youtube-comment-downloader",
        "cid text author channel",
        {"id": "cid", "path": "cid", "created_utc": "time_parsed"},
        ignored="time",
        only_comments=True,
    ),
    Layout(
        "yt-dlp",
        "id parent text author_is_uploader",
        {"score": "like_count"},
        only_comments=True,
        no_parent="root",
    ),
)
