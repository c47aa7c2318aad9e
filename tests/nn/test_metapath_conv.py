import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import elu, leaky_relu

from debategraph.nn.hetero_encoder import CONVOLUTIONS, HeteroEncoder
from debategraph.nn.metapath_conv import MetaPathConv
from debategraph.nn.metapaths import compose

WRITES, CITES = ("author", "writes", "paper"), ("paper", "cites", "paper")
METADATA = (["author", "paper"], [WRITES, CITES])
pairs = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)))


def edge_index(edges):
    return torch.tensor(edges, dtype=torch.long).reshape(-1, 2).T


def joined(first, second, limit, weights=None, ranks=None):
    edges = {WRITES: first, CITES: second}
    weights = weights or {e: torch.ones(own.shape[1]) for e, own in edges.items()}
    ranks = torch.arange(10_001.0) if ranks is None else ranks
    return compose([[WRITES, CITES]], edges, weights, dict.fromkeys(METADATA[0], ranks), limit)[0]


@given(pairs, pairs)
def test_composition_is_the_join_and_a_pair_weighs_as_its_best_route(first, second):
    weights = {WRITES: torch.rand(len(first)), CITES: torch.rand(len(second))}
    found, strengths = joined(edge_index(first), edge_index(second), 99, weights)
    expected = {}
    for (a, b), v in zip(first, weights[WRITES], strict=True):
        for (c, d), w in zip(second, weights[CITES], strict=True):
            if b == c:
                expected[a, d] = max(expected.get((a, d), 0), float(v * w))
    assert sorted(zip(map(tuple, found.T.tolist()), strengths.tolist(), strict=True)) == sorted(
        expected.items()
    )


def test_a_hub_costs_the_cap_and_keeps_its_heaviest_sources():
    spokes = torch.stack([torch.arange(1, 10_001), torch.zeros(10_000, dtype=torch.long)])
    weights = dict.fromkeys((WRITES, CITES), 1.0 + (spokes[0] == 7))
    found, _ = joined(spokes, spokes.flip(0), 4, weights)
    assert found.shape[1] == 40_000
    assert found[0].unique().tolist() == [7, 9998, 9999, 10_000]


@given(pairs, pairs, st.permutations(range(7)))
def test_the_cap_does_not_depend_on_the_numbering(first, second, order):
    conv = MetaPathConv(3, 4, METADATA, [["writes", "cites"], ["cites"]], max_neighbours=2)
    x = {node: torch.randn(7, 3) for node in METADATA[0]}
    edges, order = {WRITES: edge_index(first), CITES: edge_index(second)}, torch.tensor(order)
    moved = conv(
        {k: v[order] for k, v in x.items()}, {e: order.argsort()[v] for e, v in edges.items()}
    )
    torch.testing.assert_close(moved["paper"], conv(x, edges)["paper"][order])


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_each_layer_reaches_one_edge_further_unless_an_edge_weighs_nothing(layers):
    encoder = HeteroEncoder(3, 4, METADATA, layers=layers, typed=True)
    x = {"author": torch.randn(1, 3), "paper": torch.randn(5, 3, requires_grad=True)}
    edges = {WRITES: edge_index([]), CITES: edge_index([(1, 0), (2, 1), (3, 2), (4, 3)])}
    for weights, reached in (([1, 1, 1, 1.0], layers + 1), ([0.5, 0, 1, 1], 2)):
        out = encoder(x, edges, edge_weight_dict={CITES: torch.tensor(weights)})
        [reach] = torch.autograd.grad(out["paper"][0].sum(), x["paper"])
        assert (reach.abs().amax(1) > 1e-9).tolist() == [i < reached for i in range(5)]


def test_an_option_that_the_layer_lacks_is_named():
    with pytest.warns(UserWarning, match="hgt ignores metapaths"):
        HeteroEncoder(3, 4, METADATA, "hgt", metapaths=[["cites"]])


def test_the_layer_follows_its_formula_on_a_graph_that_is_not_ours():
    conv = MetaPathConv({"author": 3, "paper": 5}, 4, METADATA, [["writes", "cites"], ["cites"]], 2)
    x = {"author": torch.randn(2, 3), "paper": torch.randn(3, 5)}
    edges = {WRITES: edge_index([(0, 0), (1, 0)]), CITES: edge_index([(0, 1), (2, 1)])}
    out, attention = conv.with_attention(x, edges)
    authors, papers = (p(x[t]).view(-1, 2, 4) for p, t in zip(conv.project, x, strict=True))
    for paper, sources in enumerate([([], []), ([*authors], [papers[0], papers[2]]), ([], [])]):
        views = []
        for path, neighbours in zip(conv.attend, sources, strict=True):
            h = torch.stack([*neighbours, papers[paper]])
            scores = (h * path.from_source).sum(2) + (papers[paper] * path.from_target).sum(1)
            views.append(elu((leaky_relu(scores, 0.2).softmax(0)[..., None] * h).sum(0).flatten()))
        semantic = conv.semantic(torch.stack(views)).softmax(0)
        expected = conv.output[1]((semantic * torch.stack(views)).sum(0))
        torch.testing.assert_close(out["paper"][paper], expected)
        torch.testing.assert_close(attention[0].semantic[paper], semantic[0, 0])


@pytest.mark.parametrize(
    ("path", "message"), [(["cite"], "choose from cites"), (["cites", "writes"], "cannot follow")]
)
def test_a_bad_path_is_named(path, message):
    with pytest.raises(ValueError, match=message):
        MetaPathConv(3, 4, METADATA, [path])


@pytest.mark.parametrize("conv", CONVOLUTIONS)
def test_every_convolution_carries_a_message_along_an_edge_and_not_against_it(conv):
    encoder = HeteroEncoder({"author": 3, "paper": 5}, 4, METADATA, conv)
    x = {"author": torch.randn(2, 3, requires_grad=True), "paper": torch.randn(3, 5)}
    out = encoder(x, {WRITES: edge_index([(0, 1)]), CITES: edge_index([])})
    [reach] = torch.autograd.grad(out["paper"].sum(), x["author"])
    assert reach.any(1).tolist() == [True, False]
    assert out["author"].shape == (2, 4)


@given(pairs, pairs)
def test_typed_paths_with_weights_and_groups_follow_the_formula(writes, cites):
    paths = [["writes"], ["cites"], ["writes", "cites"]]
    conv = MetaPathConv(3, 4, METADATA, paths, heads=2, typed=True).double()
    x = {node: torch.randn(7, 3, dtype=torch.double) for node in METADATA[0]}
    edges = {WRITES: edge_index(sorted(set(writes))), CITES: edge_index(sorted(set(cites)))}
    weights = {
        e: torch.rand(i.shape[1]).double().add(0.1).requires_grad_() for e, i in edges.items()
    }
    group = torch.tensor([0, 0, 0, 5, 5, 9, 9])
    found = conv(x, edges, {"paper": group}, weights)["paper"]

    w, c = (x["paper"].new_zeros(7, 7).index_put(tuple(edges[e]), weights[e]) for e in edges)
    authors, papers = (p(x[t]).view(7, 2, 4) for p, t in zip(conv.project, x, strict=True))
    views = []
    for path, h, strength in zip(
        conv.attend, (authors, papers, authors), (w, c, (w[..., None] * c).amax(1)), strict=True
    ):
        scores = (torch.cat([h, papers]) * path.from_source).sum(2)[:, None]
        odds = leaky_relu(scores + (papers * path.from_target).sum(2), 0.2).exp()
        odds = odds * torch.cat([strength, torch.eye(7)])[..., None]
        messages = torch.cat([path.affine[0] * h + path.affine[1], papers])
        views.append(elu(torch.einsum("jih,jhc->ihc", odds / odds.sum(0), messages)).flatten(1))
    views = torch.stack(views, dim=1)
    scores = torch.stack([conv.semantic(views[group == own]).mean(0) for own in group])
    expected = conv.output[1]((scores.softmax(1) * views).sum(1))
    torch.testing.assert_close(found, expected)
    learned = [*weights.values(), *conv.attend.parameters(), *conv.project.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), learned) for y in (found, expected)))


def test_dropout_leaves_a_node_without_neighbours_alone():
    conv = MetaPathConv(3, 4, METADATA, [["cites"]], heads=8, dropout=0.5)
    x, edges = dict.fromkeys(METADATA[0], torch.randn(3, 3)), {CITES: edge_index([(0, 1)])}
    moved = (conv.train()(x, edges)["paper"] - conv.eval()(x, edges)["paper"]).abs().amax(1)
    assert (moved > 1e-6).tolist() == [False, True, False]
