import json
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch
from torch_geometric.data import Batch

import debategraph as dg
from debategraph.data.rounds import EXCHANGE_FEATURES, Rounds
from debategraph.nn.participants import orthogonal_codes
from debategraph.threads import STANCES
from debategraph.training.default_objectives import CANDIDATES, _contests
from tests.debates import DEBATES, debate

QUOTED = "buses carry far more people for each lane than cars do"


def random_debate(seed, size=30, people=6):
    rng = random.Random(seed)
    texts = ["cats are good", "dogs are bad", "no because", f"> {QUOTED}\n\nno", QUOTED]
    replies = [
        (rng.randrange(i + 1), f"p{rng.randrange(people)}", rng.choice(STANCES), rng.choice(texts))
        for i in range(size)
    ]
    return debate(f"t{seed}_", ("p0", "the cats"), *replies)


@pytest.fixture
def participants(gold_builder):
    return dg.ParticipantEncoder(gold_builder.features.dim).eval()


def test_allies_lie_close_and_opponents_apart(gold_builder, participants):
    vectors = participants(gold_builder(DEBATES[0]))
    ann, cat, dan, eve, bob = vectors[[0, 2, 3, 5, 7]]
    assert bob @ dan > 0.5  # one agreed with the other
    assert ann @ cat > 0.3  # an opponent's opponent
    assert max(ann @ bob, ann @ dan, cat @ bob) < -0.3
    assert abs(ann @ eve) < 0.3  # a question takes no side


def test_a_vector_moves_when_its_owner_comes_round(gold_builder, participants):
    stances = ["disagree"] * 2 + ["agree"] * 3
    replies = [(0, "bob", stance, "cats") for stance in stances]
    post, *turns = participants(gold_builder(debate("t", ("ann", "dogs"), *replies)))
    assert turns[1] @ post < -0.3 < 0.3 < turns[4] @ post


@pytest.mark.parametrize("seed", range(4))
def test_no_vector_depends_on_a_later_comment_or_a_batch_mate(gold_builder, participants, seed):
    thread = random_debate(seed)
    thread.comments[-1].text = "I am a bot."  # which says nothing of its author's earlier turns
    thread.comments[-1].adus, thread.relations = [], []
    whole = participants(gold_builder(thread))
    for size in (1, 7, 20):
        so_far = participants(gold_builder(replace(thread, comments=thread.comments[:size])))
        torch.testing.assert_close(so_far, whole[:size], atol=1e-4, rtol=0)
    batch = Batch.from_data_list([gold_builder(t) for t in (random_debate(9), thread)])
    torch.testing.assert_close(participants(batch)[-len(whole) :], whole, atol=1e-4, rtol=0)


def test_turns_follow_the_clock_and_not_the_graph(gold_builder, participants):
    data = gold_builder(
        debate("t", ("ann", "a"), (0, "bob", "agree", "b"), (0, "bob", "disagree", "c"))
    )
    data["comment"].created_utc[1] += 1e6
    post, later, earlier = participants(data)
    assert Rounds.of(data).comment.tolist() == [0, 2, 1]
    assert earlier @ post < 0 < later @ post


def test_an_exchange_is_a_reply_or_a_quotation_between_two_people(gold_builder):
    thread = debate(
        "t",
        ("ann", "Buses should be free."),
        (0, "bob", "agree", QUOTED),
        (0, "cat", "disagree", f"> {QUOTED}\n\nThey are empty."),
        (2, "cat", "agree", "And slow."),
        (0, "AutoModerator", "disagree", "Be civil."),
        (4, "bob", "disagree", "We are."),
    )
    rounds = Rounds.of(gold_builder(thread))
    assert rounds.addressed.T.tolist() == [[1, 0], [2, 0], [2, 1]]
    assert rounds.features[:, EXCHANGE_FEATURES.index("is_quoted")].tolist() == [0, 0, 1]


def test_cached_rounds_are_worked_out_once_and_follow_any_change(gold_builder, monkeypatch):
    graphs, cache = [gold_builder(random_debate(seed)) for seed in range(2)], {}

    def assert_right(data):
        torch.testing.assert_close(vars(Rounds.of(data, cache)), vars(Rounds.of(data)))

    assert_right(Batch.from_data_list(graphs))
    assert_right(Batch.from_data_list(graphs[::-1]))
    assert len(cache) == 2
    node = graphs[0]["comment"]
    for name, value in (
        ("text", QUOTED * 2),
        ("author", "new"),
        ("created_utc", 1e12),
        ("deleted", True),
    ):
        node[name][3] = value
        assert_right(graphs[0])
    assert len(cache) == 6
    monkeypatch.setattr("debategraph.data.rounds.KEPT_THREADS", 6)
    assert_right(gold_builder(random_debate(3)))
    monkeypatch.setattr("debategraph.data.rounds.quoted_sources", None)
    Rounds.of(graphs[1], cache)
    assert len(cache) == 6


def test_codes_of_strangers_are_unrelated_in_a_thread_of_any_size():
    numbers = torch.cat([torch.arange(300), torch.randperm(97**3 - 300)[:1000] + 300])
    codes = orthogonal_codes(numbers)
    cosines = (codes @ codes.T).fill_diagonal_(0).abs()
    assert cosines[:97, :97].max() < 1e-5
    assert cosines.max() < 0.21


def test_the_objective_sees_only_earlier_turns_of_the_same_thread(gold_builder):
    batch = Batch.from_data_list([gold_builder(random_debate(s, 60, 25)) for s in range(3)])
    rounds = Rounds.of(batch)
    contests = _contests(rounds, [True] * len(rounds.comment))
    thread = batch["comment"].batch[rounds.comment]
    assert len(contests) > 30
    for exchange, own, answer, *others in contests.tolist():
        turn, addressee = rounds.addressed[:, exchange]
        assert len(others) == CANDIDATES
        assert all(t < turn and thread[t] == thread[turn] for t in (own, *others) if t >= 0)
        assert rounds.speaker[own] == rounds.speaker[turn]
        assert rounds.speaker[others[answer]] == addressee


def test_training_lowers_the_loss_and_leaves_the_rest_of_the_model(model, building, tmp_path):
    threads = [random_debate(seed) for seed in range(6)]
    dg.build(*threads, output=tmp_path / "graphs", settings=replace(building, miner="gold"))
    settings = dg.TrainSettings(epochs=6, learning_rate=0.02, validation=0)
    history = dg.train(
        tmp_path / "graphs",
        output=tmp_path / "m",
        init=model,
        losses=["exchanges"],
        settings=settings,
    )
    assert history.epochs[-1].train["exchanges"] < history.epochs[1].train["exchanges"]
    before, after = (
        dg.DebateEncoder.from_pretrained(m).state_dict() for m in (model, tmp_path / "m")
    )
    changed = {name for name in before if not before[name].equal(after[name])}
    assert changed == {name for name in before if name.startswith("participants.")}


def embedded(graphs, model, path, level):
    dg.embed(graphs, model=model, output=path, level=level, block="stance", overwrite=True)
    return pq.read_table(path).to_pandas()


def test_embed_writes_the_participant_encoders_vectors(graphs, dataset, model, tmp_path):
    rounds = embedded(graphs, model, tmp_path / "e.parquet", "participant")
    owl = rounds[(rounds.thread_id == "demo1") & (rounds.id == "sample_owl")]
    data = dataset.thread("demo1")
    vectors = dg.DebateEncoder.from_pretrained(model).participants(data).detach()
    rows = [data["comment"].id.index(name) for name in owl.comment_id]
    assert owl["round"].tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_allclose(np.stack(owl.embedding), vectors[rows], atol=1e-6)
    assert len(rounds) == 65  # the deleted author is nobody


def test_a_model_stored_without_one_keeps_its_means_until_it_is_trained(graphs, model, tmp_path):
    encoder = dg.DebateEncoder.from_pretrained(model)
    encoder.participants = None
    encoder.save_pretrained(tmp_path / "old")
    comments, rounds = (
        embedded(graphs, tmp_path / "old", tmp_path / "e.parquet", level)
        for level in ("comment", "participant")
    )
    owl = rounds[(rounds.thread_id == "demo1") & (rounds.id == "sample_owl")]
    turns = np.stack(comments.set_index("id").embedding[owl.comment_id])
    np.testing.assert_allclose(owl.embedding.iloc[-1], turns.mean(0), atol=1e-6)

    quick = dg.TrainSettings(epochs=1)
    dg.train(graphs, output=tmp_path / "new", init=tmp_path / "old", settings=quick)
    assert json.loads((tmp_path / "new/config.json").read_text())["participants"]


@pytest.mark.parametrize("untimed", [[0], [1], [0, 1, 2, 3]])
def test_replies_to_a_comment_with_no_time_count(gold_builder, participants, untimed):
    replies = [(0, "bob", "disagree", "b"), (1, "cat", "disagree", "c"), (0, "dan", "agree", "d")]
    thread = debate("t", ("ann", "a"), *replies)
    expected = participants(gold_builder(thread))
    for position in untimed:
        thread.comments[position].created_utc = None
    torch.testing.assert_close(participants(gold_builder(thread)), expected)


@pytest.mark.parametrize("date", ["2024-03-05", ""])
@pytest.mark.parametrize("seed", range(3))
def test_a_later_row_moves_nothing_where_times_tie(gold_builder, participants, date, seed):
    rng, thread = random.Random(seed), random_debate(seed, size=14)
    ids = [f"n{number}" for number in rng.sample(range(1000), 15)]  # they say nothing of the order
    rows = [
        {"id": ids[i], "parent_id": ids[parent] if i else None, "author": c.author, "text": c.text}
        for i, (c, parent) in enumerate(zip(thread.comments, thread.parents(), strict=True))
    ]

    def vectors(size):
        [read] = dg.read_threads(pd.DataFrame(rows[:size]).assign(date=date))
        for comment in read.comments[1:]:
            comment.stance = "disagree"
        data = gold_builder(read)
        return dict(zip(data["comment"].id, participants(data), strict=True))

    early, whole = vectors(8), vectors(15)
    torch.testing.assert_close(early, {name: whole[name] for name in early}, atol=1e-5, rtol=0)
