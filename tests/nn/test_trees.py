import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from debategraph.nn.trees import TreeLSTM, depths, is_at_or_above, signed_codes
from tests.helpers import random_parents


def path_to(parents, node):
    return [*path_to(parents, parents[node]), node] if node >= 0 else []


@given(st.integers(1, 30), st.integers(0, 99))
def test_ancestry_and_context_match_walking_each_path(size, seed):
    parents = random_parents(size, seed)
    parent, x, lstm = torch.tensor(parents), torch.randn(size, 3), TreeLSTM(3, 4)
    plain = torch.nn.LSTM(3, 4)
    plain.load_state_dict({f"{k}_l0": v for k, v in lstm.cell.state_dict().items()})
    context, everyone = lstm(x, parent), torch.arange(size)
    for node in range(size):
        path = path_to(parents, node)
        torch.testing.assert_close(context[node], plain(x[path])[0][-1])
        above = is_at_or_above(parent, depths(parent), everyone, torch.full((size,), node))
        assert everyone[above].tolist() == path


@pytest.mark.parametrize("seed", range(3))
def test_the_cosine_of_signed_codes_is_the_product_along_the_walk(seed):
    parents, evidence = random_parents(12, seed), torch.randn(12) * (torch.arange(12) > 0)
    codes = signed_codes(torch.eye(12), evidence, torch.tensor(parents))
    lines = [{0}]
    for node, parent in list(enumerate(parents))[1:]:
        lines.append(lines[parent] | {node})
    expected = [[evidence[sorted(a ^ b)].tanh().prod() for b in lines] for a in lines]
    torch.testing.assert_close(codes @ codes.T, torch.tensor(expected))
