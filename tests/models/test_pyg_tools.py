"""PyG's own tools, on our graphs and into our encoder."""

from dataclasses import replace

import pytest
import torch
import torch_geometric.transforms as T
from torch_geometric.data import Batch
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_hetero_masks
from torch_geometric.loader import NodeLoader, RandomNodeLoader
from torch_geometric.nn import HeteroConv, SAGEConv
from torch_geometric.sampler import BaseSampler, HeteroSamplerOutput

import debategraph as dg
from debategraph.data.labelling import resolve
from debategraph.data.schema import EDGE_TYPES, RELATIONS, REVERSE, adu_owners
from debategraph.models.settings import PRESETS
from tests.helpers import make_thread, random_parents

EVERY_CONVOLUTION = pytest.mark.parametrize(
    "encoder", ["default", "plain", "default rgcn", "plain hgt", "plain own"], indirect=True
)


@pytest.fixture(params=["default", "plain"])
def encoder(request, dataset):
    preset, _, conv = request.param.partition(" ")
    settings, own = PRESETS[preset].encoder, None
    if conv == "own":
        own = HeteroConv({e: SAGEConv(64, 64) for e in EDGE_TYPES})
    elif conv:
        settings = replace(settings, conv=conv)
    encoder = dg.DebateEncoder(dataset.features, settings, conv=own).eval()
    encoder.fit_inputs(Batch.from_data_list(list(dataset)))
    return encoder


@pytest.fixture
def data(gold_builder):
    thread = make_thread(random_parents(9, 0), relations=60)
    relations = [replace(r, confidence=0.2 + i % 7 / 10) for i, r in enumerate(thread.relations)]
    return gold_builder(replace(thread, relations=relations))


def close(a, b, tolerance=1e-5):
    torch.testing.assert_close(a, b, atol=tolerance, rtol=0)


@pytest.mark.parametrize("stored", [False, True])
def test_subgraph(encoder, data, dataset, stored):
    data = dataset[0] if stored else data
    first, whole = torch.arange(4), encoder(data)["comment"]
    for more in ({}, {"adu": adu_owners(data) < 4}):
        part = data.subgraph({"comment": first} | more)
        assert part["comment"].id == data["comment"].id[:4]
        close(encoder(part)["comment"], whole[:4])


class Ancestors(BaseSampler):
    """Samples as ``NeighborSampler`` would along ``RepliedBy`` and ``PartOf``, but without pyg-lib."""

    def __init__(self, data):
        self.data = data

    sample_from_edges = None

    def sample_from_nodes(self, inputs):
        data, comments = self.data, inputs.node.tolist()
        parent = dict(data["RepliesTo"].edge_index.T.tolist())
        while comments[-1] in parent:
            comments.append(parent[comments[-1]])
        nodes = {"comment": torch.tensor(comments)}
        nodes["adu"] = torch.isin(adu_owners(data), nodes["comment"]).nonzero()[:, 0]
        numbered = data.clone()
        for store in numbered.edge_stores:
            store.number = torch.arange(store.num_edges)
        part = numbered.subgraph(nodes)
        rows, columns = ({e: part[e].edge_index[i] for e in EDGE_TYPES} for i in (0, 1))
        return HeteroSamplerOutput(
            nodes, rows, columns, part.number_dict, metadata=(inputs.input_id, None)
        )


def test_node_samplers(encoder, data):
    whole = encoder(data)["comment"]
    for seed, part in enumerate(
        NodeLoader(data, Ancestors(data), input_nodes=("comment", torch.arange(9)))
    ):
        for node, key in (("comment", "text"), ("comment", "author"), ("adu", "id")):
            assert part[node][key] == [data[node][key][i] for i in part[node].n_id.tolist()]
        close(encoder(part)["comment"][0], whole[seed])
    parts = list(RandomNodeLoader(data, num_parts=2, shuffle=True))
    assert sorted(i for part in parts for i in part["comment"].id) == sorted(data["comment"].id)


def test_a_checkpoint_opens_with_the_default_torch_load(tmp_path, encoder, data):
    made_from = {"features": encoder.features, "settings": encoder.settings}
    torch.save(made_from | {"weights": encoder.state_dict(), "graph": data}, tmp_path / "c.pt")
    saved = torch.load(tmp_path / "c.pt")
    again = dg.DebateEncoder(saved["features"], saved["settings"]).eval()
    again.load_state_dict(saved["weights"])
    close(again(saved["graph"]), encoder(data))
    assert saved["graph"]["comment"].text[torch.tensor([2])] == [data["comment"].text[2]]


def test_token_states_follow_a_subgraph(dataset, data):
    encoder = dg.DebateEncoder(dataset.features, dg.EncoderSettings("lstm-minus")).eval()
    order = torch.randperm(9)
    close(encoder(data.subgraph({"comment": order}))["comment"], encoder(data)["comment"][order])


def test_the_numbering_of_nodes_changes_nothing(encoder, data):
    orders = {node: torch.randperm(data[node].num_nodes) for node in data.node_types}
    moved = encoder(data.subgraph(orders))
    close(moved, {node: vectors[orders[node]] for node, vectors in encoder(data).items()})


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "transform", [T.AddSelfLoops(), T.RemoveIsolatedNodes(), T.ToUndirected(merge=False)]
)
def test_transforms_that_add_nothing_new(encoder, data, transform):
    close(encoder(transform(data.clone())), encoder(data))


def test_a_lone_post_is_an_isolated_node(encoder, gold_builder):
    empty = T.RemoveIsolatedNodes()(gold_builder(make_thread([-1], adus=0)))
    assert encoder(empty)["comment"].shape == (0, encoder.out_channels)


def test_an_undirected_graph_keeps_its_tree(encoder, data, gold_builder):
    bare = gold_builder(make_thread(random_parents(9, 0)))
    close(encoder(T.ToUndirected()(bare.clone())), encoder(bare))
    assert not torch.allclose(
        *(encoder(own)["comment"] for own in (T.ToUndirected()(data.clone()), data))
    )


@pytest.mark.parametrize("transform", [T.AddSelfLoops(), T.ToUndirected()])
def test_training_on_transformed_graphs(tmp_path, graphs, transform):
    dataset, settings = (
        dg.DebateDataset(graphs, transform=transform),
        dg.TrainSettings(epochs=3, validation=0),
    )
    history = dg.train(dataset, output=tmp_path / "m", settings=settings)
    assert history.epochs[3].train["speakers"] < history.epochs[1].train["speakers"]
    assert dg.embed(dataset, model=tmp_path / "m", output=tmp_path / "e.npy")[0] == 66


def test_deleting_a_relation_deletes_its_reverse(encoder, data):
    none = {e: torch.zeros(0).long() for e in RELATIONS}
    both = none | {REVERSE[e]: index for e, index in none.items()}
    close(encoder(data.edge_subgraph(none)), encoder(data.edge_subgraph(both)))


def test_labels_stay_with_their_nodes_under_a_subgraph(tmp_path, graphs, model):
    def pruned(data):
        return data.subgraph({"comment": torch.arange(data["comment"].num_nodes) != 3})

    dataset = dg.DebateDataset(graphs, transform=pruned)
    data = dataset.with_labels(resolve(dataset, dg.LabelSettings("column:score", bins=(5,))))[0]
    assert data["comment"].y.tolist() == (data["comment"].score >= 5).tolist()
    count, _ = dg.embed(dataset[:1], model=model, output=tmp_path / "e.npy", level="adu")
    assert count == (adu_owners(data) >= 0).sum() < data["adu"].num_nodes


def test_links_that_a_split_holds_out_are_not_seen(encoder, data):
    split = T.RandomLinkSplit(
        0, 0.5, edge_types=list(RELATIONS), rev_edge_types=[REVERSE[e] for e in RELATIONS]
    )
    test, expected = split(data)[2], data.clone()
    for e in RELATIONS:
        held = test[e].edge_label_index[:, test[e].edge_label == 1].T.tolist()
        gone = torch.tensor([pair in held for pair in data[e].edge_index.T.tolist()])
        expected = expected.edge_subgraph({e: ~gone, REVERSE[e]: ~gone})
    close(encoder(test), encoder(expected))


def test_a_mask_of_zero_removes_an_edge(encoder, data):
    kept = {
        e: torch.rand(data[e].num_edges) < 0.5 for e in (*RELATIONS, *map(REVERSE.get, RELATIONS))
    }
    expected, whole = encoder(data.edge_subgraph(kept)), encoder(data)
    set_hetero_masks(encoder, {e: m.float() for e, m in kept.items()}, data.edge_index_dict, False)
    close(encoder(data), expected)
    clear_masks(encoder)
    close(encoder(data), whole)


@EVERY_CONVOLUTION
def test_an_explainer_finds_only_edges_that_the_comment_can_see(encoder, data):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder, self.head = encoder, torch.nn.Linear(encoder.out_channels, 3)

        def forward(self, x_dict, edge_index_dict):
            return self.head(self.encoder(x_dict, edge_index_dict, data.confidence_dict)["comment"])

    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(Model(), GNNExplainer(epochs=3), "model", config, "attributes", "object")
    found = explainer(data.x_dict, data.edge_index_dict, index=2)
    relations = [e for e in data.edge_types if e[0] == e[2] == "adu"]
    used = torch.cat([data[e].edge_index[:, found[e].edge_mask > 0] for e in relations], dim=1)
    assert adu_owners(data)[used].max() == 2


@pytest.mark.parametrize("autocast", [False, True])
@EVERY_CONVOLUTION
def test_bfloat16(encoder, data, autocast):
    exact = encoder(data)["comment"]
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        rounded = (encoder if autocast else encoder.bfloat16())(data)["comment"]
    rounded.sum().backward()
    assert autocast or rounded.dtype == torch.bfloat16
    assert torch.cosine_similarity(exact, rounded.float()).min() > 0.99
