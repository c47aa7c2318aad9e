"""No author's name outlives --anonymise, and no ordinary word is lost to it."""

import hmac
import json

import pyarrow.parquet as pq
import pytest

import debategraph as dg
from debategraph.stances import is_bot
from tests.helpers import comment, post, write_rows, write_threads

HERE = ["real_ann", "-Bob-", "Will", "the", "a", "Quiet Storm", "12"]
ELSEWHERE = ["Penfold", "u/Dr. Zed", "Mark", "Easy Rider", "[deleted]", "王小明", "John"]


def hashed(name):
    return hmac.digest(b"salt", name.lower().encode(), "sha256").hex()[:16]


def dump(folder, **fields):
    """The comment ``x`` has the ``fields``. Those who wrote elsewhere are filtered out."""
    rows = [post(subreddit="town"), comment("x", **fields)]
    rows += [comment(f"h{n}", author=name) for n, name in enumerate(HERE)]
    rows += [
        comment(f"e{n}", "t3_q", "t3_q", author=name, subreddit="other")
        for n, name in enumerate(ELSEWHERE)
    ]
    return write_rows(folder / "dump", rows)


def anonymised(path, **settings):
    [thread] = dg.read_threads(path, anonymise="salt", subreddits="town", **settings)
    return next(c for c in thread.comments if c.id == "x")


MENTIONS = [
    ("Ask u/{}.", "real_ann", "real_ann"),
    ("Ask /u/{}, or", "REAL\\_Ann", "real_ann"),
    ("_u/{}_ says", "real_ann", "real_ann"),
    ("Ask u/{}", "real_anna", "real_anna"),
    ("Ask @{}!", "never\\_wrote", "never_wrote"),
    ("See /user/{}", "Stranger-9", "stranger-9"),
    ("So _{}_ says", "Never\\_Wrote", "never_wrote"),
    ("Ask u/{}", "the", "the"),
    ("I think {}'s wrong", "Real\\_ann", "real_ann"),
    ("So {} says", "-bob-", "-Bob-"),
    ("So {} says", "penfold", "Penfold"),
    ("So {} says", "dr. zed", "Dr. Zed"),
    ("我同意{}的看法", "王小明", "王小明"),
    ("Originally Posted by {} Trams are good", "Mark", "Mark"),
    ("Originally Posted by {} Trams are good", "Easy Rider", "Easy Rider"),
    ("Originally Posted by {} Trams are good", "nobody77", "nobody77"),
    ("{} wrote: no", "Mark", "Mark"),
    ("As {} put it", "quiet storm", "Quiet Storm"),
    ("As {} put it", "Easy Rider", "Easy Rider"),
    ("I agree with {} here", "Will", "Will"),
    ("As {} put it", "John", "John"),
    ("Straße: ask {}", "penfold", "Penfold"),
    ("No. {}, you are wrong", "Will", "Will"),
]


@pytest.mark.parametrize(("text", "written", "name"), MENTIONS)
def test_a_name_in_the_text_becomes_its_authors_hash(tmp_path, text, written, name):
    found = anonymised(dump(tmp_path, body=text.format(written), author=name))
    assert (found.text, found.author) == (text.format(hashed(name)), hashed(name))
    unsigned = anonymised(dump(tmp_path, body=text.format(written), author=None))
    assert unsigned.text == found.text


def test_ordinary_words_stay_beside_the_names(tmp_path):
    words = (
        "Will you take the tram? I will. The fare is 12, a lot. Mark my words: Why The Trams Won "
        "was [deleted]. An easy rider pays at menu/tickets, or asks r/city_life emoticon_smile "
        "On 01.02.2020 10:30, and from 06/2008 - 12/2009, 1 000 000 000 rides cost 0.123456789. "
    )
    assert anonymised(dump(tmp_path, body=words + "Penfold")).text == words + hashed("Penfold")


LINK = "https://link.invalid"
CONTACTS = {
    "Write to jo\\_doe+x@mail.example.org.": f"Write to {LINK}.",
    "I am jo [at] example [dot] org, or @jo@example.social": f"I am {LINK}, or @{LINK}",
    "See https://old.reddit.com/user/Stranger-9/comments!": f"See {LINK}!",
    "See [this](/user/stranger) and redd.it/abc12": f"See [this]({LINK}) and {LINK}",
    "In /r/town/comments/abc12/fares/def34/, or /u/jo/comments/x": f"In {LINK}, or {LINK}",
    "It is +44 (0)20 7946 0123, or +15550100123.": "It is [phone], or [phone].",
    "Try (202) 555-0143 or 1-800-555-0199": "Try [phone] or [phone]",
    "Try 07700 900123, 030/1234567 or 01.99.00.12.34": "Try [phone], [phone] or [phone]",
    "Call me on 5550143.": "Call me on [phone].",
}


def test_no_address_or_phone_number_is_left_by_either_way_of_hiding(tmp_path):
    rows = [comment(f"c{n}", body=text, author=None) for n, text in enumerate(CONTACTS)]
    path = write_rows(tmp_path / "dump", [post(), *rows])
    dg.export(path, output=tmp_path / "shared.jsonl", share=True)
    for threads in (
        dg.read_threads(path, anonymise="salt"),
        dg.read_threads(tmp_path / "shared.jsonl"),
    ):
        assert {c.text for c in next(threads).comments[1:]} == set(CONTACTS.values())


def test_nor_in_a_kept_column(tmp_path):
    kept = {"permalink": "/r/town/comments/p/t/x/", "phone": 5550143, "post_kind": "self_post"}
    extra = anonymised(dump(tmp_path, **kept), keep=list(kept)).extra
    assert extra == {"permalink": LINK, "phone": "[phone]", "post_kind": "self_post"}


def test_a_bot_stays_one_under_one_name(tmp_path):
    found = anonymised(dump(tmp_path, author="TramBot", body="Ask u/trambot"))
    assert is_bot(found) and found.text == f"Ask u/{found.author}"


def test_names_are_not_hashed_twice_nor_in_two_ways(tmp_path):
    path = dump(tmp_path)
    for salt in "ab":
        dg.ingest(path, output=tmp_path / salt, settings=dg.ReadSettings(anonymise=salt))
    dg.export(tmp_path / "a", output=tmp_path / "a.jsonl")
    for inputs, salt, fault in (
        (["a"], "a", "is anonymised already"),
        (["a", "dump"], "a", "two names"),
        (["a", "dump"], None, "two names"),
        (["a", "b"], None, "two names"),
        (["a.jsonl", "dump"], "a", "one person would be two"),
    ):
        with pytest.raises(dg.DebateGraphError, match=fault):
            list(dg.read_threads(*(tmp_path / name for name in inputs), anonymise=salt))


def test_no_stored_file_holds_a_name(tmp_path):
    kept = {
        "link_author": "lurker",
        "to": "Will",
        "mood": {"why": ["Penfold annoys me"]},
        "n": "12",
    }
    path = dump(tmp_path, **kept)
    title = post("r", title="On real_ann", selftext="Penfold?", subreddit="u_real_ann")
    path.write_text(path.read_text() + json.dumps(title) + '\n"Penfold was here"\n')
    settings = dg.ReadSettings(keep=list(kept), anonymise="salt")
    report = dg.ingest(path, output=tmp_path / "c", settings=settings)
    stored = json.dumps([report, pq.read_table(tmp_path / "c/comments").to_pylist()]).lower()
    assert [name for name in ("real_ann", "penfold", "lurker", "will") if name in stored] == []
    root = list(dg.read_threads(tmp_path / "c"))[-1].comments[0]
    assert root.text[: root.title_length] == f"On {hashed('real_ann')}"
    extra = anonymised(path, keep=["to", "n"]).extra
    assert extra == {"to": hashed("Will"), "n": "12"}


def test_offsets_move_with_the_text(tmp_path):
    text = "On real_ann\n\nreal_ann is wrong. Ask u/a_stranger_with_a_long_name. So there."
    spans = ["On real_ann", "ann is wrong.", "Ask u/a_stranger", "So there."]
    adus = [dg.ADU(text.index(span), text.index(span) + len(span)) for span in spans]
    given = dg.Thread("p", [dg.Comment("p", None, "real_ann", text, title_length=11, adus=adus)])
    [thread] = dg.read_threads(write_threads(tmp_path / "t", [given]), anonymise="salt")
    root, ann, stranger = (
        thread.comments[0],
        hashed("real_ann"),
        hashed("a_stranger_with_a_long_name"),
    )
    expected = [f"On {ann}", f"{ann} is wrong.", f"Ask u/{stranger}", "So there."]
    assert [root.text[adu.start : adu.end] for adu in root.adus] == expected
    assert root.text[: root.title_length] == expected[0]
