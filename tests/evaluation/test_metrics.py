import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, f1_score

from debategraph.evaluation.metrics import classification_metrics
from debategraph.scores import cohen_kappa, macro_f1


def test_a_worked_example():
    truth, guess = [0, 0, 1, 2], [0, 2, 1, 1]
    assert classification_metrics(truth, guess) == pytest.approx(
        {
            "accuracy": 0.5,
            "macro_f1": 4 / 9,
            "weighted_f1": 0.5,
            "off_by_1": 0.75,
            "mae": 0.75,
            "mse": 1.25,
            "kendall_tau": 0,
            "quadratic_kappa": cohen_kappa_score(truth, guess, weights="quadratic"),
        }
    )
    truth, guess = [0, 1, 2, 2, 3], [0, 2, 2, 1, 3]
    metrics = classification_metrics(truth, guess)
    assert metrics["quadratic_kappa"] == pytest.approx(
        cohen_kappa_score(truth, guess, weights="quadratic")
    )
    assert metrics["kendall_tau"] == pytest.approx(6 / 9)


def test_a_class_that_never_occurs_keeps_its_place_on_the_scale():
    # The mean squared error is 1/3, and by chance it would be 14/9 + 2 + 1/9.
    assert classification_metrics([0, 1, 3], [0, 0, 3])["quadratic_kappa"] == pytest.approx(10 / 11)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_the_quick_measures_are_scikit_learns(pairs):
    truth, predicted = np.array(pairs).T
    assert macro_f1(truth, predicted) == pytest.approx(f1_score(truth, predicted, average="macro"))
    expected = cohen_kappa_score(truth, predicted) if len({*truth, *predicted}) > 1 else 0
    assert cohen_kappa(truth, predicted) == pytest.approx(expected)
