"""The layers that take many steps at once, against their formulas taken one step at a time."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize

from debategraph.nn import ParticipantMemory, SpeakerCarry
from tests.helpers import random_parents

people = st.sampled_from([0, 1, 2, 7, 40])


def assert_same_with_gradients(found, expected, inputs):
    torch.testing.assert_close(found, expected)
    direction = torch.randn_like(found)
    ours, theirs = (
        torch.autograd.grad(y, inputs, direction, retain_graph=True, materialize_grads=True)
        for y in (found, expected)
    )
    torch.testing.assert_close(ours, theirs)


@given(st.lists(st.tuples(people, st.lists(people, max_size=3)), min_size=1, max_size=12))
def test_the_memory_gives_what_turn_by_turn_gives(turns):
    exchanges = [(turn, other) for turn, (_, others) in enumerate(turns) for other in others]
    memory = ParticipantMemory().double()
    said = torch.randn(len(turns), 4, dtype=torch.double, requires_grad=True)
    weight = torch.randn(len(exchanges), 2, dtype=torch.double, requires_grad=True)
    states, expected, weights = {}, [], iter(weight)
    for (who, others), words in zip(turns, said, strict=True):
        states[who] = memory.keep_logit.sigmoid() * states.get(who, 0) + words
        for other, (takes, gives) in zip(others, weights, strict=False):
            if other in states:
                own, theirs = normalize(states[who], dim=0), normalize(states[other], dim=0)
                states[who] = states[who] + takes * theirs
                states[other] = states[other] + gives * own
        expected.append(normalize(states[who], dim=0))
    addressed = torch.tensor(exchanges, dtype=torch.long).reshape(-1, 2).T
    found = memory(said, torch.tensor([who for who, _ in turns]), addressed, weight)
    assert_same_with_gradients(found, torch.stack(expected), [said, weight, memory.keep_logit])


def test_the_memory_takes_separate_debates_in_the_same_operations():
    def operations(debates):
        turn = torch.arange(6 * debates)
        speaker = turn // 6 * 2 + turn % 2
        addressed = torch.stack([turn, speaker ^ 1])
        vectors = ParticipantMemory()(
            torch.randn(len(turn), 4), speaker, addressed, torch.ones(len(turn), 2)
        )
        seen, waiting = set(), [vectors.grad_fn]
        while waiting:
            if (node := waiting.pop()) is not None and node not in seen:
                seen.add(node)
                waiting += [earlier for earlier, _ in node.next_functions]
        return len(seen)

    assert operations(30) == operations(2)


@pytest.mark.parametrize("size", [1, 3, 30])
def test_a_code_mixes_its_own_with_its_ancestors_and_its_root(size):
    parents = random_parents(size, 0)
    parents += [-1 if parent < 0 else parent + size for parent in random_parents(size, 1)]
    x, own = (torch.randn(2 * size, 3, dtype=torch.double, requires_grad=True) for _ in range(2))
    codes, weights = SpeakerCarry(3, 3).double()(x, x, own, torch.tensor(parents))
    expected, lines = [], []
    for node, parent in enumerate(parents):
        line = [] if parent < 0 else [parent, *lines[parent]]
        terms = [weights[node, up] * expected[i] for up, i in enumerate(line[:-1][:4], start=1)]
        terms += [weights[node, -1] * expected[root] for root in line[-1:]]
        expected.append(weights[node, 0] * own[node] + sum(terms))
        lines.append(line)
    assert_same_with_gradients(codes, torch.stack(expected), [x, own])
