from collections import defaultdict
from itertools import combinations
from statistics import fmean

import pytest
import torch

from debategraph.losses import HierarchicalLoss


def test_matches_the_table_pair_by_pair():
    z = 6 * torch.randn(7, 5, dtype=torch.double)
    threads, authors = [0, 0, 0, 0, 1, 1, 1], [1, 1, -1, -1, 1, 2, 2]
    kinds = defaultdict(list)
    for i, j in combinations(range(7), 2):
        d = (z[i] - z[j]).norm().item()
        if threads[i] != threads[j]:
            kinds[0].append(0.072 * max(0, 40 - d) ** 2 + 0.028 * max(0, 16 - d) ** 2)
        elif authors[i] != authors[j] or authors[i] < 0:
            kinds[1].append(0.072 * d**2 + 0.028 * max(0, 16 - d) ** 2)
        else:
            kinds[2].append(0.1 * d**2)
    actual = HierarchicalLoss()(z, torch.tensor(threads), torch.tensor(authors))
    assert actual.item() == pytest.approx(fmean(map(fmean, kinds.values())))
