import numpy as np
import pytest
import torch

import debategraph as dg
from debategraph.building.loading import ModelLoader
from debategraph.mining.adu_pairs import MAX_ADUS, CommentAdus, inner_adu_pairs
from debategraph.mining.heads import LayoutLinker
from debategraph.mining.lexical_features import inner_pairs
from debategraph.mining.linking import (
    ANNOTATED_WEIGHTS,
    choose_inner_links,
    inner_probabilities,
    weigh_by_layout,
)
from debategraph.text.turns import Chunk, turns_of

TEXT = "Trams are quiet, and they last. Nothing here. Buses are cheap, but they break."
PARTS = "Trams are quiet", "they last", "Buses are cheap", "they break"


def thread_of(text, parts, kinds):
    adus = [
        dg.ADU(text.index(part), text.index(part) + len(part), kind)
        for part, kind in zip(parts, kinds, strict=True)
    ]
    return dg.Thread("t", [dg.Comment("c", text=text, adus=adus)])


def pairs_of(thread):
    [turn] = turns_of(thread)
    return inner_adu_pairs(CommentAdus(turn, turn.comment.adus), *inner_pairs([turn]))


@pytest.fixture
def scored():
    pairs = pairs_of(thread_of(TEXT, PARTS, ["claim", "premise"] * 2))
    by_sentences = np.tile(np.float32([0.04, 0.36]), (6, 1))
    return pairs, inner_probabilities(pairs, by_sentences, {(1, 0): np.array([0, 0.75])})


def by_ends(pairs, probabilities):
    return {pairs.ends(pair): row.sum() for pair, row in enumerate(probabilities)}


def test_every_adu_of_a_sentence_shares_in_its_links(scored):
    p = by_ends(*scored)
    assert set(p) == {(a, b) for a in range(4) for b in range(4) if a != b}
    assert [p[0, 2], p[0, 3], p[1, 0], p[1, 2]] == pytest.approx([0.2, 0.2, 0.75, 0.05])


@torch.no_grad()
def test_weighing_is_a_product_of_two_distributions(scored):
    linker, before, pairs = LayoutLinker(), by_ends(*scored), scored[0]
    links = linker([pairs])
    after = by_ends(*weigh_by_layout(linker, {0: scored})[0])
    by_text, by_layout = ANNOTATED_WEIGHTS
    rows = np.flatnonzero(pairs.source == 1)
    text = [before[1, target] for target in pairs.target[rows]]
    layout = torch.cat([links.log_link[rows, 0], links.log_none[1:2]]).exp().numpy()
    product = np.array([*text, 1 - sum(text)]) ** by_text * layout**by_layout
    expected = product[:-1] / product.sum()
    assert [after[1, target] for target in pairs.target[rows]] == pytest.approx(expected, rel=1e-4)


def test_sure_links_still_form_a_tree(scored):
    pairs, probabilities = scored
    probabilities[:] = 0, 0.9
    links = list(choose_inner_links(pairs, probabilities))
    assert len({source for source, *_ in links}) == 3 == len(links)


def test_a_sentence_of_many_adus_has_few_candidates():
    parts = [f"w{i}," for i in range(300)]
    pairs = pairs_of(thread_of(" ".join(parts), parts, ["claim"] * len(parts)))
    assert len(pairs.source) == MAX_ADUS * (MAX_ADUS - 1)


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [("cpcp", {(1, 0), (3, 2)}), ("cppp", {(1, 0), (2, 0), (3, 0)}), ("ppcp", {(1, 2), (3, 2)})],
)
def test_given_premises_back_the_given_claims(kinds, expected):
    thread = thread_of(TEXT, PARTS, [{"c": "claim", "p": "premise"}[kind] for kind in kinds])
    ModelLoader().miner().link(Chunk(turns_of(thread)))
    assert expected <= {(r.source[1], r.target[1]) for r in thread.relations}
