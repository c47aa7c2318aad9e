from dataclasses import replace

import pytest

import debategraph as dg
from debategraph.storage.formats import BUNDLED


def test_no_look_ahead_from_text_to_vector(sample_threads):
    builder = dg.GraphBuilder()
    encoder = dg.DebateEncoder.from_pretrained()
    thread = sample_threads[0]
    kept = [
        i for i, c in enumerate(thread.comments) if c.id in ("demo1", "d1c01", "d1c02", "d1c03")
    ]
    delta = "> Then give her a free pass.\n\nYou are right, you changed my view! ∆"
    rewritten = [c if i in kept else replace(c, text=delta) for i, c in enumerate(thread.comments)]
    before, after, alone = (
        encoder(builder(replace(thread, comments=comments)))["comment"]
        for comments in (thread.comments, rewritten, [thread.comments[i] for i in kept])
    )
    assert (before[kept] - after[kept]).abs().max() < 1e-5
    assert (before[kept] - alone).abs().max() < 1e-5
    assert (before - after).abs().max() > 0.01


def test_it_refuses_graphs_of_another_backbone(graphs, tmp_path):
    with pytest.raises(dg.DebateGraphError, match=r"backbone longformer:.*bert.*, not bundled"):
        dg.embed(graphs, output=tmp_path / "e.parquet")


def test_weights_are_small_and_carded():
    weights = list(BUNDLED.glob("*/model.safetensors"))
    assert BUNDLED / "encoder/model.safetensors" in weights
    assert sum(path.stat().st_size for path in weights) < 40e6
    assert all(
        "python -m benchmarks.bundle_" in path.with_name("README.md").read_text()
        for path in weights
    )
