from collections import Counter
from itertools import pairwise, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from debategraph.nn.crf import BIOCRF, likeliest_spans, tagged_spans

masks = st.lists(st.lists(st.booleans(), min_size=5, max_size=5), min_size=1, max_size=3)


def legal(tags):
    return all(b % 2 or not b or a in (b, b - 1) for a, b in pairwise((0, *tags)))


def enumerated(crf, emissions):
    """The log-probability of every legal sequence."""
    paths = [tags for tags in product(range(5), repeat=len(emissions)) if legal(tags)]
    start, end, step, e = (t.tolist() for t in (crf.start, crf.end, crf.transitions, emissions))
    scores = [
        start[p[0]]
        + end[p[-1]]
        + sum(e[i][t] for i, t in enumerate(p))
        + sum(step[a][b] for a, b in pairwise(p))
        if p
        else 0.0
        for p in paths
    ]
    return dict(zip(paths, torch.tensor(scores).log_softmax(0).tolist(), strict=True))


@given(masks, st.integers(0, 99))
def test_likelihood_viterbi_and_marginals_match_enumeration(rows, seed):
    torch.manual_seed(seed)
    crf, mask, emissions = BIOCRF(2), torch.tensor(rows), 2 * torch.randn(len(rows), 5, 5)
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    decoded, marginals = crf.decode(emissions, mask), crf.span_probabilities(emissions, mask, 5)
    likelihood = crf.log_likelihood(emissions, decoded, mask)
    assert not decoded[~mask].any()
    for row, real in enumerate(mask):
        paths = enumerated(crf, emissions[row, real])
        assert tuple(decoded[row, real].tolist()) == max(paths, key=paths.get)
        assert likelihood[row].item() == pytest.approx(max(paths.values()), abs=1e-4)
        spans = Counter()
        for path, score in paths.items():
            spans.update(dict.fromkeys(tagged_spans(path), 2.718281828**score))
        expected = torch.zeros(5, 5, 2, dtype=torch.double)
        for (start, end, kind), probability in spans.items():
            expected[start, end - start - 1, kind] = probability
        torch.testing.assert_close(marginals[row], expected, atol=1e-4, rtol=0)


def test_no_emission_can_force_an_illegal_tag():
    emissions = torch.tensor([[[0, 0, 1e6, 0, 0], [0, 0, 0, 0, 1e6]]])
    assert legal(BIOCRF(2).decode(emissions, torch.ones(1, 2, dtype=torch.bool))[0].tolist())


def test_chosen_spans_do_not_overlap():
    probabilities = torch.zeros(4, 2, 2)
    probabilities[1, 1, 0], probabilities[0, 1, 1], probabilities[0, 0, 1] = 0.5, 0.4, 0.3
    probabilities[3, 0, 0] = 0.05
    assert likeliest_spans(probabilities.numpy(), 0.1) == [(0, 1, 1), (1, 3, 0)]
