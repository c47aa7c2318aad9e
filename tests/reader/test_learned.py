from dataclasses import replace

import pytest
import torch

import debategraph as dg
from debategraph.graph.schema import graph_thread
from debategraph.legacy.clauses import clause_spans
from debategraph.reader import turns
from debategraph.reader.backbone import Backbone
from tests.helpers import SAMPLE, assert_same_graph, make_thread


@pytest.fixture(scope="module")
def annotated(tmp_path_factory):
    path = tmp_path_factory.mktemp("mined") / "threads.jsonl"
    dg.mine(*SAMPLE, output=path, miner="rules")
    return path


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


@pytest.mark.parametrize("choices", [{}, {"form": "two-text", "decoding": "viterbi"}])
def test_a_trained_miner_learns_its_annotations(tmp_path, annotated, building, choices):
    dg.train_miner(
        annotated, output=tmp_path / "m", settings=dg.MinerSettings(building.backbone, **choices)
    )
    scores = dg.evaluate_miner(annotated, miner=str(tmp_path / "m"))
    assert scores["rules"]["end to end"]["span_exact"] == 1
    learned = scores[str(tmp_path / "m")]
    assert learned["end to end"]["span_exact"] > 0.7
    assert learned["gold spans"]["link_inner"] > 0.8


def test_fine_tuning_moves_and_stores_the_backbone(tmp_path, annotated, building, sample_threads):
    settings = dg.MinerSettings(building.backbone, fine_tune=True)
    dg.train_miner(
        annotated, output=tmp_path / "m", settings=settings, training=dg.TrainSettings(epochs=1)
    )
    moved = (tmp_path / "m").rename(tmp_path / "moved")
    builder = dg.GraphBuilder(building, miner=str(moved))
    assert builder(sample_threads[0])["adu"].is_title.sum() == 1
    before, after = (
        Backbone(b).read([("cats", None)])[0]
        for b in (building.backbone, builder.miner.settings.backbone)
    )
    assert not torch.allclose(before.states, after.states)


def test_the_bundled_miner_on_the_sample(sample_threads):
    thread = graph_thread(dg.GraphBuilder()(sample_threads[0]))
    place = {comment.id: i for i, comment in enumerate(thread.comments)}
    quoting = thread.comments[place["d1c02"]]
    assert min(adu.start for adu in quoting.adus) > quoting.text.index("\n")
    answers = {
        r.source[0]: r
        for r in sorted(thread.relations, key=lambda r: r.confidence)
        if not r.is_inner
    }
    target = thread.comments[place["d1c01"]]
    passage = target.adus[answers[place["d1c02"]].target[1]]
    assert "frequency" in target.text[passage.start : passage.end]
    assert [answers[place[name]].type for name in ("d1c01", "d1c05")] == ["Attack", "Support"]


def test_one_backbone_pass_serves_mining_scores_and_features(sample_threads, monkeypatch):
    read, calls = Backbone.read, []
    monkeypatch.setattr(
        Backbone, "read", lambda self, pairs: calls.extend(pairs) or read(self, pairs)
    )
    whole = dg.GraphBuilder()(sample_threads[0])
    assert len(calls) == len(sample_threads[0].comments)
    monkeypatch.setattr(turns, "CHUNK_CHARACTERS", 900)
    assert_same_graph(whole, dg.GraphBuilder()(sample_threads[0]), tolerance=2e-4)


def test_threshold_and_another_backbone(sample_threads, building):
    usual = dg.GraphBuilder()(sample_threads[0])
    strict = dg.GraphBuilder(backbone=building.backbone, threshold=0.5)(sample_threads[0])
    assert torch.equal(strict["adu"].span, usual["adu"].span)
    assert strict["adu"].x.shape[1] == 16 + 2
    kept = usual["Support"].confidence >= 0.5
    assert 0 < kept.sum() < len(kept)
    assert torch.equal(strict["Support"].edge_index, usual["Support"].edge_index[:, kept])


@pytest.mark.parametrize("text", ["", "> only a quote", "http://example.org", "😀", "a. " * 400])
def test_odd_texts_are_mined(text):
    thread = make_thread([-1, 0, 1])
    thread.comments = [replace(comment, text=text) for comment in thread.comments]
    data = dg.GraphBuilder()(thread)
    assert all(torch.isfinite(x).all() for x in (data["comment"].x, data["adu"].x))
    assert text.startswith("a") or not data["adu"].num_nodes
