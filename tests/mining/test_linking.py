import numpy as np
import pytest
import torch

import debategraph as dg
from debategraph.data.loading import ModelLoader
from debategraph.mining.lexical_features import Cues
from debategraph.mining.heads import LayoutLinker
from debategraph.mining.adu_pairs import MAX_ADUS, Layout
from debategraph.mining.linking import FOUND_WEIGHTS, Choices, inner_links, weigh
from debategraph.mining.alignment import by_sentence
from debategraph.text.turns import Chunk, turns_of

TEXT = "Trams are quiet, and they last. Nothing here. Buses are cheap, but they break."
PARTS = "Trams are quiet", "they last", "Buses are cheap", "they break"


def thread_of(text, parts, kinds):
    adus = [
        dg.ADU(text.index(part), text.index(part) + len(part), kind)
        for part, kind in zip(parts, kinds, strict=True)
    ]
    return dg.Thread("t", [dg.Comment("c", text=text, adus=adus)])


def laid_out(thread):
    [turn] = turns_of(thread)
    adus = turn.comment.adus
    claim = [adu.kind == "claim" for adu in adus]
    layout = Layout(turn.comment, by_sentence(adus, turn.sentences), claim, True)
    return layout, Cues(turn).inner_pairs()


@pytest.fixture
def choices():
    layout, pairs = laid_out(thread_of(TEXT, PARTS, ["claim", "premise"] * 2))
    scored = pairs, np.tile(np.float32([0.04, 0.36]), (len(pairs.source), 1))
    return Choices.inner(layout, scored, {(1, 0): np.array([0, 0.75])})


def by_ends(choices):
    return {(source, target): p.sum() for source, target, p, _ in choices.ranked()}


def test_every_adu_of_a_sentence_shares_in_its_links(choices):
    p = by_ends(choices)
    assert set(p) == {(a, b) for a in range(4) for b in range(4) if a != b}
    assert [p[0, 2], p[0, 3], p[1, 0], p[1, 2]] == pytest.approx([0.2, 0.2, 0.75, 0.05])


@torch.no_grad()
def test_weighing_is_a_product_of_two_distributions(choices):
    linker, before, found = LayoutLinker(), by_ends(choices), choices.candidates
    links = linker([found])
    weigh(linker, [choices], given=False)
    after, (by_text, by_layout) = by_ends(choices), FOUND_WEIGHTS
    rows = np.flatnonzero(found.source == 1)
    text = [before[1, target] for target in found.target[rows]]
    layout = torch.cat([links.log_link[rows, 0], links.log_none[1:2]]).exp().numpy()
    product = np.array([*text, 1 - sum(text)]) ** by_text * layout**by_layout
    expected = product[:-1] / product.sum()
    assert [after[1, target] for target in found.target[rows]] == pytest.approx(expected, rel=1e-4)


def test_sure_links_still_form_a_tree(choices):
    choices.p[:] = 0, 0.9
    links = {source: target for source, target, *_ in inner_links(choices)}
    assert len(links) == 3 == len(list(inner_links(choices)))


def test_a_sentence_of_many_adus_has_few_candidates():
    parts = [f"w{i}," for i in range(300)]
    layout, pairs = laid_out(thread_of(" ".join(parts), parts, ["claim"] * len(parts)))
    assert len(layout.inner(pairs).source) == MAX_ADUS * (MAX_ADUS - 1)


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [("cpcp", {(1, 0), (3, 2)}), ("cppp", {(1, 0), (2, 0), (3, 0)}), ("ppcp", {(1, 2), (3, 2)})],
)
def test_given_premises_back_the_given_claims(kinds, expected):
    thread = thread_of(TEXT, PARTS, [{"c": "claim", "p": "premise"}[kind] for kind in kinds])
    ModelLoader().miner().link(Chunk(turns_of(thread)))
    assert expected <= {(r.source[1], r.target[1]) for r in thread.relations}
