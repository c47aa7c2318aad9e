"""One discussion as each known tool saves it, and as people's own scripts do."""

import csv
import io
import json
import re

import pandas as pd
import pytest

import debategraph as dg
from tests.helpers import comment, ndjson

URL = "https://www.reddit.com/r/parks/comments/1b2c3d/plant_limes/"
TITLE, BODY, ONE, TWO = "Plant limes?", "They give shade.", "They drip.", "Only in June."
T = 1712397600  # 6 April 2024, 10:00
# Each comment's author, text and depth.
WHOLE = [("ida", f"{TITLE}\n\n{BODY}", 0), ("jo", ONE, 1), ("kim", TWO, 2)]
NO_POST = [(None, "", 0), *WHOLE[1:]]
TITLE_ONLY = [(None, TITLE, 0), *WHOLE[1:]]


def table(header, *rows):
    text = io.StringIO()
    csv.writer(text).writerows([header.split(","), *rows])
    return text.getvalue()


def iso(minutes):
    return f"2024-04-06T10:0{minutes}:00.000000Z"


def lemmy_comment(id, path, name, content, minutes):
    own = {"id": id, "creator_id": id, "post_id": 7, "content": content, "path": path}
    return LEMMY_POST | {
        "comment": own | {"removed": False, "deleted": False, "published": iso(minutes)},
        "creator": {"id": id, "name": name, "display_name": "X", "published": iso(9)},
    }


def discourse_post(number, name, text, reply_to=None):
    return {
        "id": 800 + number,
        "name": "Full Name",
        "username": name,
        "created_at": iso(number - 1),
        "cooked": f"<p>{text}</p>",
        "post_number": number,
        "reply_to_post_number": reply_to,
        "reply_to_user": {"username": "jo"},
        "topic_id": 2,
        "actions_summary": [{"id": 2, "count": 1}],
    }


def algolia(id, parent, author, minutes, **fields):
    known = {"author": author, "created_at": iso(minutes), "created_at_i": T + 60 * minutes}
    return known | {"parent_id": parent, "story_id": 50, "id": id, "points": None} | fields


def hit(*arguments, **fields):
    item = algolia(*arguments, **fields)
    return {"objectID": str(item.pop("id")), "_tags": ["a"], "children": [52]} | item


def urs(id, parent, author, body, minutes, replies):
    own = {"author": f"u/{author}", "body": body, "created_utc": f"04-06-2024 10:0{minutes}:00"}
    return own | {"id": id, "link_id": "t3_1b2c3d", "parent_id": parent, "replies": replies}


LEMMY_POST = {
    "post": {"id": 7, "name": TITLE, "body": BODY, "url": URL, "published": iso(0)},
    "creator": {"id": 1, "name": "ida", "published": iso(9)},
    "community": {"id": 3, "name": "parks", "title": "Parks"},
    "counts": {"score": 4, "comments": 2, "published": iso(9)},
}
DISCOURSE = [
    discourse_post(1, "ida", BODY),
    discourse_post(2, "jo", ONE),
    discourse_post(3, "kim", TWO, 2),
]


def said(make):
    """The post and its two comments, each made from its number, its parent's, its author and text."""
    return [make(1, None, "ida", BODY), make(2, 1, "jo", ONE), make(3, 2, "kim", TWO)]


def tweet(number, parent, name, text):
    return {"id": number, "id_str": str(number), "in_reply_to_status_id": parent} | {
        "created_at": f"Sat Apr 06 10:0{number - 1}:00 +0000 2024",
        "text": text[:4],
        "extended_tweet": {"full_text": text},
        "entities": {"hashtags": [{"text": "limes", "indices": [0, 1]}]},
        "user": {"id": number, "name": "Sam", "screen_name": name},
    }


def tweet_2(number, parent, name, text):
    references = [{"type": "quoted", "id": "99"}, {"type": "replied_to", "id": str(parent)}]
    return {"id": str(number), "conversation_id": "1", "author_id": name, "text": text} | {
        "created_at": iso(number - 1),
        "referenced_tweets": references if parent else references[:1],
    }


def toot(number, parent, name, text):
    return {"id": str(number), "in_reply_to_id": parent, "created_at": iso(number - 1)} | {
        "content": f"<p>{text}</p>",
        "account": {"username": "sam", "acct": name, "display_name": "Sam"},
    }


def skeet(number, parent, name, text):
    record = {"text": text, "createdAt": iso(number - 1)}
    if parent:
        record["reply"] = {"root": {"uri": "at://a/1"}, "parent": {"uri": f"at://a/{parent}"}}
    author = {"handle": name, "displayName": "Sam"}
    return {"post": {"uri": f"at://a/{number}", "author": author, "record": record}}


def nodebb(number, parent, name, text):
    post = {"pid": number, "tid": 2, "content": f"<p>{text}</p>", "user": {"username": name}}
    post |= {"timestamp": (T + 60 * number - 60) * 1000, "replies": {"count": 1, "text": "1 reply"}}
    return post | ({"toPid": parent} if number == 3 else {})


def plain(number, parent, name, text):
    return {"id": number, "reply_to": parent, "user": name, "text": text, "date": iso(number - 1)}


def youtube(id, name, text, minutes, **snippet):
    snippet |= {"authorDisplayName": name, "textDisplay": "<b>x</b>", "textOriginal": text}
    return {"id": id, "snippet": snippet | {"publishedAt": iso(minutes), "videoId": "v"}}


def lines(records):
    return ndjson(records).decode()


SKEETS = said(skeet)
UNTITLED = [("ida", BODY, 0), *WHOLE[1:]]
LAYOUTS = {
    "Twitter 1.1": ([lines(said(tweet))], UNTITLED),
    "Twitter 2": ([lines(said(tweet_2))], UNTITLED),
    "Twitter 2, a page": (
        [
            {
                "data": said(tweet_2)[1:],
                "includes": {"users": [{"id": "1", "name": "Sam"}], "tweets": said(tweet_2)[:1]},
            }
        ],
        UNTITLED,
    ),
    "Twitter 2, twarc's table": (
        [
            table(
                "id,conversation_id,referenced_tweets.replied_to.id,author_id,author.name,"
                "author.username,text,created_at",
                *said(
                    lambda n, parent, name, text: [n, 1, parent, 9, "Sam", name, text, iso(n - 1)]
                ),
            )
        ],
        UNTITLED,
    ),
    "Mastodon": ([{"ancestors": said(toot)[:1], "descendants": said(toot)[1:]}], UNTITLED),
    "Bluesky": ([{"thread": SKEETS[1] | {"parent": SKEETS[0], "replies": SKEETS[2:]}}], UNTITLED),
    "Bluesky, a search": ([{"posts": [view["post"] for view in SKEETS]}], UNTITLED),
    "NodeBB": ([{"tid": 2, "mainPid": 1, "title": TITLE, "posts": said(nodebb)[::-1]}], WHOLE),
    "a topic whose first entry is the post": (
        [{"topic_id": 7, "title": TITLE, "posts": said(plain)}],
        WHOLE,
    ),
    "an opener that replies to itself": (
        [lines(said(lambda n, parent, *rest: plain(n, parent or n, *rest)))],
        UNTITLED,
    ),
    "Communalytic": (
        [
            table(
                "id,date,author,title,text,comment_on,type",
                ["p", "04/06/2024 10:00:00", "ida", TITLE, BODY, "", "submission"],
                ["a", "04/06/2024 10:01:00", "jo", "", ONE, "p", "comment"],
                ["b", "04/06/2024 10:02:00", "kim", "", TWO, "a", "reply"],
            )
        ],
        WHOLE,
    ),
    "an outline": (
        [
            table(
                "Number,Body,Author,Date", ["10", ONE, "jo", iso(1)], ["10.10", TWO, "kim", iso(2)]
            )
        ],
        NO_POST,
    ),
    "YouTube Data Tools": (
        [
            table(
                "id,publishedAt,authorName,text,isReply,isReplyTo",
                ["Ug_a", iso(1), "jo", ONE, 0, ""],
                ["Ug_a.b", iso(2), "kim", TWO, 1, "Ug_a"],
            )
        ],
        NO_POST,
    ),
    "youtube-comment-downloader": (
        [
            lines(
                {"cid": id, "text": text, "author": name, "channel": "UC", "votes": "1.2K"}
                | {"time": "3 weeks ago", "time_parsed": T + 60}
                for id, name, text in (("Ug_a", "jo", ONE), ("Ug_a.b_c", "kim", TWO))
            )
        ],
        NO_POST,
    ),
    "YouTube API": (
        [
            {
                "items": [
                    {"kind": "youtube#commentThread", "id": "a"}
                    | {"snippet": {"topLevelComment": youtube("a", "jo", ONE, 1)}}
                    | {"replies": {"comments": [youtube("a.b", "kim", TWO, 2, parentId="a")]}}
                ]
            }
        ],
        NO_POST,
    ),
    "yt-dlp": (
        [
            {"id": "v", "title": TITLE}
            | {
                "comments": [
                    {"id": id, "parent": parent, "text": text, "author": name}
                    | {"timestamp": T + 60, "author_is_uploader": False}
                    for id, parent, name, text in (("a", "root", "jo", ONE), ("b", "a", "kim", TWO))
                ]
            }
        ],
        TITLE_ONLY,
    ),
    "comments with no ids, under a post's id": (
        [
            table("post_id,post_title,post_text,post_author", ["p", TITLE, BODY, "ida"]),
            table("post_id,username,comment_text,created_at", ["p", "jo", ONE, iso(1)]),
        ],
        WHOLE[:2],
    ),
    "comments with no ids, under a title": (
        [table("title,comment,user,date", [TITLE, ONE, "jo", iso(1)])],
        TITLE_ONLY[:2],
    ),
    "PRAW, one table": (
        [
            table(
                "Post ID,Post Title,Post Text,Post Author,Post URL,Comment ID,Comment Parent ID,"
                "Comment Author,Comment Body,Comment Created UTC",
                ["1b2c3d", TITLE, BODY, "ida", URL, "x2", "t1_x1", "kim", TWO, T + 120],
                ["1b2c3d", TITLE, BODY, "ida", URL, "x1", "t3_1b2c3d", "jo", ONE, T + 60],
            )
        ],
        WHOLE,
    ),
    "PRAW, tables joined": (
        [
            table(
                "id,title,body,author,comment_id,parent_id,comment_author,comment_body,comment_time",
                ["1b2c3d", TITLE, BODY, "ida", "x1", "1b2c3d", "jo", ONE, T + 60],
                ["1b2c3d", TITLE, BODY, "ida", "x2", "x1", "kim", TWO, T + 120],
            )
        ],
        WHOLE,
    ),
    "PRAW, the title but no post id": (
        [
            table(
                "post_title,id,parent_id,author,comment_body,created",
                [TITLE, "x2", "t1_x1", "kim", TWO, T + 120],
                [TITLE, "x1", "t3_1b2c3d", "jo", ONE, T + 60],
            )
        ],
        TITLE_ONLY,
    ),
    "PushshiftDumps": (
        [
            table(
                "author,title,score,created,link,text,url",
                ["u/ida", TITLE, 1, "2024-04-06 10:00", URL, BODY, URL.replace("1b2c3d", "zz9")],
            ),
            table(
                "author,score,created,link,body",
                ["u/jo", 1, "2024-04-06 10:01", URL.replace("plant_limes", "_") + "x1/", ONE],
            ),
        ],
        WHOLE[:2],
    ),
    "PushshiftDumps, filtered": (
        [
            f"1,2024-04-06,{TITLE},u/ida,{URL},{BODY}\r\n",
            f'-1,2024-04-06,u/jo,{URL}x1/,"{ONE}"\r\n',
        ],
        WHOLE[:2],
    ),
    "posts and comments in one table of R's": (
        [
            table(
                "post_id,comment_id,parent_id,title,body,author,time",
                ["p", "x1", "t3_p", "NA", ONE, "jo", T + 60],
                ["p", "NA", "NA", TITLE, BODY, "ida", T],
            )
        ],
        WHOLE[:2],
    ),
    "a title that only its repeating gives away": (
        [
            table(
                "id,title,url,user,body,time",
                *([t, TITLE, URL, "jo", ONE, t] for t in (T + 60, T + 99)),
            )
        ],
        [TITLE_ONLY[0], WHOLE[1], WHOLE[1]],
    ),
    "a title beside a comment's address": (
        [table("id,title,url,user,body,time", ["x1", TITLE, URL + "x1/", "jo", ONE, T + 60])],
        TITLE_ONLY[:2],
    ),
    "pandas' JSON": (
        [
            pd.DataFrame(
                [
                    {"id": 1, "title": TITLE, "body": BODY, "author": "ida"},
                    {"id": 2, "parent_id": 1, "body": ONE, "author": "jo", "time": T + 60},
                ]
            ).to_json()
        ],
        WHOLE[:2],
    ),
    "RedditExtractoR": (
        [
            table(
                ",url,author,date,timestamp,title,text,subreddit,score,up_ratio,golds,comments",
                [1, URL, "ida", "2024-04-06", T, TITLE, BODY, "parks", 3, 1, 0, 2],
            ),
            table(
                ",url,author,date,timestamp,score,upvotes,downvotes,golds,comment,comment_id",
                [1, URL, "jo", "2024-04-06", T + 60, 1, 1, 0, 0, ONE, "10"],
                [2, URL, "kim", "2024-04-06", T + 120, 1, 1, 0, 0, TWO, "10_1"],
            ),
        ],
        WHOLE,
    ),
    "RedditExtractoR 2": (
        [
            table(
                "id,structure,post_date,comm_date,subreddit,post_score,author,user,comment_score,"
                "comment,title,post_text,link,domain,URL",
                *(
                    [
                        n,
                        at,
                        "05-04-24",
                        "06-04-24",
                        "parks",
                        3,
                        "ida",
                        *rest,
                        "http://a.b",
                        "a.b",
                        URL,
                    ]
                    for n, at, *rest in (
                        (1, "1", "jo", 1, ONE, TITLE, BODY),
                        (2, "1_2", "kim", 1, TWO, TITLE, BODY),
                    )
                ),
            )
        ],
        WHOLE,
    ),
    "URS": (
        [
            {
                "scrape_settings": {"n_results": "all", "style": "structured", "url": URL},
                "data": {
                    "submission_metadata": {"author": "u/ida", "permalink": URL[22:]}
                    | {"created_utc": "04-06-2024 10:00:00", "selftext": BODY, "title": TITLE},
                    "comments": [
                        urs(
                            "x1", "t3_1b2c3d", "jo", ONE, 1, [urs("x2", "t1_x1", "kim", TWO, 2, [])]
                        )
                    ],
                },
            }
        ],
        WHOLE,
    ),
    "BDFR, one comment": (
        [
            {"author": "jo", "id": "x1", "submission": "1b2c3d", "body": ONE}
            | {"created_utc": T + 60, "parent_id": "t3_1b2c3d", "submission_title": TITLE}
            | {
                "replies": [
                    {"author": "kim", "id": "x2", "submission": "1b2c3d", "body": TWO}
                    | {"created_utc": T + 120, "parent_id": "t1_x1", "replies": []}
                ]
            }
        ],
        TITLE_ONLY,
    ),
    "Reddit's export": (
        [
            table(
                "id,permalink,date,ip,subreddit,gildings,title,url,body",
                ["1b2c3d", URL, "2024-04-06 10:00:00 UTC", "", "parks", 0, TITLE, URL[22:], BODY],
            ),
            table(
                "id,permalink,date,ip,subreddit,gildings,link,parent,body,media",
                ["x1", URL + "x1/", "2024-04-06 10:01:00 UTC", "", "parks", 0, URL, "", ONE, ""],
                ["x2", URL + "x2/", "2024-04-06 10:02:00 UTC", "", "parks", 0, URL, "x1", TWO, ""],
            ),
        ],
        [(None, text, depth) for _, text, depth in WHOLE],
    ),
    "Hacker News, an item a file": (
        [
            {"by": "kim", "id": 52, "parent": 51, "text": TWO, "time": T + 120, "type": "comment"},
            {"by": "jo", "id": 51, "kids": [52], "parent": 50, "text": "They&#x20;drip."}
            | {"time": T + 60, "type": "comment"},
            {"by": "ida", "id": 50, "kids": [51], "title": TITLE, "text": f"<p>{BODY}", "url": URL}
            | {"time": T, "type": "story", "descendants": 2},
        ],
        WHOLE,
    ),
    "Hacker News, Algolia's item": (
        [
            algolia(50, None, "ida", 0, title=TITLE, text=f"<p>{BODY}</p>", options=[])
            | {
                "children": [
                    algolia(51, 50, "jo", 1, title=None, text=f"<p>{ONE}</p>")
                    | {"children": [algolia(52, 51, "kim", 2, title=None, text=TWO, children=[])]}
                ]
            }
        ],
        WHOLE,
    ),
    "Hacker News, Algolia's search": (
        [
            {
                "hits": [
                    hit(52, 51, "kim", 2, comment_text=TWO, story_title=TITLE, title=None),
                    hit(51, 50, "jo", 1, comment_text=ONE, story_title=TITLE),
                    hit(50, None, "ida", 0, comment_text=None, story_text=BODY, title=TITLE),
                ],
                "query": "limes",
                "processingTimingsMS": {"total": 1},
            }
        ],
        WHOLE,
    ),
    "Lemmy": (
        [
            {
                "comments": [
                    lemmy_comment(7, "0.7", "jo", ONE, 1),
                    lemmy_comment(9, "0.7.9", "kim", TWO, 2),
                ]
            },
            {
                "post_view": LEMMY_POST,
                "community_view": {"community": LEMMY_POST["community"]},
                "moderators": [{"community": LEMMY_POST["community"], "moderator": {"id": 1}}],
                "cross_posts": [],
            },
        ],
        WHOLE,
    ),
    "Discourse": (
        [
            {
                "post_stream": {"posts": DISCOURSE, "stream": [801, 802, 803]},
                "suggested_topics": [{"id": 9, "title": "Elsewhere"}],
                "id": 2,
                "title": TITLE,
                "details": {"participants": [{"id": 1, "username": "ida"}]},
            }
        ],
        WHOLE,
    ),
    "Discourse, latest posts": (
        [{"latest_posts": [post | {"topic_title": TITLE} for post in DISCOURSE[::-1]]}],
        WHOLE,
    ),
    "keyed by id": (
        [
            {
                "p": {"title": TITLE, "text": BODY, "user": {"id": 4, "name": "ida"}}
                | {
                    "comments": {
                        "x1": {"text": ONE, "user": {"name": "jo"}, "created": T + 60}
                        | {"replies": {"x2": {"text": TWO, "user": {"name": "kim"}}}}
                    }
                }
            }
        ],
        WHOLE,
    ),
    "no ids at all": (
        [
            {"title": TITLE, "selftext": BODY, "author": "ida"}
            | {
                "comments": [
                    {"body": ONE, "author": "jo", "created": T + 60}
                    | {"replies": [{"body": TWO, "author": "kim"}]}
                ]
            }
        ],
        WHOLE,
    ),
    "a board that calls each message a post": (
        [
            table(
                "thread_id,thread_title,post_id,parent_id,post_author,post_text,post_date,post_time",
                [1, TITLE, 11, 0, "jo", ONE, "2024-04-06", "10:01"],
                [1, TITLE, 12, 11, "kim", TWO, "2024-04-06", "10:02"],
            )
        ],
        TITLE_ONLY,
    ),
    "addresses as ids": (
        [
            table(
                "id,parent,thread,author,body,time",
                [URL + "x1/?context=3", URL, "https://redd.it/1b2c3d", "jo", ONE, T + 60],
                ["/r/parks/comments/1b2c3d/comment/x2", URL + "x1", URL, "kim", TWO, T + 120],
            )
        ],
        NO_POST,
    ),
}


def written(folder, *contents):
    folder.mkdir(exist_ok=True)
    for number, content in enumerate(contents):
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        (folder / str(number)).write_text(text, encoding="utf-8")
    return folder


def outline(*inputs, **settings):
    [thread] = dg.read_threads(*inputs, **settings)
    assert not any(c.orphan for c in thread.comments)
    return [(c.author, c.text, c.depth) for c in thread.comments]


def report_of(tmp_path, *contents, **settings):
    folder, settings = written(tmp_path / "in", *contents), dg.ReadSettings(**settings)
    return dg.ingest(folder, output=tmp_path / "c", settings=settings, overwrite=True)


WITHOUT_PARENTS = (
    "comments with no ids, under a post's id",
    "comments with no ids, under a title",
    "PushshiftDumps",
    "PushshiftDumps, filtered",
    "a title that only its repeating gives away",
    "a title beside a comment's address",
)


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_discussion(tmp_path, name):
    contents, expected = LAYOUTS[name]
    report = report_of(tmp_path, *contents)
    assert ("unknown_parent" in report["repaired"]) == (name in WITHOUT_PARENTS)
    assert outline(tmp_path / "c", replies_to_post=name in WITHOUT_PARENTS) == expected
    assert set(report["dropped"]) <= {"duplicate"}
    time = next(dg.read_threads(tmp_path / "c")).comments[1].created_utc
    assert time == (
        T - 36_000 if name in ("RedditExtractoR 2", "PushshiftDumps, filtered") else T + 60
    )


def test_any_path_of_json_can_be_mapped_or_kept(tmp_path):
    def said(nr, who, words, *under):
        head = {"nr": nr, "people": [{"a": {"b": {"c": {"nick": who}}}}], "mood": {"tone": nr}}
        return {"head": head, "said": {"raw": f"<b></b>{words}"}, "sub": {"all": list(under)}}

    post = said(1, "ida", BODY, said(2, "jo", ONE, said(3, "kim", TWO))) | {"about": TITLE}
    folder = written(tmp_path / "in", {"status": "ok", "result": [post]})
    with pytest.raises(dg.DebateGraphError, match=r'its keys are .*said\.raw.*columns={"text'):
        outline(folder)
    columns = {"id": "head.nr", "author": "head.people[0].a.b.c.nick", "html": "said.raw"}
    columns |= {"replies": "sub.all", "title": "about"}
    assert outline(folder, columns=columns) == WHOLE
    [thread] = dg.read_threads(folder, columns=columns, keep=["head.mood.tone"])
    assert [c.extra for c in thread.comments] == [{"head.mood.tone": n} for n in (1, 2, 3)]


def test_a_field_may_have_one_name_for_posts_and_another_for_comments(tmp_path):
    post = {"qid": 1, "title": TITLE, "answers": [{"aid": 1, "text": ONE}]}
    [thread] = dg.read_threads(written(tmp_path, post), columns=[("id", "qid"), ("id", "aid")])
    assert [(c.id, c.text) for c in thread.comments] == [("1", TITLE), ("1", ONE)]


def test_a_table_with_replies_in_a_column():
    replies = [{"id": "x1", "author": "jo", "body": ONE}]
    row = {"id": "p", "author": "ida", "title": TITLE, "selftext": BODY, "comments": replies}
    assert outline(pd.DataFrame([row]), replies_to_post=True) == WHOLE[:2]


def test_a_post_that_links_to_another_thread_stays_a_post(tmp_path):
    folder = written(tmp_path, table("id,title,url", ["aa", "A", URL + "x1/"], ["bb", "B", URL]))
    assert [(t.id, t.comments[0].text) for t in dg.read_threads(folder)] == [
        ("aa", "A"),
        ("bb", "B"),
    ]


def test_ids_of_a_database_win_over_addresses(tmp_path):
    posts = table("id,title,body,author,permalink", [1, TITLE, BODY, "ida", URL])
    comments = table("id,parent_id,body,author,permalink", [2, 1, ONE, "jo", URL + "x1/"])
    assert outline(written(tmp_path, posts, comments)) == WHOLE[:2]


def test_a_title_on_every_row_opens_the_oldest_alone(tmp_path):
    rows = [9, 2, TITLE, ONE, "jo", 2], [9, 1, TITLE, BODY, "ida", 1]
    folder = written(tmp_path, table("thread_id,id,title,text,author,time", *rows))
    assert outline(folder, replies_to_post=True) == WHOLE[:2]


def test_of_reddits_export_the_private_files_are_left(tmp_path):
    (posts, comments), expected = LAYOUTS["Reddit's export"]
    private = table("id,permalink,thread_id,date,from,to,subject,body", ["m", *"xxxxxx", "Secret"])
    files = {"posts": posts, "comments": comments, "comment_headers": "id", "messages": private}
    for name, content in files.items():
        (tmp_path / f"{name}.csv").write_text(content)
    assert outline(tmp_path) == expected


def test_html_keeps_quotations_and_entities_apart(tmp_path):
    quote = '<aside class="quote"><div class="title"><img src="a.png"> jo:</div>'
    quote += "<blockquote><p>They drip.</p></blockquote></aside><p>Write &amp;gt; or &lt;3.</p>"
    topic = {"id": 2, "post_stream": {"posts": [DISCOURSE[1] | {"cooked": quote}]}}
    assert outline(written(tmp_path, topic))[1][1] == "> jo:\n>\n> They drip.\n\nWrite &gt; or <3."


def test_what_a_tool_did_not_fetch_is_counted(tmp_path):
    topic = {"id": 2, "title": TITLE, "post_stream": {"posts": DISCOURSE, "stream": [*range(30)]}}
    report = report_of(tmp_path, topic)
    assert report["dropped"] == {"more_stub": 27}
    assert report["warnings"][0].startswith("most rows were dropped, 27 of 30 as links to")
    stub = {"id": "x9", "name": "t1_x9", "parent_id": "t3_p", "count": 4, "children": ["x9"]}
    report = report_of(tmp_path, {"id": "p", "title": TITLE, "comments": ["Bare text.", stub]})
    assert (report["comments"], report["dropped"]) == (1, {"more_stub": 1})


def test_an_item_that_was_deleted_keeps_its_place(tmp_path):
    gone = {"deleted": True, "id": 51, "parent": 50, "time": T, "type": "comment", "kids": [52]}
    reply, _, story = LAYOUTS["Hacker News, an item a file"][0]
    [thread] = dg.read_threads(written(tmp_path, ndjson([story, gone, reply]).decode()))
    assert [(c.deleted, c.depth) for c in thread.comments] == [(False, 0), (True, 1), (False, 2)]


def test_the_report_says_what_was_taken_and_what_was_left(tmp_path):
    content = table("Nr,parent,user,body,mood,tag", [1, "", "a", "x", 1, 2], [2, 1, "b", "y", 1, 2])
    report = report_of(tmp_path, content, content, columns={"id": "nr"}, keep="tag")
    [mapping] = report["mappings"]
    taken = {"id": "Nr", "parent_id": "parent", "author": "user", "text": "body", "kept": "tag"}
    assert mapping["fields"] == {field: [key] for field, key in taken.items()}
    assert (mapping["unread"], mapping["files"], report["warnings"]) == (["mood"], 2, [])


def test_an_archive_whose_keys_only_begin_like_pushshifts_loses_nothing(tmp_path):
    row = {"link_id": "t3_p", "parent_id": "t3_p", "body": ONE, "created_utc": T, "ups": 3}
    rows = [row | {"id": name, "author_name": name} for name in "abc"]
    [thread] = dg.read_threads(written(tmp_path, ndjson(rows).decode()))
    assert [(c.author, c.score) for c in thread.comments[1:]] == [(name, 3) for name in "abc"]


@pytest.mark.parametrize("name", ["up_ratio", "Up Ratio", "upratio"])
@pytest.mark.parametrize("values", [[1, None, {"a": "é"}], [..., 0.5, ...]])
def test_an_archive_keeps_a_column_however_it_is_spelt(tmp_path, name, values):
    rows = [comment(f"c{n}") | ({} if v is ... else {"up_ratio": v}) for n, v in enumerate(values)]
    [thread] = dg.read_threads(written(tmp_path, ndjson(rows).decode()), keep=name)
    assert [c.extra for c in thread.comments[1:]] == [{} if v is ... else {name: v} for v in values]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("id,author,text,to\n1,a,x,\n2,b,y,1", 'no reply found.*columns={"parent_id'),
        ("id,post_id,author,text,to\nb,p,a,x,\nc,p,b,y,b", 'no reply links.*columns={"parent_id'),
        ("id,parent_id,who,text\n1,,a,x\n2,1,b,y", 'no authors.*columns={"author'),
        ("id,parent_id,author,text\n1,,None,x\n2,1,nan,y", 'no authors.*columns={"author'),
        ("id,post_id,parent_id,user,text\n1,p,aa,a,x\n2,p,bb,b,y", '2 of 2 .*columns={"id'),
        ("id,parent_id,user,text\n1,,a,<p>x</p>\n2,1,b,<p>y</p>", 'columns={"html": "text'),
        (
            {"id": "p", "title": "T", "by": "a", "notes": [{"id": 1, "text": "x", "by": "b"}] * 2},
            '2 of 3 as rows under a JSON key.*columns={"replies": "notes',
        ),
        (
            {"id": "p", "title": "T", "by": "a", "comments": [{"said": "x", "replies": []}] * 2},
            '2 of 3 as rows that could not be read.*columns={"text',
        ),
        (
            {"id": "p", "title": "T", "by": "a", "date": "01/02/2024", "comments": ["So so."]},
            "ambiguous; pass `day_first=True`",
        ),
    ],
)
def test_a_result_that_looks_wrong_says_so_with_the_option(tmp_path, capsys, content, warning):
    list(dg.read_threads(written(tmp_path, content)))
    assert re.search(f"(?s)^warning: .*{warning}", capsys.readouterr().err)


def test_nobody_is_no_author(tmp_path):
    nobody = ["DELETED", "None", "nan", "u/[deleted]", "/u/[removed]", "NA", "<NA>", " null ", ""]
    somebody = ["Nan", "deleted_scenes", "nonesuch"]
    rows = ([f"c{n:02}", "p", name, "x"] for n, name in enumerate([*nobody, *somebody, "u/Nan"]))
    [thread] = dg.read_threads(written(tmp_path, table("id,post_id,author,text", *rows)))
    assert [c.author for c in thread.comments[1:]] == [None] * len(nobody) + [*somebody, "Nan"]


def test_a_removal_notice_is_no_text(tmp_path):
    notices = ["[ Removed by Reddit ]", "\\[removed\\]", "(post deleted by author)", "[Deleted]\n"]
    notices += ["[ Removed by Reddit on account of violating the [content policy](/help). ]"]
    texts = ["[removed] is all I see", "[deleted scenes](http://a.b)", "deleted"]
    rows = ([f"c{n}", "p", text] for n, text in enumerate(notices + texts))
    [thread] = dg.read_threads(written(tmp_path, table("id,post_id,text", *rows)))
    found = [(c.deleted, c.text) for c in thread.comments[1:]]
    assert found == [(True, "")] * len(notices) + [(False, text) for text in texts]


@pytest.mark.parametrize(
    ("day", "clock"),
    [
        ("2024-04-06", "10:00"),
        ("06.04.2024", "10.00"),
        ("April 6 2024", "10:00:00 AM"),
        ("2024-04-06 00:00:00", "12:00+02:00"),
        (45388, 10 / 24),
        ("2024-04-06", T),
        ("2024-04-06 10:00", "10:00"),
    ],
)
def test_a_date_and_a_time_in_two_columns(tmp_path, day, clock):
    [thread] = dg.read_threads(written(tmp_path, table("id,text,Date,Time", [1, "x", day, clock])))
    assert thread.comments[0].created_utc == T


@pytest.mark.parametrize(
    ("dates", "day_first", "message"),
    [
        (["25/04/2024", "04/26/2024"], None, "line 3: .* two orders"),
        (["01.04.2024", "04.26.2024"], None, "line 3: .* two orders"),
        (["01/04/2024", "04/26/2024"], True, "line 3: .* cannot have its day first"),
        (["Sat 06/04/2024"], None, "line 2: .* is ambiguous"),
        (["10:00"], None, "line 2: .* is not a date"),
    ],
)
def test_dates_that_cannot_be_trusted(tmp_path, dates, day_first, message):
    content = table("id,text,date", *([n, "x", date] for n, date in enumerate(dates)))
    with pytest.raises(dg.DebateGraphError, match=message):
        outline(written(tmp_path, content), day_first=day_first)


def test_convokits_own_fields_win_and_the_title_is_found(tmp_path):
    meta = {"body": "raw", "author": "X", "parent_id": "z", "comment_id": "y", "reply_to": "w"}
    rows = [
        {"id": name, "conversation_id": "p", "text": text, "speaker": who, "reply-to": parent}
        | {"meta": meta | {"success": 1}}
        for name, text, who, parent in (("p", BODY, "ida", None), ("x1", ONE, "jo", "p"))
    ]
    (tmp_path / "utterances.jsonl").write_bytes(ndjson(rows))
    (tmp_path / "conversations.json").write_text(json.dumps({"p": {"meta": {"op-title": TITLE}}}))
    assert outline(tmp_path) == WHOLE[:2]
    [thread] = dg.read_threads(tmp_path, keep=["success"], columns={"author": "meta.author"})
    assert (thread.comments[1].author, thread.comments[1].extra) == ("X", {"success": 1})


def test_a_posts_own_text_time_and_score_stand_beside_the_comments(tmp_path):
    header = (
        "comment_id,score,self_text,post_id,post_score,post_self_text,post_title,post_created_time"
    )
    content = table(header, ["a", 1, ONE, "p", 20, BODY, TITLE, iso(0)])
    [thread] = dg.read_threads(written(tmp_path, content))
    found = [(c.text, c.score, c.created_utc) for c in thread.comments]
    assert found == [(WHOLE[0][1], 20, T), (ONE, 1, None)]


def test_a_subreddit_in_a_listing_is_no_post(tmp_path):
    things = [("t5", {"id": "s", "title": "Parks"}), ("t3", {"id": "p", "title": TITLE})]
    children = [{"kind": kind, "data": data} for kind, data in things]
    report = report_of(tmp_path, {"kind": "Listing", "data": {"children": children}})
    assert (report["threads"], report["dropped"]) == (1, {"not_a_message": 1})


def test_discourses_notices_hidden_posts_and_likes(tmp_path):
    posts = [post | {"score": 77.4} for post in DISCOURSE]
    posts[1] |= {"hidden": True, "actions_summary": [{"id": 6, "count": 3}, {"id": 2}]}
    posts.append(discourse_post(4, "mod", "Closed.") | {"post_type": 3, "action_code": "closed"})
    report = report_of(tmp_path, {"id": 2, "title": TITLE, "post_stream": {"posts": posts}})
    assert report["dropped"] == {"not_a_message": 1}
    [thread] = dg.read_threads(tmp_path / "c")
    assert [(c.deleted, c.score) for c in thread.comments] == [(False, 1), (True, 0), (False, 1)]


def test_redditextractors_quotes_and_dashes_are_mended(tmp_path):
    garbled = "\x1cI don\x19t \x18agree\x19 \x13 no\x14never\x1d"
    content = table("url,golds,comment,comment_id", [URL, 0, garbled, 1])
    assert outline(written(tmp_path, content))[1][1] == "“I don’t ‘agree’ – no—never”"


@pytest.mark.parametrize("date", ["2024-04-06 12:00:00", "04-06-2024 12:00:00"])
def test_a_tools_local_times_ask_for_their_zone(tmp_path, date):
    post = {"title": TITLE, "author": "u/ida", "created_utc": date, "permalink": URL}
    content = {"scrape_settings": {"url": URL}, "data": {"submission_metadata": post}}
    for zone, time in ((None, T + 7200), ("Europe/Berlin", T)):
        report = report_of(tmp_path, content, timezone=zone)
        assert any("`timezone=" in warning for warning in report["warnings"]) == (zone is None)
        assert next(dg.read_threads(tmp_path / "c")).comments[0].created_utc == time
    with pytest.raises(dg.DebateGraphError, match="unknown time zone 'Berlin'"):
        dg.ReadSettings(timezone="Berlin")


def test_a_side_file_is_passed_over_unless_it_is_named(tmp_path):
    report = report_of(tmp_path, lines(said(plain)), {"1": {"2": {"3": []}}})
    assert (report["rows"], report["dropped"]) == (3, {})
    assert report["notes"][0].startswith("1: passed over")
    with pytest.raises(dg.DebateGraphError, match="nothing in the file is a post"):
        outline(tmp_path / "in/0", tmp_path / "in/1")


def test_a_large_file_that_is_passed_over_is_warned_of(tmp_path):
    report = report_of(tmp_path, lines(said(plain)), lines({"said": "x"} for _ in range(50)))
    assert 'columns={"text' in report["warnings"][0]


def test_a_topic_needs_no_title_if_it_names_its_post(tmp_path):
    topic = {"tid": 2, "mainPid": 1, "title": "", "posts": said(nodebb)}
    assert outline(written(tmp_path, topic)) == UNTITLED


def test_a_workbook_with_a_sheet_of_posts_and_one_of_comments(tmp_path):
    post = {"id": 1, "title": TITLE, "selftext": BODY, "author": "ida"}
    comments = pd.DataFrame(said(plain)[1:]).assign(date=pd.to_datetime(T, unit="s"))
    with pd.ExcelWriter(tmp_path / "dump.xlsx") as book:
        pd.DataFrame([post]).to_excel(book, sheet_name="posts", startrow=2)
        comments.to_excel(book, sheet_name="comments")
    pd.DataFrame({"id": [2], "text": "x", "label": "pro"}).to_excel(tmp_path / "labels.xlsx")
    assert outline(tmp_path) == WHOLE
    assert next(dg.read_threads(tmp_path / "dump.xlsx")).comments[1].created_utc == T


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('<?xml version="1.0"?>\n<posts><row Id="1" Body="x" /></posts>', "pandas.read_xml"),
        ({"turns": [{"turn_id": 1, "text": ONE}, {"turn_id": 2, "text": TWO}]}, "a parent_id"),
    ],
)
def test_what_is_not_read_is_refused_with_a_way_in(tmp_path, content, advice):
    for source in (written(tmp_path, content), tmp_path / "0"):
        with pytest.raises(dg.DebateGraphError, match=advice):
            outline(source)
