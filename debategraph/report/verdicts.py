"""Whether a score beats its baselines, in words."""

from collections.abc import Mapping

from debategraph.evaluation.scores import Score

METHODS = {
    "model": "this run's vectors",
    "speaker block": "their speaker block (embed --block speaker)",
    "untrained": "the same encoder, untrained",
    "untrained speaker block": "its speaker block, untrained",
    "raw features": "the encoder's inputs",
    "length": "the comments' length",
    "counts": "plain counts",
    "text": "the text alone",
    "text with parent": "the text with its parent's",
    "tree": "the reply tree alone",
}


def verdict(scores: Mapping[str, Score]) -> str:
    """Of ``model`` against the best baseline. A gap is clear if their intervals do not meet."""
    model = scores["model"]
    name = max(scores.keys() - {"model", "speaker block"}, key=lambda n: (scores[n].value, n))
    best = scores[name]
    figures = f"{model.value:.2f} against {best.value:.2f}"
    rival = f"the best simple baseline, {METHODS.get(name, name)} ({figures})"
    if model.low == model.high or best.low == best.high:
        return f"There are too few threads to say whether the vectors beat {rival}."
    if model.low > best.high:
        return f"The vectors beat {rival}."
    if model.high < best.low:
        return f"The vectors lose to {rival}."
    if model.value > best.value:
        return (
            f"The vectors are ahead of {rival}, but the intervals overlap, so that may be chance."
        )
    return f"The vectors do not beat {rival}, though the intervals overlap."
