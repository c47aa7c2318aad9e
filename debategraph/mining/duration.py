"""Say beforehand how long the large model will take over a corpus, on this machine."""

from collections.abc import Iterable
from time import perf_counter

import torch

from debategraph.mining.accurate import AccurateMiner
from debategraph.mining.miners import Miner
from debategraph.mining.pair_inputs import PARENT_TOKENS
from debategraph.progress import console
from debategraph.text.large_model import SAMPLE
from debategraph.threads import Thread
from debategraph.wording import many

CHARACTERS_A_TOKEN = 4.4
CASCADE_SHARE = 0.3  # of the tokens, on our validation threads
OVERHEAD = 1.2  # for the fast miner, the heads and the overlap of windows
LEAST_SECONDS = 60  # that are worth a word


def announce_duration(miner: Miner, threads: Iterable[Thread], at_most: bool = False) -> None:
    """Print an estimate, if the miner uses the large model and will take long.

    ``at_most`` says that some of the threads may not have to be read.
    """
    accurate = getattr(miner, "frozen", None)
    if not isinstance(accurate, AccurateMiner):
        return
    tokens = sum(map(_tokens, threads)) * (CASCADE_SHARE if accurate.cascade else 1)
    seconds = OVERHEAD * tokens / _tokens_a_second(accurate)
    if seconds < LEAST_SECONDS:
        return
    span = many(round(seconds / 60), "minute") if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
    other = "bundled" if accurate.cascade else "cascade"
    console.print(
        f"note: mining will take {'up to ' if at_most else ''}about {span} here; "
        f"--miner {other} is three times as fast or more"
    )


def _tokens(thread: Thread) -> float:
    """About how many the large model reads: those of each comment, and some of its parent's."""
    sizes = [len(comment.text) / CHARACTERS_A_TOKEN for comment in thread.comments]
    return sum(sizes) + sum(min(sizes[parent], PARENT_TOKENS) for parent in thread.parents()[1:])


def _tokens_a_second(miner: AccurateMiner) -> float:
    """Timed on a few windows of a usual length. The first round warms the model up."""
    windows = [4 * miner.large.tokenizer(*SAMPLE)["input_ids"]] * torch.get_num_threads()
    for _ in range(2):
        started = perf_counter()
        tokens = sum(len(states.cpu()) for states in miner.large.read(windows))
    return tokens / (perf_counter() - started)
