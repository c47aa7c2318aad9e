import pytest

import debategraph as dg
from debategraph.ingestion.selection import read_thread_ids
from tests.helpers import comment, post, write_rows


@pytest.fixture
def dump(tmp_path):
    rows = [
        post("a", title="Free BUS rides", selftext="Don’t pay for C++ (ever)."),
        post("b", title="Business", selftext="Élan, and public\ntransport"),
        post("c", title="Trams", selftext="我坐公交车上班"),
        comment("c1", "t3_c", "t3_c", body="A bus?"),
        comment("d1", "t3_d", "t3_d", body="[deleted]"),
    ]
    return write_rows(tmp_path / "dump", rows)


@pytest.mark.parametrize(
    ("keywords", "place", "kept"),
    [
        ("bus", "thread", "ac"),
        ("bus", "post", "a"),
        ("bus*", "title", "ab"),
        (["pay", "trams"], "title", "c"),
        (["Public  Transport", "lan"], "thread", "b"),
        ("élan", "thread", "b"),
        ("don't pay for c++ (", "thread", "a"),
        ("公交", "post", "c"),
    ],
)
def test_keywords_are_whole_words_in_any_case(dump, keywords, place, kept):
    assert (
        "".join(t.id for t in dg.read_threads(dump, keywords=keywords, keywords_in=place)) == kept
    )


def test_listed_threads_are_kept_and_the_rest_accounted_for(dump, tmp_path):
    ids = ["t3_A", "https://www.reddit.com/r/town/comments/c/trams/", "zz"]
    settings = dg.ReadSettings(thread_ids=ids, keywords="trams")
    report = dg.ingest(dump, output=tmp_path / "c", settings=settings)
    assert (report["threads"], report["dropped"]) == (1, {"no_keyword": 1, "not_listed": 2})
    assert "1 listed thread not found: zz" in report["warnings"]


@pytest.mark.parametrize(
    "content",
    [
        b"a\n\n12\n",
        b"\xef\xbb\xbf# mine\r\na, 12.0",
        b'["a", "12"]',
        b"My threads\nTitle;Thread ID\nx;a\n;\ny;12\n",
        "id\na\n12\n".encode("utf-16"),
    ],
)
def test_a_list_of_ids_as_people_save_it(tmp_path, content):
    (tmp_path / "ids").write_bytes(content)
    assert read_thread_ids(tmp_path / "ids") == ["a", "12"]


@pytest.mark.parametrize(
    ("content", "message"), [("\n", "holds no id"), ("a\n1,2E+17", "line 2: the id")]
)
def test_a_bad_list_is_named(tmp_path, content, message):
    (tmp_path / "ids").write_text(content)
    with pytest.raises(dg.DebateGraphError, match=message):
        read_thread_ids(tmp_path / "ids")


@pytest.mark.parametrize(
    "given", [{"keywords": " *"}, {"keywords_in": "title"}, {"keywords": "a", "keywords_in": "x"}]
)
def test_a_keyword_that_selects_nothing_is_refused(given):
    with pytest.raises(dg.DebateGraphError, match="keyword"):
        dg.ReadSettings(**given)
