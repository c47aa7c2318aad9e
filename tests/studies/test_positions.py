"""Positions on a proposition. A stand-in for the direction model goes by the words "hooray" and "boo"."""

import json
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import debategraph as dg
from debategraph.cli import app
from debategraph.mining.direction import Directions
from debategraph.studies.positions import remarks, tables
from debategraph.studies.positions.leanings import evidence_so_far, thread_evidence
from debategraph.studies.positions.remarks import Remark, Sentence
from debategraph.studies.replies import Reply
from debategraph.threads import ADU, STANCES
from tests.debates import debate

PROPOSITION = "Buses should be free."
FOR = "Free buses cut traffic jams, hooray."
AGAINST = "Free buses make traffic jams worse, boo."
SCRIPT = "Free buses <script>alert(1)</script> cost taxpayers money, boo."
THREADS = [
    debate(
        "bus",
        ("ann", FOR),
        (0, "bob", "disagree", AGAINST),
        (0, "cat", "agree", "Well said, frankly."),
        (0, "dan", "neutral", "My sister bakes sourdough."),
        (0, "BusBot", "agree", FOR.replace("cut", "ease")),
        (1, None, "agree", SCRIPT),
        (0, "eve", "neutral", ""),
        (0, "gil", "neutral", f"> {FOR}\n\nMy sister bakes sourdough."),
    ),
    debate("fare", ("ANN", "Free buses will cut the traffic jams, hooray.")),
    debate("cats", ("fay", "Cats sleep all day, hooray."), (0, "bob", "disagree", "Dogs do, boo.")),
    debate(
        "turn",
        ("hal", "Are buses free here?"),
        *((0, "ivy", "neutral", f"Fares on bus {n} should go, hooray.") for n in (1, 2, 3)),
        *((0, "ivy", "neutral", f"Bus {n} should not be free, boo.") for n in (4, 5, 6)),
    ),
]


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("positions")
    dg.build(THREADS, output=folder, settings=dg.BuildSettings(miner="gold", scores=("none",)))
    return folder


@pytest.fixture(autouse=True)
def asked(monkeypatch):
    texts = []

    def read(pairs, advance=None):
        texts.extend(text for text, _ in pairs)
        sides = torch.tensor([("hooray" in text, "boo" in text) for text, _ in pairs]) * 0.94 + 0.02
        pro, con = sides.T
        return Directions(torch.stack([pro, 1 - pro - con, con], dim=1), sides)

    for module in (remarks, tables):
        monkeypatch.setattr(module, "direction_model", lambda: read)
    return texts


def by(table, *key):
    return {tuple(row[name] for name in key): row for row in table.to_pylist()}


def test_only_own_words_on_the_subject_are_read_and_the_rest_is_accounted_for(graphs, asked):
    comments = by(dg.positions(graphs, PROPOSITION).comments, "id")
    assert len(comments) == sum(len(thread.comments) for thread in THREADS)
    assert (comments["bus",]["p_pro"], comments["bus1",]["p_con"]) == pytest.approx((0.96, 0.96))
    reasons = [comments[id,]["not_read"] for id in ("bus3", "bus4", "bus6", "cats", "turn")]
    assert reasons == ["off_subject", "bot", "no_text", "off_subject", "off_subject"]
    assert comments["cats",]["p_pro"] is None
    assert not comments["bus7",]["p_pro"] or comments["bus7",]["p_pro"] < 0.5  # it only quotes
    assert not any("Cats" in text or ">" in text[:1] for text in asked)


def test_a_position_joins_words_and_exchanges(graphs):
    result = dg.positions(graphs, proposition=PROPOSITION)
    position = {
        k: row["position"] for k, row in by(result.participants, "thread_id", "author").items()
    }
    assert position["bus", "ann"] > position["bus", "cat"] > 0 > position["bus", "bob"]
    assert [position[key] for key in [("bus", "dan"), ("cats", "fay"), ("cats", "bob")]] == [
        None
    ] * 3
    assert ("bus", "BusBot") not in position
    ann = by(result.authors, "author")["ann",]
    assert (ann["threads"], ann["threads_pro"], ann["threads_con"]) == (2, 2, 0)
    assert ann["position"] > position["fare", "ann"]


def test_one_who_changes_sides_is_seen_to_move(graphs):
    result = dg.positions(graphs, PROPOSITION)
    moved = [
        (row["author"], row["moved_at"]) for row in result.participants.to_pylist() if row["moved"]
    ]
    assert moved == [("ivy", 4)]
    rounds = [row["position"] for row in result.rounds.to_pylist() if row["author"] == "ivy"]
    assert rounds[2] > rounds[3] > rounds[4] > 0
    assert rounds[5] is None


def test_a_point_has_its_count_and_its_rebuttal(graphs):
    points = dg.positions(graphs, PROPOSITION).arguments.to_pylist()
    [jams] = [row for row in points if row["side"] == "pro" and "jams" in row["text"]]
    assert (jams["count"], jams["authors"], jams["threads"]) == (2, 1, 2)
    assert (jams["rebuttal"], jams["rebuttal_comment_id"]) == (AGAINST, "bus1")
    assert all(("hooray" in row["text"]) == (row["side"] == "pro") for row in points)


def test_under_a_limit_everyone_is_heard_once_before_anyone_twice(graphs):
    everything = dg.positions(graphs, PROPOSITION, limit=None).comments.to_pylist()
    voices = {(row["thread_id"], row["author"]) for row in everything if not row["not_read"]}
    comments = dg.positions(graphs, PROPOSITION, limit=len(voices)).comments.to_pylist()
    assert {(row["thread_id"], row["author"]) for row in comments if not row["not_read"]} == voices
    assert [row["not_read"] for row in comments].count("over_limit") == 5


def test_a_subject_that_nobody_speaks_of_gives_no_position(graphs, tmp_path, asked):
    result = dg.positions(graphs, "Quantum chromodynamics is incomplete.", output=tmp_path / "none")
    assert (asked, len(result.arguments)) == ([], 0)
    assert set(result.participants["position"].to_pylist()) == {None}
    assert "Read 0 of 18 comments" in (tmp_path / "none/positions.html").read_text()


def test_the_command_writes_tables_and_a_page_in_which_text_stays_text(graphs, tmp_path, capsys):
    command = ["positions", str(graphs), PROPOSITION, "-o", str(tmp_path / "out")]
    app(command, standalone_mode=False)
    assert "For, in 2 comments: Free buses" in capsys.readouterr().out
    participants = pd.read_csv(tmp_path / "out/participants.csv")
    assert participants.set_index(["thread_id", "author"]).position["bus", "bob"] < 0
    assert json.loads((tmp_path / "out/positions.json").read_text())["proposition"] == PROPOSITION
    assert "`p_con`" in (tmp_path / "out/codebook.md").read_text()
    page = (tmp_path / "out/positions.html").read_text()
    assert "&lt;script&gt;alert" in page
    assert "<script>alert" not in page
    assert "At first for" in page
    with pytest.raises(dg.DebateGraphError, match="overwrite"):
        app(command, standalone_mode=False)


@pytest.mark.parametrize(
    ("proposition", "cause"),
    [
        ("", "no proposition"),
        ("buses", "no proposition"),
        ("Why ride?", "no proposition"),
        ("Buses are good. " * 20, "over the limit"),
    ],
)
def test_what_is_no_proposition_is_refused(graphs, proposition, cause):
    with pytest.raises(dg.DebateGraphError, match=cause):
        dg.positions(graphs, proposition)


def test_a_clause_is_read_with_its_sentence(tmp_path, asked):
    text = "They say buses should be free, but that is nonsense. My sister bakes sourdough."
    thread = debate("t", ("ann", text))
    thread.comments[0] = replace(thread.comments[0], title_length=0, adus=[ADU(9, 29)])
    settings = dg.BuildSettings(miner="gold", scores=("none",))
    dg.build([thread], output=tmp_path / "graphs", settings=settings)
    dg.positions(tmp_path / "graphs", PROPOSITION)
    assert asked == ["They say buses should be free, but that is nonsense."]


def placed(folder, threads, proposition):
    dg.build(threads, output=folder, settings=dg.BuildSettings(miner="gold", scores=("none",)))
    authors = dg.positions(folder, proposition).authors.to_pylist()
    return {row["author"] for row in authors if row["position"]}


KNIVES = debate(
    "knives",
    ("ann", "Knives should be banned in public."),
    (0, "bob", "disagree", "A ban on knives only disarms honest people."),
    (1, "cat", "disagree", "Knives kill hundreds a year, so ban them."),
    (2, "dan", "agree", "Well said, frankly."),
)
TOBACCO = debate(
    "tobacco",
    ("eve", "What do you make of smoking?"),
    (0, "fay", "neutral", "Cigarettes should be banned in public."),
    (1, "gil", "disagree", "Smokers have rights too, so leave them alone."),
)


@pytest.mark.parametrize(
    ("proposition", "expected"),
    [
        ("Knives should be banned in public", {"ann", "bob", "cat", "dan"}),
        ("Rubber knives should be banned", set()),
        ("Chewing gum should be banned in public", set()),
    ],
)
def test_like_words_on_another_subject_place_nobody(tmp_path, monkeypatch, proposition, expected):
    monkeypatch.undo()  # the real model, whose "neither" counts
    assert placed(tmp_path, [KNIVES, TOBACCO], proposition) == expected


def test_a_synonym_names_the_subject_too(tmp_path, monkeypatch):
    monkeypatch.undo()
    assert {"fay"} <= placed(tmp_path, [KNIVES, TOBACCO], "Tobacco should be banned in public")


def test_an_aside_places_its_author_and_not_those_around_it(tmp_path):
    thread = debate(
        "bread",
        ("ann", "My sister bakes sourdough."),
        *((0, "dan", "neutral", f"Loaf {n} of mine was flat.") for n in range(6)),
        (0, "bob", "disagree", "Buses should be free, hooray."),
        (7, "cat", "disagree", "Rye flour makes a heavy loaf."),
    )
    assert placed(tmp_path, [thread], PROPOSITION) == {"bob"}


def test_a_reason_under_the_proposition_is_read_though_it_names_no_subject(tmp_path):
    reason = "Maintenance suffers once the income from sales is gone, boo."
    thanks = (0, "cat", "neutral", "Thanks, I had not thought about the drivers, boo.")
    thread = debate("t", ("ann", PROPOSITION), (0, "bob", "neutral", reason), thanks)
    assert placed(tmp_path, [thread], PROPOSITION) == {"bob"}


def test_whether_a_comment_is_on_the_subject_does_not_depend_on_later_ones(tmp_path):
    opening = [("ann", "My sister bakes sourdough."), (0, "bob", "neutral", "Pay nothing, hooray.")]
    later = [(1, f"rider{n}", "neutral", FOR.replace("jams", f"jams {n}")) for n in range(9)]
    found = placed(tmp_path, [debate("t", *opening, *later)], PROPOSITION)
    assert "rider0" in found
    assert "bob" not in found


def test_the_page_names_threads_and_opens_sources_with_their_rebuttals(tmp_path):
    thread = debate(
        "t9",
        ("ann", "Free buses & <trams>?"),
        (0, "bob", "neutral", f"My sister bakes sourdough. {FOR}"),
        (1, "cat", "disagree", "Nonsense, <i>look</i> at Tallinn."),
        (1, "dan", "agree", "Well said, frankly."),
    )
    thread.comments[1].adus = [ADU(27, 27 + len(FOR))]
    placed(tmp_path / "graphs", [thread], PROPOSITION)
    dg.positions(tmp_path / "graphs", PROPOSITION, output=tmp_path / "out")
    page = (tmp_path / "out/positions.html").read_text()
    source = page[page.index("<details") : page.index("</details>")]
    assert "Free buses &amp; &lt;trams&gt;?</bdi>”; 1 reply disagrees" in source
    assert f"My sister bakes sourdough. <mark>{FOR}</mark>" in source
    assert "Nonsense, &lt;i&gt;look&lt;/i&gt; at Tallinn." in source
    assert "Well said" not in source
    assert "<td><bdi>Free buses &amp; &lt;trams&gt;?</bdi>" in page


def random_remarks(seed):
    rng, made = random.Random(seed), []
    for i in range(20):
        remark = Remark("t", str(i), rng.choice(["a", "b", "c", "d", None]), None)
        remark.sentences = [Sentence("", np.zeros(1), 1.0)]
        remark.pro, remark.con = rng.random() / 2, rng.random() / 2
        parent = rng.choice(made) if made else None
        if parent and (parent.author is None or parent.author != remark.author):
            stance = rng.choice(STANCES)
            remark.parent = parent
            remark.reply = Reply(i, 0, stance, tuple(float(s == stance) for s in STANCES), False)
        made.append(remark)
    return made


@given(st.integers(0, 1000), st.integers(1, 19))
def test_a_round_does_not_depend_on_what_was_posted_later(seed, count):
    made = random_remarks(seed)
    before = list(evidence_so_far(made))
    for remark in made[count:]:
        remark.pro, remark.con = remark.con, remark.pro
    after = list(evidence_so_far(made))
    assert before[:count] == after[:count]
    assert before[count:] != after[count:]


@given(st.integers(0, 1000))
def test_the_opposite_readings_give_the_opposite_positions(seed):
    made = random_remarks(seed)
    before = thread_evidence(made)
    for remark in made:
        remark.pro, remark.con = remark.con, remark.pro
    assert thread_evidence(made) == pytest.approx({a: -value for a, value in before.items()})
