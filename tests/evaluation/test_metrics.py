import pytest
from sklearn.metrics import cohen_kappa_score

from debategraph.evaluation.metrics import classification_metrics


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
