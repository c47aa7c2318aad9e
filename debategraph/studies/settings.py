"""When a relation counts as a finding, and two claims as the same one."""

from dataclasses import dataclass

from debategraph.errors import DebateGraphError
from debategraph.settings import at_least, check_threshold

AUDIT_SIZE = 200
MOST_READ = 4000  # comments, by the direction model: a few minutes on two cores
# From these on, six in ten relations or more are right on validation threads.
LEAST_INNER_CONFIDENCE = 0.4
LEAST_INTER_CONFIDENCE = 0.5


def least_confidences(min_confidence: float | None) -> tuple[float, float]:
    """For a relation within a comment, and for one between two. None takes the defaults."""
    check_threshold(min_confidence)
    if min_confidence is None:
        return LEAST_INNER_CONFIDENCE, LEAST_INTER_CONFIDENCE
    return min_confidence, min_confidence


@dataclass(frozen=True)
class ClaimSettings:
    """When two claims count as the same one.

    Args:
        similarity: the least cosine of a claim to its group's typical wording, above 0 and at most 1.
        min_threads: a group must be found in this many threads.
        min_words: shorter claims are in no group. Nor are those that name no subject, such as
            "That is just not true".

    Example:
        >>> dg.ClaimSettings(similarity=0.85)
        ClaimSettings(similarity=0.85, min_threads=2, min_words=4)
    """

    similarity: float = 0.7
    min_threads: int = 2
    min_words: int = 4

    def __post_init__(self) -> None:
        if not 0 < self.similarity <= 1:
            raise DebateGraphError(
                f"similarity must be above 0 and at most 1, not {self.similarity}"
            )
        at_least(self, 1, "min_threads")
        at_least(self, 0, "min_words")
