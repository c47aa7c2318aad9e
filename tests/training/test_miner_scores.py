from copy import deepcopy

import pytest

from debategraph.threads import ADU, Comment, Relation, Thread
from debategraph.training.miner.scores import MiningScores, SentenceScores
from tests.helpers import make_thread


def test_scores_of_a_worked_example():
    def thread(first, second, relations):
        text = "Cats purr loudly. Dogs bark."
        return Thread(
            "p",
            [
                Comment("p", None, None, text, adus=first),
                Comment("c", "p", None, text, adus=second),
            ],
            relations,
        )

    both = [ADU(0, 17), ADU(18, 28, "premise")]
    gold = thread(
        both, both, [Relation((0, 1), (0, 0), "Support"), Relation((1, 0), (0, 0), "Attack")]
    )
    links = [Relation((1, 0), (0, 0), "Attack", 0.5), Relation((1, 1), (0, 0), "Attack", 0.5)]
    scores = MiningScores()
    scores.add(gold, thread([ADU(0, 16)], [ADU(5, 17), ADU(18, 28, "premise")], links))
    assert scores.result() == pytest.approx(
        {
            "span_strict": 2 / 7,
            "span_exact": 4 / 7,  # forgives the full stop
            "span_overlap": 6 / 7,
            "link_inner": 0,
            "link_inter": 2 / 3,
            "type": 0.5,
            "type_inter": 0.5,
            "calibration_error": 0,
        }
    )


def test_by_sentence_an_adu_stands_for_its_sentence():
    gold = make_thread([-1, 0])
    gold.relations = [Relation((1, 0), (0, 1), "Attack"), Relation((1, 1), (1, 0), "Support")]
    guess = deepcopy(gold)
    guess.comments[0].adus = [ADU(adu.start + 1, adu.end - 1) for adu in gold.comments[0].adus[1:]]
    guess.relations = [
        Relation((1, 0), (0, 0), "Attack", 0.9),
        Relation((1, 1), (1, 0), "Attack", 0.3),
    ]
    scores = SentenceScores()
    scores.add(gold, guess)
    assert list(scores.result().values()) == pytest.approx([6 / 7, 0, 1, 1, 0, 0.2])
