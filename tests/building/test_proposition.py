"""``build --proposition``, with a tiny random direction model."""

import csv

import pytest
import torch

import debategraph as dg
from debategraph.cli import app
from debategraph.threads import Comment, Thread
from tests.helpers import SAMPLE

PROPOSITION = "cats are good"


@pytest.fixture
def asked(tiny_direction, graphs_of_the_miner, tmp_path):
    command = ["build", str(graphs_of_the_miner), "-o", str(tmp_path / "asked")]
    app([*command, "--proposition", f" {PROPOSITION}\n"], standalone_mode=False)
    return dg.DebateDataset(tmp_path / "asked")


@pytest.fixture(scope="module")
def graphs_of_the_miner(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    dg.build(*SAMPLE, output=folder, reading=dg.ReadSettings(max_threads=3))
    return folder


def test_a_comments_own_words_are_read_beside_the_proposition(tiny_direction, building):
    post = Comment("p", text="dogs are bad")
    replies = [Comment("q", "p", text="> dogs are bad\n\nno"), Comment("e", "p", deleted=True)]
    builder = dg.GraphBuilder(building, proposition=PROPOSITION)
    blocks = builder.features.named(builder(Thread("p", [post, *replies])).x_dict, "comment")
    expected = tiny_direction([("dogs are bad", PROPOSITION), ("no", PROPOSITION)])
    torch.testing.assert_close(blocks["direction"][:2], expected.probabilities)
    torch.testing.assert_close(blocks["direction_states"][:2], expected.states)
    assert not blocks["direction"][2].any()
    assert "direction.pro" in builder.features.columns("comment")


def test_a_model_with_no_proposition_gives_the_same_vectors(asked, graphs_of_the_miner):
    encoder = dg.DebateEncoder.from_pretrained()
    expected = encoder(dg.DebateDataset(graphs_of_the_miner)[0])["comment"]
    torch.testing.assert_close(encoder(asked[0])["comment"], expected, atol=1e-5, rtol=0)
    encoder = dg.train(asked, init=encoder, settings=dg.TrainSettings(epochs=0)).encoder
    assert encoder.features.proposition
    torch.testing.assert_close(encoder(asked[0])["comment"], expected, atol=1e-5, rtol=0)


@pytest.fixture
def labels(asked, tmp_path):
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        ids = [name for data in asked for name in data["comment"].id]
        csv.writer(file).writerows(
            [("id", "label"), *((n, "ab"[i % 2]) for i, n in enumerate(ids))]
        )
    return dg.LabelSettings(tmp_path / "labels.csv")


def test_a_head_on_a_frozen_encoder_reads_the_propositions_states(asked, labels, tmp_path):
    settings = dg.TrainSettings(1, validation=0, freeze=True)
    model = tmp_path / "model"
    dg.train(asked, output=model, labels=labels, head="ce", init="bundled", settings=settings)

    def without_states(data):
        data["comment"].x = data["comment"].x.clone()
        asked.features.named(data.x_dict, "comment")["direction_states"].zero_()
        return data

    for name, graphs in {"with": asked, "without": asked.with_transform(without_states)}.items():
        dg.predict(graphs, model=model, output=tmp_path / f"{name}.csv")
    assert (tmp_path / "with.csv").read_text() != (tmp_path / "without.csv").read_text()


def test_a_trained_model_uses_its_proposition_and_takes_no_other(
    asked, labels, graphs_of_the_miner, tmp_path
):
    settings = dg.TrainSettings(1, validation=0)
    dg.train(asked, output=tmp_path / "model", labels=labels, settings=settings)

    encoder, data = dg.DebateEncoder.from_pretrained(tmp_path / "model"), asked[0]
    before = encoder(data)["comment"]
    asked.features.named(data.x_dict, "comment")["direction"].add_(1)
    assert not torch.allclose(encoder(data)["comment"], before)

    with pytest.raises(dg.DebateGraphError, match=f"the proposition none, not '{PROPOSITION}'"):
        dg.embed(graphs_of_the_miner, model=tmp_path / "model", output=tmp_path / "no.parquet")
    dg.build(graphs_of_the_miner, output=tmp_path / "again", for_model=tmp_path / "model")
    assert dg.DebateDataset(tmp_path / "again").features.proposition == asked.features.proposition


def test_graphs_record_what_the_direction_model_learned_from(asked, graphs_of_the_miner):
    assert (
        asked.miner_record().labelled
        > dg.DebateDataset(graphs_of_the_miner).miner_record().labelled
    )


def test_a_study_without_text_holds_none_of_the_direction_models_states(asked, tmp_path):
    dg.export(asked, output=tmp_path / "study", share=True, text=False)
    shared = dg.DebateDataset(tmp_path / "study/graphs")
    blocks = shared.features.named(shared[0].x_dict, "comment")
    assert [name for name, x in blocks.items() if x.numel()] == ["counts", "habits", "info"]
