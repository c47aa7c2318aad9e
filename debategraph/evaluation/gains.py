"""Whether new stances are better than the untouched miner's, on the same labels."""

from collections.abc import Sequence

from debategraph.evaluation.scores import Array, mean_score
from debategraph.wording import many

LEAST_LABELS = 30
LEAST_THREADS = 5


def can_judge(threads: Sequence[str]) -> bool:
    """Whether labels in these threads, one entry a label, are enough to show a gain."""
    return len(threads) >= LEAST_LABELS and len(set(threads)) >= LEAST_THREADS


def judge_gain(
    truth: Array, new: Array, untouched: Array, threads: Sequence[str], how: str
) -> tuple[bool, str]:
    """Whether the 95% interval of the gain in accuracy, over resampled threads, is above 0.

    Also returns that verdict in words, in which ``how`` says how ``new`` was kept from the labels.
    """
    if not can_judge(threads):
        return False, too_few(threads)
    gain = mean_score((new == truth).astype(float) - (untouched == truth), threads)
    return gain.low > 0, (
        f"{'A gain' if gain.low > 0 else 'No gain'} over the untouched miner: {how}, the accuracy on "
        f"{len(truth):,} stance labels is {(new == truth).mean():.3f} against its "
        f"{(untouched == truth).mean():.3f}, a change of {gain.value:+.3f} (95% interval "
        f"{gain.low:+.3f} to {gain.high:+.3f})"
    )


def too_few(threads: Sequence[str]) -> str:
    return (
        f"No gain over the untouched miner can be shown: that takes {LEAST_LABELS} stance labels in "
        f"{LEAST_THREADS} threads that it has not seen, and there are {len(threads):,} in "
        f"{many(len(set(threads)), 'thread')}"
    )
