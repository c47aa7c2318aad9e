import random
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from debategraph.studies.replies import replies
from debategraph.studies.sides import camps, expected_sides
from tests.debates import debate


def camps_of(post, *answers):
    thread = debate("t", (post, "Post."), *((*answer, "Reply.") for answer in answers))
    return camps(thread, replies(thread))


def signs(found):
    return {author: np.sign(side) for author, side in found.sides.items()}


def planted(people, comments, seed, wrong=0.0, reach=None):
    """Two camps, whose members agree among themselves. ``wrong`` is the share of flipped stances."""
    rng = random.Random(seed)
    side = {f"u{i}": rng.choice([1, -1]) if i else 1 for i in range(people)}
    authors, answers = ["u0"], []
    for i in range(1, comments):
        parent, author = rng.randrange(max(i - (reach or i), 0), i), f"u{rng.randrange(people)}"
        agrees = (side[author] == side[authors[parent]]) != (rng.random() < wrong)
        answers.append((parent, author, "agree" if agrees else "disagree"))
        authors.append(author)
    return camps_of("u0", *answers), {author: side[author] for author in authors}


@given(st.integers(2, 12), st.integers(12, 60), st.integers(0, 1000))
def test_camps_that_every_reply_fits_are_found(people, comments, seed):
    found, truth = planted(people, comments, seed)
    if len(truth) > 1:
        assert signs(found) == truth
        smaller = min(list(truth.values()).count(sign) for sign in (1, -1))
        assert found.split == pytest.approx(2 * smaller / len(truth))
    assert all(abs(side) <= 1 for side in found.sides.values())


def test_ten_thousand_comments_of_which_a_fifth_mislead():
    found, truth = planted(1500, 10_000, 0, wrong=0.2)
    assert np.mean([sign == truth[author] for author, sign in signs(found).items()]) > 0.9


def test_evidence_fades_along_a_deep_chain_but_never_turns():
    found, truth = planted(10**5, 1000, 0, reach=1)
    fits = {sign * truth[author] for author, sign in signs(found).items()}
    assert fits in ({0, 1}, {0, -1})


@given(
    st.lists(
        st.tuples(st.integers(0, 99), st.floats(0.1, 2), st.booleans()), min_size=1, max_size=6
    )
)
def test_on_a_tree_the_sides_are_the_exact_means(branches):
    pairs = np.array([(parent % i, i) for i, (parent, *_) in enumerate(branches, start=1)])
    ties = np.array([size if positive else -size for _, size, positive in branches])
    found = expected_sides(pairs, ties, len(pairs) + 1)
    states = np.array([s for s in product((1, -1), repeat=len(found)) if s[found.argmax()] == 1])
    weights = np.exp(states[:, pairs].prod(2) @ ties)
    assert found == pytest.approx(weights @ states / weights.sum(), abs=1e-5)


def test_no_evidence_is_side_0():
    assert camps_of("a").sides == {"a": 0}
    found = camps_of("a", (0, "a", "agree"), (0, "b", "neutral"))
    assert (found.sides, found.split) == ({"a": 0, "b": 0}, 0)
    found = camps_of("a", (0, "b", "disagree"), (0, "c", "neutral"))
    assert signs(found) == {"a": 1, "b": -1, "c": 0}


def test_a_faint_side_is_kept_but_not_shown():
    thread = debate("t", ("a", "Post."), (0, "b", "neutral", "Hm."), (0, "c", "disagree", "No."))
    thread.comments[1].stance_probabilities = (0.3, 0.6, 0.1)
    found = camps(thread, replies(thread))
    assert found.sides["c"] < found.sides["b"] < 0
    assert found.towards_post() == {"a": "for", "c": "against"}


def test_every_network_of_replies_has_its_camps():
    crowd = [(2, "c", "agree"), (3, "d", "disagree"), (4, "c", "disagree"), (5, "d", "disagree")]
    thread = debate(
        "t",
        ("a", "Post."),
        *((*r, "So.") for r in [(0, "b", "disagree"), (0, None, "agree"), *crowd]),
    )
    thread.comments[2].deleted = True
    found = camps(thread, replies(thread))
    assert found.towards_post() == {"a": "for", "b": "against"}
    assert found.sides["c"] * found.sides["d"] < 0
    assert found.networks == {"a": 1, "b": 1, "c": 2, "d": 2}


def test_a_poster_whose_side_is_unknown_orients_nobody():
    quarrel = [(i, "bc"[i % 2], "disagree", "No.") for i in range(1, 5)]
    thread = debate("t", ("a", "Post."), (0, "b", "neutral", "Hm."), *quarrel)
    thread.comments[1].stance_probabilities = (0.1, 0.84, 0.06)
    found = camps(thread, replies(thread))
    assert 0 < found.sides["a"] < 0.01
    assert (found.towards_post(), sorted(found.named)) == ({}, [["b"], ["c"]])


def test_nobody_is_against_a_post_that_nobody_disagrees_with():
    kind = [(0, name, "neutral", "I am so sorry.") for name in "bbbcd"]
    thread = debate("t", ("a", "My father died."), *kind, (0, "e", "agree", "He was a good man."))
    for reply in thread.comments[1:-1]:
        reply.stance_probabilities = (0.4, 0.58, 0.02)
    found = camps(thread, replies(thread))
    assert (found.named, found.split) == (([], []), 0)


def test_an_unknown_author_carries_evidence_but_is_no_participant():
    found = camps_of(None, (0, "b", "disagree"), (0, None, "disagree"), (2, "c", "disagree"))
    assert signs(found) == {"b": -1, "c": 1}
