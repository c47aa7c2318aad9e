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


@given(pairs, pairs)
def test_composition_is_the_join(first, second):
    joined = compose([WRITES, CITES], {WRITES: edge_index(first), CITES: edge_index(second)}, 99)
    expected = {(a, d) for a, b in first for c, d in second if b == c}
    assert sorted(map(tuple, joined.T.tolist())) == sorted(expected)


def test_a_hub_costs_the_cap_and_not_the_square():
    spokes = torch.stack([torch.arange(1, 10_001), torch.zeros(10_000, dtype=torch.long)])
    joined = compose([WRITES, CITES], {WRITES: spokes, CITES: spokes.flip(0)}, 4)
    assert joined.shape[1] == 40_000
    assert joined[0].unique().tolist() == [9997, 9998, 9999, 10_000]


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
