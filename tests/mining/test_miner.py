import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import networkx as nx
import pytest
import torch

import debategraph as dg
from debategraph.building.loading import ModelLoader
from debategraph.data.store import graph_thread
from debategraph.mining.decoding import decode
from debategraph.mining.model import ArgumentMiner, MinerOutput
from debategraph.mining.spans import clause_spans
from debategraph.text import turns
from debategraph.text.backbone import Backbone
from debategraph.text.fast import longformer
from debategraph.text.fast.longformer import QuantisedEncoder, encode_packed
from debategraph.threads import STANCES
from tests.helpers import assert_same_graph, make_thread


@pytest.fixture(scope="module")
def built(sample_threads):
    return dg.GraphBuilder().build_all(sample_threads)


def answer(parent, reply):
    thread = dg.Thread("t", [dg.Comment("p", text=parent), dg.Comment("c", "p", text=reply)])
    thread = graph_thread(dg.GraphBuilder()(thread))
    return thread.comments[1].stance, {r.type for r in thread.relations if not r.is_inner}


def test_clauses():
    text = "But it fails (often), because [a, b](http://x.y/a,b) is well-known."
    clauses = [text[a:b] for a, b in clause_spans(text, (0, len(text)))]
    assert clauses == [
        "But",
        "it fails",
        "often",
        "because",
        "[a, b](http://x.y/a,b) is well-known.",
    ]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("I disagree, since trams cost far more to build.", ("disagree", {"Attack"})),
        ("Exactly. They last for decades, too.", ("agree", {"Support"})),
        ("Thanks! Which city are you in?", ("neutral", set())),
        ("", (None, set())),
    ],
)
def test_plain_replies(reply, expected):
    assert answer("Trams are a better buy than buses.", reply) == expected


def test_an_answer_to_a_question_has_no_edge():
    asked = "I have two offers and cannot decide. How did you choose your supervisor?"
    assert answer(asked, "Talk to their former students. That told me the most.") == (
        "neutral",
        set(),
    )


def test_a_reply_attacks_what_it_quotes(built):
    thread = graph_thread(built[0])
    place = {comment.id: i for i, comment in enumerate(thread.comments)}
    quoting, quoted = (thread.comments[place[name]] for name in ("d1c02", "d1c01"))
    assert min(adu.start for adu in quoting.adus) > quoting.text.index("\n")
    links = (r for r in thread.relations if r.source[0] == place["d1c02"] and not r.is_inner)
    passage = quoted.adus[max(links, key=lambda r: r.confidence).target[1]]
    assert "frequency" in quoted.text[passage.start : passage.end]


def test_edges_agree_with_the_stance_and_form_no_circle(built):
    for thread in map(graph_thread, built):
        assert thread.comments[0].stance is None
        for comment, parent in zip(thread.comments[1:], thread.parents()[1:], strict=True):
            if comment.blank or thread.comments[parent].blank:
                assert comment.stance is None
                continue
            assert sum(p := comment.stance_probabilities) == pytest.approx(1, abs=1e-5)
            assert comment.stance == STANCES[p.index(max(p))]
        inter = [relation for relation in thread.relations if not relation.is_inner]
        assert inter
        for r in inter:
            assert r.target[0] == thread.parents()[r.source[0]]
            assert (
                thread.comments[r.source[0]].stance
                == {"Attack": "disagree", "Support": "agree"}[r.type]
            )
        assert len({(r.source, r.is_inner) for r in thread.relations}) == len(thread.relations)
        assert nx.is_directed_acyclic_graph(
            nx.DiGraph((r.source, r.target) for r in thread.relations)
        )


def test_mine_writes_what_build_stores(built, sample_threads, tmp_path):
    dg.mine(sample_threads[0], output=tmp_path / "t.jsonl")
    [mined], stored = dg.read_threads(tmp_path / "t.jsonl"), graph_thread(built[0])
    assert stored.subreddit == mined.subreddit == sample_threads[0].subreddit is not None
    assert [(c.adus, c.stance) for c in mined.comments] == [
        (c.adus, c.stance) for c in stored.comments
    ]
    assert mined.comments[1].stance_probabilities == pytest.approx(
        stored.comments[1].stance_probabilities, abs=1e-5
    )


def test_one_pass_serves_mining_scores_and_features(built, sample_threads, monkeypatch):
    forward, calls = Backbone.start, []
    monkeypatch.setattr(
        Backbone,
        "start",
        lambda self, pairs, *more: calls.extend(pairs) or forward(self, pairs, *more),
    )
    monkeypatch.setattr(turns, "CHUNK_CHARACTERS", 900)
    assert_same_graph(built[0], dg.GraphBuilder()(sample_threads[0]))
    assert len(calls) == len(sample_threads[0].comments)


def test_features_have_names(built):
    features, data = dg.GraphBuilder().features, built[0]
    columns = features.columns("comment")
    assert len(set(columns)) == data["comment"].x.shape[1]
    assert features.columns("adu")[-3:] == ["meaning.383", "is_premise", "is_title"]
    agree = data["comment"].x[1:, columns.index("info.stance.agree")]
    torch.testing.assert_close(agree, data["comment"].stance_probabilities[1:, 2])


def test_threshold_and_another_backbone(built, sample_threads, building):
    strict = dg.GraphBuilder(backbone=building.backbone, threshold=0.4)(sample_threads[0])
    assert torch.equal(strict["adu"].span, built[0]["adu"].span)
    assert strict["adu"].x.shape[1] == 16 + 2
    kept = built[0]["Support"].confidence >= 0.4
    assert 0 < kept.sum() < len(kept)
    assert torch.equal(strict["Support"].edge_index, built[0]["Support"].edge_index[:, kept])


@pytest.mark.parametrize("words", [3, 400, 720, 1100])
def test_integers_give_nearly_the_states_of_floats(building, words):
    backbone = ArgumentMiner(dg.MinerSettings(building.backbone)).backbone.cpu().eval()
    # The halves differ, so that a token's state shows whether it has seen beyond its reach.
    halves = "cats are good " * (words // 6) + "and dogs bad " * (words // 6)
    pairs = [(halves + "no yes", "the dogs")]
    [exact], [rounded] = (
        backbone(pairs),
        backbone(pairs, partial(QuantisedEncoder(backbone), workers=ThreadPoolExecutor(1))),
    )
    assert torch.cosine_similarity(exact.states, rounded.states).mean() > 0.995


@pytest.mark.parametrize("bf16", [False, True])
def test_packed_windows_give_the_states_and_gradients_of_padded_ones(building, monkeypatch, bf16):
    monkeypatch.setattr(longformer, "has_fast_bf16", lambda: bf16)
    backbone = ArgumentMiner(dg.MinerSettings(building.backbone)).backbone.cpu().requires_grad_()
    pairs = [("cats are good " * n, parent) for n, parent in [(2, "no"), (400, None), (150, "yes")]]
    weight, found = backbone.model.model.encoder.layer[0].attention.self.key.weight, []
    for encode in (None, partial(encode_packed, backbone)):
        states = torch.cat([reading.states for reading in backbone(pairs, encode)])
        found.append([states, *torch.autograd.grad(states[:, 0].mean(), weight)])
    for padded, unpadded in zip(*found, strict=True):
        assert (padded - unpadded).norm() / padded.norm() < (0.1 if bf16 else 1e-4)


@pytest.mark.parametrize(
    "text", ["", "> only a quote", "http://example.org", "😀", "a. " * 400, "a, " * 900]
)
def test_odd_texts_are_mined(text):
    thread = make_thread([-1, 0, 1])
    thread.comments = [replace(comment, text=text) for comment in thread.comments]
    data = dg.GraphBuilder()(thread)
    assert all(torch.isfinite(x).all() for x in (data["comment"].x, data["adu"].x))
    assert text.startswith("a") or not data["adu"].num_nodes


def test_an_unknown_relation_type_is_an_error():
    with pytest.raises(dg.DebateGraphError, match="unknown relation type 'Rebuts'"):
        dg.Relation((0, 0), (0, 1), "Rebuts")


def test_decoding_changes_nothing_and_needs_only_the_parents_cache(sample_threads):
    model, [post, *replies] = (
        ModelLoader("full").frozen_miner().model,
        turns.turns_of(sample_threads[0]),
    )
    together = decode(model, model([post, *replies]), {})
    first = model([post])
    [annotation] = decode(model, first, {})
    output = model(replies, parents={post: first.encoded.sentences})
    apart = [annotation, *decode(model, output, {post: annotation.adus})]
    assert [a.adus.adus for a in apart] == [a.adus.adus for a in together]
    links = [
        [(r.source, r.target, r.type) for a in found for r in a.relations]
        for found in (apart, together)
    ]
    assert links[0] == links[1] != []
    assert not any(comment.adus or comment.stance for comment in sample_threads[0].comments)


def test_token_states_are_freed_as_a_build_goes_on(sample_threads, monkeypatch):
    monkeypatch.setattr(turns, "CHUNK_CHARACTERS", 300)
    builder, alive = dg.GraphBuilder(), []
    for _ in builder.build_groups([thread] for thread in sample_threads):
        alive.append(sum(type(item) is MinerOutput for item in gc.get_objects()))
    assert max(alive) <= 2
