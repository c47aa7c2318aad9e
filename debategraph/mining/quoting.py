"""Find the passage of its parent that a reply quotes."""

from bisect import bisect_left

from debategraph.text.sentences import WORD
from debategraph.text.turns import Turn

MIN_SHARED = 0.7


def words(text: str) -> set[str]:
    return set(WORD.findall(text.lower().replace("’", "'")))


def quoted_targets(turn: Turn) -> dict[int, int]:
    """For the first ADU after each quote, the parent's ADU that the quote repeats."""
    if not (turn.parent and (quoted := turn.quotes)):
        return {}
    reply, parent = turn.comment, turn.parent.comment
    passages = [words(parent.text[adu.start : adu.end]) for adu in parent.adus]
    starts = [adu.start for adu in reply.adus]
    best: dict[int, tuple[int, int]] = {}
    for start, end in quoted:
        source, quote = bisect_left(starts, end), words(reply.text[start:end])
        for target, passage in enumerate(passages):
            shared = len(quote & passage)
            alike = shared >= MIN_SHARED * min(len(quote), len(passage))
            if source < len(starts) and alike and shared > best.get(source, (0, 0))[0]:
                best[source] = shared, target
    return {source: target for source, (_, target) in best.items()}
