"""Comparisons of groups in simulated audits: how often the intervals hold the true difference.

Every draw makes new threads, and a new sample of their replies to label. A reply disagrees if its
group's level, its thread's effect and its own noise add up to more than 0, so the true share is
known. The model sees that sum through noise, and through biases of groups and of threads.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, ndtr

from benchmarks.common import table
from debategraph.scores import Array
from debategraph.studies.audit import population as sampling
from debategraph.studies.audit.intervals import GroupShares, Z, model_weight


@dataclass(frozen=True)
class World:
    """Spreads are standard deviations, where a reply's own noise has 1."""

    threads: tuple[int, ...] = (100, 100)  # of each group
    labels: int = 200
    level: float = 0.0  # of the first group
    thread_spread: float = 0.3
    size_spread: float = 0.8  # of the logarithm of a thread's replies
    model_noise: float = 1.0
    group_bias: float = 0.0  # of the model, in the last group
    thread_bias: float = 0.0  # the spread of the model's bias between threads
    blind: bool = False  # whether the model misses the threads' effects altogether
    spanning: float = 0.0  # the part of a thread's replies that fall in a random group
    grown: bool = (
        False  # half of the labels were drawn before a second, unlike half of the threads came
    )


STRONG = World(thread_spread=1.0)
WORLDS = {
    "100 threads a group, alike": World(),
    "They differ strongly": STRONG,
    "And the model is blind to that": replace(STRONG, blind=True, labels=1000),
    "The model's errors differ by group and thread": replace(STRONG, group_bias=1, thread_bias=1),
    "A few threads hold most replies": replace(STRONG, size_spread=1.8, labels=600),
    "10 threads a group": replace(STRONG, threads=(10, 10)),
    "3 threads a group": replace(STRONG, threads=(3, 3), thread_bias=1),
    "4 threads against 200": replace(STRONG, threads=(4, 200), blind=True),
    "4 against 100, of one size": replace(STRONG, threads=(4, 100), blind=True, size_spread=0),
    "Threads span both groups": replace(STRONG, threads=(30, 30), spanning=1, thread_bias=1),
    "6 threads span both groups": replace(STRONG, threads=(3, 3), spanning=1, blind=True),
    "A rare stance, 60 labels": replace(STRONG, level=-2, labels=60),
    "A model that is nearly always right": replace(STRONG, model_noise=0.1),
    "Topped up after the corpus doubled": replace(STRONG, grown=True, labels=400),
    "24 months that threads span": replace(
        World(), threads=(30,) * 24, spanning=0.15, labels=1200, thread_bias=0.5
    ),
    "12 months of 8 threads, 200 labels": replace(STRONG, threads=(8,) * 12, spanning=0.15),
}


def audited(world: World, gap: float, rng: np.random.Generator) -> tuple[GroupShares, Array]:
    """One audit, and the groups' true shares. The last group's level is higher by ``gap``."""
    count = len(world.threads)
    home = np.repeat(np.arange(count), world.threads)
    sizes = np.ceil(rng.lognormal(3.3, world.size_spread, len(home))).astype(int).clip(3, 3000)
    threads = np.repeat(np.arange(len(home)), sizes)
    strays = rng.random(len(threads)) < world.spanning
    groups = np.where(strays, rng.integers(count, size=len(threads)), home[threads])
    is_last = np.arange(count) == count - 1
    levels = world.level + gap * is_last

    # Half of a thread's effect is common to its groups, and half is each group's own.
    effects = rng.normal(size=(len(home), 1)) + rng.normal(size=(len(home), count))
    effects = (effects * world.thread_spread / np.sqrt(2))[threads, groups]
    leaning = levels[groups] + effects + rng.normal(size=len(threads))
    is_new = (threads % 2 == 1) & world.grown
    seen = leaning - world.blind * effects + world.model_noise * rng.normal(size=len(threads))
    seen += world.group_bias * is_last[groups] + 2 * (is_new & is_last[groups])
    seen += world.thread_bias * rng.normal(size=len(home))[threads]
    probabilities = expit(seen / world.model_noise)

    keys, drawn = rng.random(len(threads)), np.zeros(len(threads), bool)
    if world.grown:
        old = np.flatnonzero(~is_new)
        order = sampling.draw_order(keys[old], groups[old], drawn[old])
        drawn[old[order[: world.labels // 2]]] = True
    drawn[sampling.draw_order(keys, groups, drawn)[: world.labels - drawn.sum()]] = True
    gaps = sampling.overdue(keys, groups, drawn)
    rows = np.flatnonzero(drawn & sampling.before_gaps(keys, groups, gaps))

    truth, weights = (leaning[rows] > 0).astype(float), sampling.sample_weights(groups, rows)
    predictions = model_weight(truth, probabilities[rows], weights) * probabilities
    shares = GroupShares(threads, groups, predictions, rows, truth, weights)
    return shares, ndtr(levels / np.hypot(1, world.thread_spread))


def rates(world: World, gap: float, draws: int, seed: int = 0) -> dict[str, float]:
    """Means over the draws that give an interval. ``covered`` asks that all of a draw's hold."""
    rng = np.random.default_rng(seed)
    first, second = np.triu_indices(len(world.threads), 1)
    results = []
    for _ in range(draws):
        shares, true = audited(world, gap, rng)
        margins = shares.difference_margins(first, second)
        if np.isnan(margins).all():
            continue
        differences = shares.values[first] - shares.values[second]
        variances = shares.values * (1 - shares.values) / shares.labels
        binomial_margins = Z * np.sqrt(variances[first] + variances[second])
        intervals = [(s.low, t, s.high) for s, t in zip(shares.shares(), true, strict=True)]
        results.append(
            {
                "covered": not (abs(differences - true[first] + true[second]) > margins).any(),
                "found": (abs(differences) > margins).any(),
                "found without threads": (abs(differences) > binomial_margins).any(),
                "shares covered": np.mean([a <= t <= b for a, t, b in intervals if a >= 0]),
                "width": 2 * np.nanmedian(margins.clip(max=1)),
            }
        )
    return {name: float(np.mean([result[name] for result in results])) for name in results[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    draws = parser.parse_args().draws

    def row(name: str) -> list[object]:
        apart, equal = rates(WORLDS[name], 0.7, draws), rates(WORLDS[name], 0, draws, seed=1)
        with_gap = [apart[key] for key in ("covered", "shares covered", "found", "width")]
        return [name, *with_gap, equal["found"], equal["found without threads"]]

    header = ["World", "Difference covered", "Shares covered", "Found", "Width"]
    table([*header, "False findings", "The same, by binomial intervals"], map(row, WORLDS))


if __name__ == "__main__":
    main()
