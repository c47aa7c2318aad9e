"""Transforms leave valid graphs, and nothing reads a column for another after them."""

import pytest
import torch
from torch_geometric.data import Batch
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.utils import dropout_edge

import debategraph as dg
from debategraph import transforms as T
from debategraph.data.schema import METADATA, RELATIONS, REVERSE
from debategraph.data.store import graph_thread
from debategraph.data.views import with_held_out_links
from debategraph.models.interface import input_groups
from tests.helpers import assert_same_graph, make_thread

QUICK = dg.TrainSettings(epochs=1, validation=0)
DEPTHS = dg.LabelSettings("column:depth", bins=(2,))


@pytest.fixture(scope="module")
def threads(gold_builder):
    parents = [-1, 0, 1, 2, 1, 0, 5, 6, 6, 0]
    return [gold_builder(make_thread(parents, i, f"t{i}", relations=20)) for i in range(3)]


@pytest.fixture(scope="module")
def scored(workspace):
    return dg.DebateDataset(workspace / "graphs")


def sage():
    return to_hetero(GraphSAGE(-1, 8, num_layers=1), METADATA)


def relations(data):
    ids = data["adu"].id
    return {
        (e, ids[source], ids[target], confidence)
        for e in RELATIONS
        for (source, target), confidence in zip(
            data[e].edge_index.T.tolist(), data[e].confidence.tolist(), strict=True
        )
    }


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    "chain", [[T.DropRelations], [T.PruneSubtrees], [T.DropRelations, T.PruneSubtrees] * 2]
)
def test_a_view_is_a_valid_part_of_its_graph(threads, dataset, chain, batched):
    before = [graph.clone() for graph in threads]
    views = [Batch.from_data_list(threads).to("cpu")] if batched else threads
    for kind in chain:
        views = list(map(kind(0.2), views))
    encoder = dg.DebateEncoder(dataset.features)
    assert all(encoder(view)["comment"].isfinite().all() for view in views)
    views = views[0].to_data_list() if batched else views
    for view, whole, original in zip(views, threads, before, strict=True):
        assert_same_graph(whole, original)
        assert view.validate() and relations(view) <= relations(whole)
        for forward, reverse in REVERSE.items():
            assert torch.equal(view[forward].edge_index.flip(0), view[reverse].edge_index)
        replies = {(c.id, c.parent_id, c.text) for c in graph_thread(whole).comments}
        assert {(c.id, c.parent_id, c.text) for c in graph_thread(view).comments} <= replies
        assert len(view.tokens) == view["comment"].token_count.sum()
    assert 0 < sum(len(relations(v)) for v in views) < sum(len(relations(g)) for g in threads)


def test_pruning_says_which_comments_it_kept(threads):
    batch = Batch.from_data_list(threads)
    view = T.PruneSubtrees(0.3)(batch)["comment"]
    assert len(view.x) < 30 and torch.equal(view.x, batch["comment"].x[view.kept_from])
    with pytest.raises(dg.DebateGraphError, match="prune before AddAuthors"):
        T.PruneSubtrees(0.3)(T.AddAuthors()(batch))
    batch["comment"].weight = torch.ones(30)
    with pytest.raises(dg.DebateGraphError, match="weight was added after batching"):
        T.PruneSubtrees(0.3)(batch)


def test_masking_takes_whole_columns(threads):
    x, view = threads[0]["comment"].x, T.MaskFeatures(0.5)(threads[0])["comment"].x
    masked = (view != x).any(0)
    assert 0.2 < masked[:64].float().mean() < 0.8 and not view[:, masked].any()


def test_dropout_edge_is_told_of_ours(threads, dataset):
    data = threads[0].clone()
    data["Attack"].edge_index, _ = dropout_edge(data["Attack"].edge_index, 0.7)
    for reader in (dg.DebateEncoder(dataset.features), T.DropRelations(0.1)):
        with pytest.raises(dg.DebateGraphError, match=r"dropout_edge.*DropRelations"):
            reader(data)


def test_standardising_uses_the_given_graphs_alone(dataset, scored):
    standardise = T.Standardise(dataset[:4])
    x = Batch.from_data_list(list(dataset[:4]))["comment"].x[:, :64]
    expected = (dataset[5]["comment"].x[:, :64] - x.mean(0)) / x.std(0, correction=0)
    alone = standardise(dataset[5])
    torch.testing.assert_close(alone["comment"].x[:, :64], expected, atol=1e-4, rtol=1e-4)
    assert torch.equal(alone["adu"].x[:, -2:], dataset[5]["adu"].x[:, -2:])
    assert_same_graph(standardise(Batch.from_data_list(list(dataset)))[5], alone)
    for other in (scored[0], alone):
        with pytest.raises(dg.DebateGraphError, match="fitted on graphs with other features"):
            standardise(other)


def test_features_are_chosen_by_name_in_any_order_of_transforms(scored):
    data, names = scored[0], scored.features.columns("comment")
    x = data["comment"].x
    data["comment"].x = torch.cat([x, torch.full((len(x), 1), 7.0)], dim=1)
    view = T.DropFeatures(comment=["meaning", "info.emotion"], adu="meaning")(data)
    view = T.SelectFeatures(comment=["info.stance", "counts.questions"])(view)
    wanted = [i for i, n in enumerate(names) if n == "counts.questions" or "info.stance." in n]
    assert torch.equal(view["comment"].x, data["comment"].x[:, [*wanted, -1]])
    assert torch.equal(view["adu"].x, data["adu"].x[:, -2:])
    groups = input_groups(view).comments
    assert not groups["text"].numel() and torch.equal(groups["counts"], x[:, wanted[:1]])
    hidden = with_held_out_links(view)["comment"].x  # the stance scores would give the links away
    assert not hidden[:, 1:4].any() and torch.equal(hidden[:, 0], x[:, wanted[0]])
    with pytest.raises(
        dg.DebateGraphError, match="unknown comment feature 'count'; choose from counts"
    ):
        T.DropFeatures(comment="count")(data)


def test_our_encoder_takes_zeroed_columns_and_refuses_moved_or_scaled_ones(scored):
    encoder, data = dg.DebateEncoder.from_pretrained(), scored[0]
    zeroed = T.DropFeatures(comment="reading", zero=True)(data)
    blocks, before = (scored.features.named(g.x_dict, "comment") for g in (zeroed, data))
    assert [name for name in blocks if not torch.equal(blocks[name], before[name])] == ["reading"]
    assert not blocks["reading"].any() and encoder(zeroed)["comment"].isfinite().all()
    moved = T.DropFeatures(comment="meaning.0")(data)
    moved["comment"].x = torch.cat([moved["comment"].x, torch.ones(12, 1)], dim=1)  # as wide again
    for view, message in ((moved, "zero=True"), (T.Standardise(scored)(data), "out Standardise")):
        for module in (encoder, encoder.participants):
            with pytest.raises(dg.DebateGraphError, match=message):
                module(view)


def test_any_module_trains_and_is_scored_on_chosen_features(dataset):
    chosen = dataset.with_transform(T.SelectFeatures(comment="counts", adu="is_premise"))
    chosen = chosen.with_transform(T.Standardise(chosen))
    runs = dg.compare(chosen, labels=DEPTHS, models={"sage": sage}, seeds=1, settings=QUICK)
    assert "probe on counts" in runs["model"].to_pylist()
    ours, whole = (
        dg.evaluate(graphs, model=sage(), labels=DEPTHS, text_model=None)["labels (macro-F1)"]
        for graphs in (chosen, dataset)
    )
    assert ours["text"] == whole["text"] and ours["raw features"] != whole["raw features"]
    with pytest.raises(dg.DebateGraphError, match="zero=True"):
        dg.train(chosen, settings=QUICK)


def test_pruned_threads_that_are_larger_than_a_batch_train(dataset):
    settings = dg.TrainSettings(epochs=1, validation=0, batch_size=6)
    pruned = dataset.with_transform(T.PruneSubtrees(0.3))
    model = dg.train(pruned, losses=["infonce"], settings=settings)
    assert model.epochs[1].train["infonce"] > 0
