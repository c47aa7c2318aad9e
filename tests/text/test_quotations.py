"""Text that is repeated from an earlier comment is a quotation, marked or not."""

import pytest
import torch

import debategraph as dg
from debategraph.text.turns import turns_of
from debategraph.training.miner.task import annotated_examples
from tests.debates import debate

SAID = "Trams carry more people than buses ever will."
POST = f"{SAID} They last. Everyone knows that. I agree."
OWN = "That is simply false, since buses can run more often."


def own_sentences(reply, above=()):
    comments = [dg.Comment("0", text=POST)]
    for text in (*above, reply):
        comments.append(dg.Comment(str(len(comments)), comments[-1].id, text=text))
    return [reply[a:b] for a, b in turns_of(dg.Thread("t", comments))[-1].sentences]


@pytest.mark.parametrize(
    "quotation",
    [
        SAID,
        f'"{SAID.upper()}"',
        f"Originally posted by Ann: {SAID}",
        f"[QUOTE=ann]{SAID} They last.",
        "...carry more people than buses ever will.",
        "Everyone knows that.",
    ],
)
def test_a_copy_of_the_parent_is_not_the_repliers(quotation):
    assert own_sentences(f"{quotation}\n{OWN}") == [OWN]


def test_nor_is_a_copy_of_an_ancestor():
    assert own_sentences(f"{SAID} {OWN}", above=["Why?", "Because."]) == [OWN]


@pytest.mark.parametrize(
    "reply",
    ["I agree.", f"I doubt that {SAID.lower()}", "Trams carry fewer people than buses ever will."],
)
def test_like_words_can_be_ones_own(reply):
    assert own_sentences(reply) == [reply]


@pytest.mark.parametrize("miner", ["bundled", "rules"])
def test_no_sentence_attacks_its_own_copy(miner):
    thread = debate("t", ("ann", SAID), (0, "bob", "disagree", f"{SAID}\n{OWN}"))
    graph = dg.GraphBuilder(miner=miner)(thread)
    assert len(graph["Attack"].confidence) > 0
    assert (graph["adu"].span[1:, 0] > len(SAID)).all()


def test_a_miner_is_not_taught_that_a_copy_argues():
    thread = debate("t", ("ann", SAID), (0, "bob", "disagree", SAID))
    assert [example.units for example in annotated_examples(thread)] == [{0: [0]}, {}]


def test_a_copy_from_another_branch_is_no_finding_and_moves_no_feature(building, builder, tmp_path):
    def thread(first):
        return debate("t", ("ann", POST), (0, "bob", "agree", first), (0, "cy", "agree", OWN))

    copied, alone = builder(thread(OWN)), builder(thread("Quite so."))
    torch.testing.assert_close(copied["comment"].x[2], alone["comment"].x[2])
    dg.build(thread(OWN), output=tmp_path, settings=building)
    adus = dg.table(tmp_path, name="adus").to_pylist()
    assert [adu["id"] for adu in adus if adu["is_quotation"]] == ["t2:0"]
    assert "t2:0" not in dg.table(tmp_path, name="relations")["source_id"].to_pylist()
