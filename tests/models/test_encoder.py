from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch_geometric.data import Batch

import debategraph as dg
from benchmarks.per_path import path_graphs
from debategraph.data.batching import ThreadBatches
from debategraph.models.settings import PRESETS
from tests.helpers import make_thread, random_parents

MIXED = dg.EncoderSettings(
    adu_paths=[("Attack", "AttackedBy"), ("PartOf", "RepliedBy", "Contains")],
    comment_paths=[("RepliedBy", "RepliesTo"), ("Contains", "Attack", "PartOf")],
    max_neighbours=2,
    layers=2,
    weighted=True,
)
VARIANTS = {name: preset.encoder for name, preset in PRESETS.items()} | {"mixed paths": MIXED}
VARIANTS |= {conv: dg.EncoderSettings(conv=conv) for conv in ("hgt", "rgcn")}


@pytest.fixture(params=VARIANTS)
def encoder(request, dataset):
    encoder = dg.DebateEncoder(dataset.features, VARIANTS[request.param]).eval()
    encoder.fit_inputs(Batch.from_data_list(list(dataset)))
    return encoder.requires_grad_(False)


def close(a, b):
    torch.testing.assert_close(a, b, atol=1e-5, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_whole_tree_equals_each_path_alone(encoder, gold_builder, seed):
    """So deleting any other comment changes nothing, whatever relations it takes part in."""
    data = gold_builder(make_thread(random_parents(14, seed), seed, relations=120))
    whole = encoder(data)["comment"]
    for path, graph in path_graphs(data):
        close(encoder(graph)["comment"], whole[path])


def test_rewriting_a_later_comment_changes_only_its_subtree(encoder, builder, sample_threads):
    thread = deepcopy(sample_threads[0])
    before = encoder(builder(thread))["comment"]
    next(c for c in thread.comments if c.id == "d1c04").text = "No. You changed my view! Delta."
    moved = (encoder(builder(thread))["comment"] - before).abs().amax(1) > 1e-5
    assert [c.id for c, m in zip(thread.comments, moved, strict=True) if m] == ["d1c04", "d1c05"]


def test_a_non_causal_encoder_does_look_ahead(dataset):
    encoder = dg.DebateEncoder(dataset.features, dg.EncoderSettings(causal=False)).eval()
    _, graph = next(path_graphs(dataset[0]))
    assert (encoder(graph)["comment"][0] - encoder(dataset[0])["comment"][0]).abs().max() > 1e-3


def test_batch_mates_change_nothing(encoder, dataset, gold_builder):
    graphs = [gold_builder(make_thread([-1], adus=0)), dataset[2], dataset[0]]
    for order in (graphs, graphs[::-1]):
        together = encoder(Batch.from_data_list(order))
        for node in ("comment", "adu"):
            close(together[node], torch.cat([encoder(data)[node] for data in order]))


def test_authors_scores_and_times_are_not_inputs(encoder, builder, sample_threads):
    thread = sample_threads[0]
    blank = [replace(c, author=None, score=None, created_utc=None) for c in thread.comments]
    close(encoder(builder(thread)), encoder(builder(replace(thread, comments=blank))))


def test_pieces_of_a_thread_give_the_whole_threads_vectors(encoder, dataset):
    whole = dict(zip(dataset[0]["comment"].id, encoder(dataset[0])["comment"], strict=True))
    batches = ThreadBatches(dataset[:1], 3)
    for batch in map(batches.load, batches.plan()):
        node = batch["comment"]
        for name, vector, owned in zip(
            node.id[0], encoder(batch)["comment"], node.owned, strict=True
        ):
            if owned:
                close(vector, whole.pop(name))
    assert not whole


@pytest.mark.parametrize("conv", ["metapath", "hgt", "rgcn"])
@pytest.mark.parametrize("blocks", [False, True])
def test_without_adus_nothing_of_them_reaches_a_comment(dataset, gold_builder, conv, blocks):
    settings = dg.EncoderSettings(conv=conv, adus=False, blocks=blocks)
    encoder = dg.DebateEncoder(dataset.features, settings).eval()
    thread = make_thread(random_parents(8, 0), relations=40)
    bare = replace(thread, comments=[replace(c, adus=[]) for c in thread.comments], relations=[])
    close(*(encoder(gold_builder(own))["comment"] for own in (thread, bare)))


def test_a_deep_chain_is_read_a_bounded_number_of_times(tmp_path, building):
    chain = make_thread(range(-1, 599), adus=0)
    dg.build([chain], output=tmp_path / "g", settings=building)
    for ancestors in (None, 8):
        batches = ThreadBatches(dg.DebateDataset(tmp_path / "g"), 10, ancestors=ancestors)
        owned = torch.cat([batches.load(plan)["comment"].owned for plan in batches.plan()])
        assert owned.sum() == 600
        assert len(owned) < 3 * 600


def test_dicts_give_what_the_graph_gives(model, dataset):
    encoder, data = dg.DebateEncoder.from_pretrained(model), dataset[0]
    close(encoder(data.x_dict, data.edge_index_dict, data.confidence_dict), encoder(data))
    with pytest.warns(UserWarning, match="confidence_dict"):
        encoder(data.x_dict, data.edge_index_dict)
    usual = dg.DebateEncoder(dataset.features, dg.EncoderSettings(weighted=False)).eval()
    close(usual(data.x_dict, data.edge_index_dict), usual(data))
    weights = encoder.encode(data).blocks["speaker_weights"]
    close(weights.sum(1), torch.ones(12))
    assert weights[0].tolist() == [1, 0, 0, 0, 0, 0]


def test_saved_and_loaded(encoder, dataset, tmp_path):
    encoder.save_pretrained(tmp_path / "m")
    close(dg.DebateEncoder.from_pretrained(tmp_path / "m")(dataset[0]), encoder(dataset[0]))


def test_graphs_with_other_features_are_refused(model, building, tiny_bert, sample_threads):
    data = dg.GraphBuilder(building, backbone=f"{tiny_bert}@1")(sample_threads[0])
    with pytest.raises(dg.DebateGraphError, match=r"backbone .*@1, not longformer:"):
        dg.DebateEncoder.from_pretrained(model)(data)
