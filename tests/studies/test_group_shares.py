"""The intervals of groups, against a looped jackknife and in simulated audits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from benchmarks.audits import WORLDS, World, audited, rates
from debategraph.studies.audit import population as sampling
from debategraph.studies.audit.intervals import GroupShares

PAIR = np.array([0]), np.array([1])


def test_a_difference_is_covered_and_none_is_invented():
    """So few draws bound the mean of the worlds. The benchmark has enough of them for each."""
    names = [
        "And the model is blind to that",
        "The model's errors differ by group and thread",
        "10 threads a group",
        "6 threads span both groups",
        "Topped up after the corpus doubled",
    ]
    apart = [rates(WORLDS[name], 0.7, draws=150) for name in names]
    equal = [rates(WORLDS[name], 0, draws=150, seed=1) for name in names]
    assert np.mean([rate["covered"] for rate in apart]) >= 0.93
    assert np.mean([rate["found"] for rate in equal]) <= 0.07
    assert np.mean([rate["found without threads"] for rate in equal]) > 0.2


def test_many_groups_give_no_flood_and_a_real_difference_is_found():
    months = World(threads=(20,) * 12, labels=1200, spanning=0.15)
    equal = rates(months, 0, draws=40)
    assert equal["found"] <= 0.07 and equal["found without threads"] > 0.5
    assert rates(months, 1.5, draws=10)["found"] == 1
    assert rates(World(), 0.7, draws=40)["found"] > 0.9


def fully_labelled_margins(spread):
    """Ours and the paired t-test's, where a group's chance varies between threads by ``spread``."""
    rng = np.random.default_rng(0)
    chances = rng.uniform(0, 0.2, (12, 1, 1)) + rng.uniform(0, spread, (12, 2, 1))
    truth = rng.random((12, 2, 200)) < chances
    threads, groups, _ = np.indices(truth.shape).reshape(3, -1)
    rows = np.arange(truth.size)
    shares = GroupShares(threads, groups, 0 * rows, rows, truth.ravel(), np.ones(truth.size))
    low, high = ttest_rel(*truth.mean(2).T).confidence_interval()
    assert shares.values == pytest.approx(truth.mean((0, 2)))
    return shares.difference_margins(*PAIR)[0], (high - low) / 2


def test_with_every_reply_labelled_it_is_the_paired_t_test_of_the_threads():
    ours, paired = fully_labelled_margins(0.8)
    assert ours == pytest.approx(paired)


def test_a_few_threads_that_happen_to_be_alike_do_not_narrow_the_interval():
    (ours, paired), (of_less_alike, _) = map(fully_labelled_margins, (0.05, 0.2))
    assert ours > 2 * paired
    assert ours == pytest.approx(of_less_alike, rel=0.02)


def test_the_planned_margin_is_the_one_that_more_labels_give():
    def margin(labels, seed, factor=1):
        shares, _ = audited(World(labels=labels), 0, np.random.default_rng(seed))
        return shares.difference_margins(*PAIR, shares._weights / factor)[0]

    planned = np.mean([margin(200, seed, factor=4) for seed in range(30)])
    assert planned == pytest.approx(np.mean([margin(800, seed) for seed in range(30)]), rel=0.15)


@given(st.integers(0, 10**6), st.integers(1, 60))
def test_a_draw_that_is_caught_up_is_one_of_the_grown_population(seed, size):
    rng = np.random.default_rng(seed)
    keys, strata = rng.random(200), rng.choice(3, 200, p=[0.8, 0.15, 0.05])
    drawn = np.zeros(200, bool)
    drawn[sampling.draw_order(keys[:100], strata[:100], drawn[:100])[:size]] = True
    overdue = sampling.overdue(keys, strata, drawn)
    assert not overdue[:100].any()
    drawn[sampling.draw_order(keys, strata, drawn)[: overdue.sum()]] = True
    for stratum in range(3):
        in_order = drawn[strata == stratum][np.argsort(keys[strata == stratum])]
        assert list(in_order) == sorted(in_order, reverse=True)
