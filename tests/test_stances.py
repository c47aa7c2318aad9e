"""A reply gets a stance only where there is something behind it."""

import pytest
import torch

import debategraph as dg
from debategraph.stances import is_bot
from tests.debates import debate

POST = "Trams are better than buses, because they carry more people."
NO = "No, that is completely wrong. Trams cost far too much."


def thread_of(*comments, id="t"):
    """Each comment is (parent, author, text), with other fields in a dict after them."""
    made = []
    for i, (parent, author, text, *more) in enumerate(comments):
        parent_id = None if parent is None else f"c{parent}"
        made.append(dg.Comment(f"c{i}", parent_id, author, text, **dict(*more)))
    return dg.Thread(id, made)


CASES = {
    "parent_has_no_text": [(None, None, "", {"placeholder": True}), (0, "bob", NO)],
    "parent_unknown": [(None, "ann", POST), (0, "bob", NO, {"orphan": True})],
    "no_text": [(None, "ann", POST), (0, "bob", "", {"deleted": True})],
    "other_language": [
        (None, "ann", "Straßenbahnen sind besser als Busse, weil sie mehr Leute befördern."),
        (0, "bob", "Nein."),
    ],
    "bot": [(None, "ann", POST), (0, "AutoModerator", NO)],
    "self_reply": [(None, "ann", POST), (0, "Ann", NO)],
    "sound": [(None, "ann", POST), (0, "bob", NO)],
}


@pytest.mark.parametrize("miner", ["bundled", "rules"])
def test_replies_with_nothing_behind_a_stance_get_none_and_are_counted(miner, tmp_path):
    threads = [thread_of(*comments, id=reason) for reason, comments in CASES.items()]
    report = dg.build(threads, output=tmp_path, settings=dg.BuildSettings(miner=miner))
    assert [report["built"].get(reason) for reason in CASES] == [1] * 6 + [None]
    replies = [row for row in dg.table(tmp_path, name="comments").to_pylist() if row["depth"]]
    assert {row["thread_id"]: (row["no_stance"], row["stance"]) for row in replies} == {
        reason: (None, "disagree") if reason == "sound" else (reason, None) for reason in CASES
    }
    assert [row["stance.disagree"] for row in replies if row["no_stance"]] == [None] * 6
    links = dg.table(tmp_path, name="relations", min_confidence=0).to_pylist()
    assert {row["thread_id"] for row in links if not row["is_inner"]} == {"sound"}
    assert dg.table(tmp_path, name="author_pairs")["replies"].to_pylist() == [1]


def test_mined_threads_keep_their_reasons(tmp_path):
    dg.mine(thread_of(*CASES["other_language"]), output=tmp_path / "t.jsonl")
    settings = dg.BuildSettings(miner="gold")
    dg.build(tmp_path / "t.jsonl", output=tmp_path / "g", settings=settings)
    reply = dg.table(tmp_path / "g", name="comments").to_pylist()[1]
    assert (reply["stance"], reply["no_stance"]) == (None, "other_language")


@pytest.mark.parametrize(
    ("text", "unreadable"),
    [
        ("不，这完全是错的。", True),
        ("Это совсем не так.", True),
        ("Eso no es cierto, te equivocas.", True),
        ("lol", False),
        ("No.", False),
        ("Hahahahahah", False),
        ("https://example.org/das/ist/nicht/wahr/und/falsch 100%", False),
    ],
)
def test_one_reply_in_an_english_thread(builder, text, unreadable):
    graph = builder(thread_of((None, "ann", POST), (0, "bob", text)))
    assert graph["comment"].unreadable.tolist() == [False, unreadable]


def test_who_wrote_a_reply_does_not_reach_its_features_or_edges():
    builder = dg.GraphBuilder()
    own, other = (builder(thread_of(*CASES[reason])) for reason in ("self_reply", "sound"))
    assert (own["comment"].stance[1], other["comment"].stance[1]) == (-1, 0)
    torch.testing.assert_close(own.x_dict, other.x_dict)
    torch.testing.assert_close(own.edge_index_dict, other.edge_index_dict)


def test_a_bot_is_in_no_camp(tmp_path, building):
    replies = [
        (0, "bob", "disagree", "No."),
        (1, "DeltaBot", "agree", "So."),
        (2, "cy", "agree", "Ha."),
    ]
    settings = dg.BuildSettings(building.backbone, miner="gold")
    dg.build(debate("t", ("ann", POST), *replies), output=tmp_path, settings=settings)
    people = dg.table(tmp_path, name="participants").to_pylist()
    assert {p["author"]: p["camp"] for p in people if p["side"]} == {"ann": "for", "bob": "against"}


@pytest.mark.parametrize(
    ("author", "text", "bot"),
    [
        ("deltabot", "", True),
        ("LinkFixerBot2", "", True),
        ("haiku_bot", "", True),
        ("science-ModTeam", "", True),
        ("3fa9c1", "*I am a bot, and this action was performed automatically.*", True),
        ("3fa9c1", "Here it is.\n\n^(I'm a bot)", True),
        ("3fa9c1", "Confirmed: 1 delta awarded to /u/someone.", True),
        ("Talbot", "So you think I am a bot, do you?", False),
        ("ROBOT_fan", "I'm a botanist.", False),
    ],
)
def test_bots_are_known_by_their_name_or_their_words(author, text, bot):
    assert is_bot(dg.Comment("c", author=author, text=text)) == bot
