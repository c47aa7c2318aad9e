"""The objective ``authors``, and what its held-out check says, in words."""

from dataclasses import replace
from typing import Any

from debategraph.participants.fit import AuthorSettings, fit_authors
from debategraph.participants.history import History
from debategraph.participants.vectors import AuthorVectors, HeldOutCheck
from debategraph.settings import at_least, updated
from debategraph.training.objectives import Objective
from debategraph.wording import many


class AuthorObjective(Objective):
    """InfoNCE on whom each reply answers, which learns a vector for each author.

    It shares no weights with the other objectives, and is fitted to the whole history at once.

    Args:
        decay: The weight of the vectors' L2 penalty. By default held-out threads choose it.
        **options: Fields of :class:`~debategraph.participants.fit.AuthorSettings`.
    """

    blocks = ()

    def __init__(self, decay: float | None = None, **options: Any) -> None:
        super().__init__()
        fixed = {} if decay is None else {"decays": [decay]}
        self.settings = updated(AuthorSettings(), options | fixed)
        at_least(self.settings, 1, "channels")

    def fit(self, history: History, seed: int) -> AuthorVectors:
        """The vectors, which are empty if they gain nothing. ``seed`` is that of the training."""
        return fit_authors(history, replace(self.settings, seed=self.settings.seed + seed))


def check_lines(check: HeldOutCheck) -> list[str]:
    """What was learned, and the held-out score; or why nothing was."""
    plain = "so participants keep the plain memory"
    history = many(check.comments, "post or comment", "posts and comments")
    if check.mean_stance is None:
        return [
            f"No author vectors: no reply among the {history} to learn from has a mined stance, {plain}"
        ]
    if not check.replies:
        return [f"No author vectors: {history} are too few to check any on, {plain}"]
    score = (
        f"Predicting whom {many(check.replies, 'reply', 'replies')} of held-out threads answer: loss "
        f"{check.loss:.3f} with author vectors, {check.baseline:.3f} without "
        f"(gain {check.gain:z.3f}, standard error {check.standard_error:.3f})"
    )
    if not check.authors:
        return [f"No author vectors: they show no clear gain on {history}, {plain}", score]
    learned = f"Learned vectors of {many(check.authors, 'author')} from {history}"
    if check.communities > 1:
        learned += (
            f", with a gain in {check.communities_with_gain} of {check.communities} communities"
        )
    return [learned, score]
