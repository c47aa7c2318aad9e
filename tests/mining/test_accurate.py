"""The accurate miner with a tiny random large model, and then with the bundled one."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import debategraph as dg
from debategraph.building.loading import ModelLoader
from debategraph.data.store import graph_thread
from debategraph.mining import accurate
from debategraph.mining.accurate import (
    COMMENT_TOKENS,
    PARENT_TOKENS,
    AccurateMiner,
    PairMiner,
    pair_inputs,
)
from debategraph.mining.adu_pairs import CommentAdus, inter_adu_pairs
from debategraph.mining.lexical_features import inter_pairs
from debategraph.mining.linking import choose_inter_links
from debategraph.mining.miners import LearnedMiner, mined
from debategraph.storage.weights import save_tensors
from debategraph.text import turns
from debategraph.text.turns import Chunk, turns_of
from debategraph.training.miner.calibration import stance_guesses
from tests.helpers import TINY_DEBERTA


@pytest.fixture(scope="module")
def fast():
    return ModelLoader().frozen_miner()


@pytest.fixture(scope="module")
def tiny(fast, tiny_deberta, tmp_path_factory):
    folder = tmp_path_factory.mktemp("accurate")
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(tiny_deberta)
    get_peft_model(model, LoraConfig(target_modules=["query_proj"])).save_pretrained(folder)
    save_tensors(PairMiner(TINY_DEBERTA["hidden_size"]).state_dict(), folder / "heads.safetensors")
    calibrations = {"links": fast.calibration, "stance": fast.stance_calibration}
    save_tensors(calibrations, folder / "calibration.safetensors")
    return lambda cascade=False: LearnedMiner(
        AccurateMiner(fast, cascade, "full", tiny_deberta, folder)
    )


def pair(parent, reply):
    return dg.Thread("p", [dg.Comment("p", text=parent), dg.Comment("c", "p", text=reply)])


def findings(thread, index):
    """What was found in one comment: the choices, and the numbers."""
    comment = thread.comments[index]
    links = [r for r in thread.relations if r.source[0] == index]
    choices = comment.adus, comment.stance, [(r.source[1], r.target[1], r.type) for r in links]
    numbers = [*(comment.stance_probabilities or ()), *(r.confidence for r in links)]
    return choices, numbers


def test_a_comment_depends_on_its_ancestors_alone(tiny, sample_threads, monkeypatch):
    thread = sample_threads[0]
    [whole, _] = mined(tiny(), sample_threads[:2])
    parents, last = thread.parents(), len(thread.comments) - 1
    chain = [last]
    while chain[0]:
        chain.insert(0, parents[chain[0]])
    monkeypatch.setattr(turns, "CHUNK_CHARACTERS", 1)  # so parents come from earlier chunks
    [alone] = mined(tiny(), [replace(thread, comments=[thread.comments[i] for i in chain])])
    for position, index in enumerate(chain):
        choices, numbers = findings(whole, index)
        assert findings(alone, position) == (choices, pytest.approx(numbers, abs=1e-5))


def test_the_cascade_is_the_accurate_miner_where_the_fast_is_unsure_and_else_the_fast(
    tiny, fast, sample_threads
):
    asked = []
    versions = (mined(m, sample_threads) for m in (LearnedMiner(fast), tiny(), tiny(cascade=True)))
    for quick, slow, cascade in zip(*versions, strict=True):
        for index, comment in enumerate(quick.comments):
            if comment.stance:
                asked.append(max(comment.stance_probabilities) < accurate.UNSURE_BELOW)
                expected = (slow if asked[-1] else quick).comments[index].stance_probabilities
                found = cascade.comments[index].stance_probabilities
                assert found == pytest.approx(expected, abs=1e-5)
                assert slow.comments[index].stance_probabilities != comment.stance_probabilities
    assert 0 < sum(asked) < len(asked)


@pytest.mark.parametrize(
    "texts", [("> only a quotation", "No."), ("Cats are good.", "> Cats are good."), ("", "No.")]
)
def test_comments_without_sentences(tiny, texts):
    [thread] = mined(tiny(), [pair(*texts)])
    assert (thread.comments[1].stance is None) == (not texts[0])
    assert not thread.relations


def test_a_long_reply_is_read_whole_beside_the_part_of_its_parent_that_it_answers(
    fast, tiny_deberta
):
    filler = " ".join(f"The dogs in street number {n} are good." for n in range(40))
    target = "Trams are a better buy than buses."
    thread = pair(f"{filler} {target} {filler}", f"> {target}\n\n" + "Trams cost more. " * 60)
    parent, reply = turns_of(thread)
    output = fast(Chunk([parent, reply]))
    [one] = pair_inputs(AutoTokenizer.from_pretrained(tiny_deberta), output, fast.vectors, [reply])

    assert len(one.windows) > 1
    assert [i for window in one.windows for i in window.ids[window.own]] == one.tokens.ids
    assert max(len(window.ids) for window in one.windows) <= COMMENT_TOKENS + PARENT_TOKENS + 1
    was_read = (one.parent_spans.diff() > 0)[:, 0].tolist()
    assert was_read[40]
    assert sum(was_read) < 10


@pytest.mark.parametrize(
    ("attacks", "expected"),
    [
        ([0.1, 0.9], ["Support", "Attack"]),
        ([0.45, 0.9], ["Attack", "Attack"]),
        ([np.nan, np.nan], ["Attack", "Attack"]),
    ],
)
def test_a_mixed_reply_has_both_types(attacks, expected):
    parent, reply = turns_of(pair("Trams are good.", "They are quiet. But they cost more."))
    ends = (CommentAdus(t, [dg.ADU(*span) for span in t.sentences]) for t in (reply, parent))
    pairs = inter_adu_pairs(*ends, *inter_pairs([reply]))
    links = choose_inter_links(pairs, np.array([[0.8], [0.5]]), "Attack", 0.7, np.array(attacks))
    assert [kind for _, _, kind, _ in links] == expected


def test_only_a_long_run_is_announced(tiny, fast, sample_threads, monkeypatch, capsys):
    accurate.announce_duration(tiny(), sample_threads[:1])
    monkeypatch.setattr(accurate, "_tokens_a_second", lambda miner: 100)
    long = [pair("a" * 4400, "b" * 4400)] * 10  # 21,120 tokens with the parents' share
    accurate.announce_duration(LearnedMiner(fast), long)
    assert not capsys.readouterr().err
    accurate.announce_duration(tiny(), long)
    assert "about 4 minutes" in capsys.readouterr().err


def test_the_bundled_accurate_miner_builds_graphs_for_the_bundled_encoder(tmp_path):
    threads = [
        replace(pair("Trams are a better buy than buses.", reply), id=f"t{i}")
        for i, reply in enumerate(["Buses are the better buy.", "They really are the better buy."])
    ]
    dg.build(threads, output=tmp_path / "graphs", settings=dg.BuildSettings(miner="accurate"))
    graphs = dg.DebateDataset(tmp_path / "graphs")
    assert [graph_thread(graph).comments[1].stance for graph in graphs] == ["disagree", "agree"]
    assert graphs.features == dg.GraphBuilder().features
    assert graphs.miner_record().labelled

    dg.tables(graphs, output=tmp_path / "tables")
    methods = (tmp_path / "tables/codebook.md").read_text()
    assert "the accurate miner" in methods
    assert "arXiv:2111.09543" in methods
    assert "On held-out data the miner's stance has an accuracy" in methods


def test_stances_are_calibrated_on_replies_deep_in_their_threads(tiny, sample_threads):
    miner = tiny().frozen
    deep = [turn for turn in turns_of(sample_threads[0]) if turn.comment.depth == 3]
    assert deep
    assert len(stance_guesses(miner, deep)) == len(deep)
