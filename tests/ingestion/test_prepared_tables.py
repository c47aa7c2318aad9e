"""Dumps that went through a researcher's own code: joined, partitioned, or with odd parents."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import debategraph as dg
from tests.helpers import write_rows

T = 1_700_000_000
URL = "https://www.reddit.com/r/parks/comments/"
POSTS = pd.DataFrame(
    [
        ("aa", "ida", "Plant elms", "For shade.", 30, T),
        ("bb", "lu", "Drain the pond", "It smells.", 20, T + 10),
        ("cc", "mo", "Open at dawn", "For runners.", 10, T + 20),
    ],
    columns=["id", "author", "title", "selftext", "score", "created_utc"],
)
COMMENTS = pd.DataFrame(
    [
        ("k1", "jo", "They sicken.", 1, T + 1, "t3_aa", "t3_aa"),
        ("k2", "ida", "Not the new kinds.", 2, T + 2, "t3_aa", "t1_k1"),
        ("k3", "kim", "Think of the frogs.", 3, T + 11, "t3_bb", "t3_bb"),
    ],
    columns=["id", "author", "body", "score", "created_utc", "link_id", "parent_id"],
)
SHARED = ["id", "author", "score", "created_utc"]
MARKS = [
    ("{}", "{}_comment"),
    ("{}_post", "{}"),
    ("{}_submission", "{}_comment"),
    ("{}_x", "{}_y"),
    ("{}_y", "{}_x"),
    ("{}.x", "{}.y"),
    ("{}.y", "{}.x"),
    ("{}", "{}_right"),
    ("{}_right", "{}"),
    ("post_{}", "comment_{}"),
    ("submission.{}", "{}"),
    ("{}", "comment.{}"),
    ("posts.{}", "comments.{}"),
    ("p.{}", "c.{}"),
]


def said(*inputs, **settings):
    return {
        thread.id: [
            (c.id, c.parent_id, c.author, c.text, c.score, c.created_utc, c.orphan)
            for c in thread.comments
        ]
        for thread in dg.read_threads(*inputs, **settings)
    }


@pytest.fixture(scope="module")
def apart():
    return said(POSTS, COMMENTS)


def joined(of_post, of_comment):
    """A left join, so that the post with no comments has a row too."""
    posts = POSTS.rename(columns={name: of_post.format(name) for name in SHARED})
    comments = COMMENTS.rename(columns={name: of_comment.format(name) for name in SHARED})
    keys = {"left_on": "t3_" + POSTS.id, "right_on": "link_id", "how": "left"}
    both = posts.merge(comments, **keys)
    both.loc[both.body.isna(), "link_id"] = None
    return both


@pytest.mark.parametrize("marks", MARKS, ids=" ".join)
def test_a_join_reads_as_its_two_tables(tmp_path, apart, marks):
    table = joined(*marks)
    table[sorted(table)].to_csv(tmp_path / "joined.csv", index=False, na_rep="NA")
    assert said(tmp_path / "joined.csv") == apart


@pytest.mark.parametrize("marks", [("{}_y", "{}_x"), ("{}", "{}_comment")], ids=" ".join)
def test_a_join_in_json(tmp_path, apart, marks):
    joined(*marks).to_json(tmp_path / "joined.jsonl", orient="records", lines=True)
    assert said(tmp_path / "joined.jsonl") == apart


def test_a_join_whose_columns_share_their_names(tmp_path, apart):
    table = joined("{}", "{}#").rename(columns=lambda name: name.rstrip("#"))
    table.to_csv(tmp_path / "sql.csv", index=False)
    assert said(tmp_path / "sql.csv") == said(table) == apart


def test_a_join_with_no_titles_and_a_total(tmp_path):
    table = joined("{}_x", "{}_y").drop(columns="title").head(2)
    (tmp_path / "joined.csv").write_text(table.to_csv(index=False) + "Total\n")
    assert [c[2:4] for c in said(tmp_path / "joined.csv")["aa"]] == [
        ("ida", "For shade."),
        ("jo", "They sicken."),
        ("ida", "Not the new kinds."),
    ]


def joined_on_key():
    posts = POSTS.rename(columns={"id": "post_id"})
    comments = COMMENTS.assign(post_id=COMMENTS.link_id.str[3:]).drop(columns="link_id")
    return comments.merge(posts, on="post_id", how="right")


def test_with_one_id_the_side_that_repeats_is_the_post(apart):
    assert said(joined_on_key()) == apart


def test_sides_that_nothing_tells_apart_are_asked_for(apart):
    table = joined_on_key().query("id == 'k3'")
    with pytest.raises(dg.DebateGraphError, match=r"'author_x' and 'author_y'.*columns={\"author"):
        said(table)
    assert said(table, columns={"author": "author_x"}) == {"bb": apart["bb"]}


@pytest.mark.parametrize("column", ["author_posts", "user_comment", "p_id", "score_2"])
def test_one_marked_column_makes_no_join(apart, column):
    assert said(POSTS.assign(**{column: 7}), COMMENTS.assign(**{column: 7})) == apart


@pytest.mark.parametrize(
    "posts",
    [
        POSTS.assign(parent_id=POSTS.id, permalink=URL + POSTS.id).drop(columns="id"),
        POSTS.assign(parent_id=POSTS.id, url=URL + POSTS.id)
        .drop(columns="id")
        .rename(columns={"selftext": "body"}),
        POSTS.assign(parent_id=POSTS.id).rename(columns={"id": "post_id"}),
        POSTS.assign(parent_id="t3_" + POSTS.id),
        POSTS.assign(parent_id="t3_" + POSTS.id, link_id="t3_" + POSTS.id),
    ],
)
def test_a_post_that_is_its_own_parent(apart, posts):
    assert said(posts, COMMENTS) == apart


def test_a_comment_numbered_like_its_post_stays_a_comment():
    row = {"id": [4], "post_id": [4], "parent_id": ["t3_4"], "body": ["No."]}
    assert [c[3] for c in said(row)["4"]] == ["", "No."]


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_folders_that_hold_a_column(tmp_path, format):
    table = COMMENTS.assign(subreddit=["city parks", "city parks", None], wave=["1", "1", "2"])
    options = {"partitioning": ["wave", "subreddit"], "partitioning_flavor": "hive"}
    ds.write_dataset(pa.table(table), tmp_path, format=format, **options)
    (tmp_path / "_common_metadata").write_bytes(b"PAR1")
    threads = dg.read_threads(tmp_path, keep="wave")
    assert [(t.subreddit, t.comments[1].extra) for t in threads] == [
        ("city parks", {"wave": "1"}),
        (None, {"wave": "2"}),
    ]
    assert list(said(*tmp_path.glob("*/*/*"), subreddits="city parks")) == ["aa"]


def test_a_folder_yields_to_the_files_own_columns(tmp_path):
    folder = tmp_path / "date=2030-01-01" / "subreddit=parks"
    folder.mkdir(parents=True)
    write_rows(folder / "part", [{"id": "a", "title": "Elms?", "time": T}])
    [thread] = dg.read_threads(tmp_path)
    assert (thread.subreddit, thread.comments[0].created_utc) == ("parks", T)


def with_parents(column, parents):
    table = COMMENTS.assign(permalink=URL + COMMENTS.link_id.str[3:] + "/_/" + COMMENTS.id)
    return table.drop(columns=["link_id", "parent_id"]).assign(**{column: parents})


def orphans(*inputs, **settings):
    return [c[0] for thread in said(*inputs, **settings).values() for c in thread if c[-1]]


@pytest.mark.parametrize("column", ["parent_post_id", "parent_id", "comment_on"])
def test_a_parent_that_is_always_the_thread_is_unknown(capsys, column):
    table = with_parents(column, ["aa", "aa", "bb"])
    assert orphans(POSTS, table) == ["k1", "k2", "k3"]
    assert "no reply links found for 3 comments" in capsys.readouterr().err
    assert orphans(table, replies_to_post=True) == []
    assert orphans(table, columns={"parent_id": column}) == []
    assert orphans(with_parents(column, ["aa", "k1", "bb"])) == []


def test_so_is_a_parent_post_with_no_address():
    table = with_parents("parent_post_id", ["aa", "aa", "bb"]).drop(columns="permalink")
    assert orphans(POSTS, table) == ["k1", "k2", "k3"]


def test_reddits_own_parents_are_believed():
    assert orphans(with_parents("parent_id", COMMENTS.link_id)) == []


def test_a_parent_post_beside_a_parent_comment_is_the_thread(apart):
    table = COMMENTS.drop(columns=["link_id", "parent_id"])
    table = table.assign(parent_post_id=["aa", "aa", "bb"], parent_comment_id=[None, "k1", None])
    assert said(POSTS, table) == apart


def lemmy(number, host):
    return {
        "comment": {"id": number, "path": f"0.{number}", "content": "Hm."},
        "creator": {"name": "sam", "actor_id": f"https://{host}/u/sam"},
        "post": {"id": 9, "name": "Elms?"},
    }


def mastodon(number, host):
    account = {"acct": "sam" if number < 3 else f"sam@{host}", "url": f"https://{host}/@sam"}
    return {"id": str(number), "in_reply_to_id": "9", "content": "<p>Hm.</p>", "account": account}


def misskey(number, host):
    return {"id": number, "replyId": 9, "text": "Hm.", "user": {"username": "sam", "host": host}}


def own_table(number, host):
    return {"id": number, "parent_id": 9, "text": "Hm.", "author": "sam", "author_instance": host}


@pytest.mark.parametrize("make", [lemmy, mastodon, misskey, own_table])
def test_one_name_on_two_servers(tmp_path, make):
    rows = [make(1, "a.example"), make(2, "b.example"), make(3, "a.example")]
    (tmp_path / "dump").write_text(json.dumps(rows))
    authors = ["sam@a.example", "sam@b.example", "sam@a.example"]
    for source in (tmp_path / "dump", pd.json_normalize(rows)):
        assert [c[2] for c in said(source)["9"][1:]] == authors
