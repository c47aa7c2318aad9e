from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import debategraph as dg
from debategraph.threads import Comment, Thread
from tests.helpers import SAMPLE, comment, post, write_rows


def scores(builder, *texts):
    comments = [Comment(str(i), "0" if i else None, text=text) for i, text in enumerate(texts)]
    return dict(
        zip(
            builder.features.info,
            builder.features.parts(builder(Thread("0", comments)).x_dict).info.T,
            strict=True,
        )
    )


def test_any_classifier_gives_statistics_over_sentences(tmp_path, tiny_bert, building):
    model = AutoModelForSequenceClassification.from_pretrained(tiny_bert, num_labels=3).eval()
    tokenizer = AutoTokenizer.from_pretrained(tiny_bert)
    model.save_pretrained(tmp_path), tokenizer.save_pretrained(tmp_path)
    builder = dg.GraphBuilder(building, scores=[str(tmp_path)])
    info = scores(builder, "Cats are good. No!\n\n> quoted", "", "cats " * 200)
    p = model(
        **tokenizer(["Cats are good.", "No!"], padding=True, return_tensors="pt")
    ).logits.softmax(1)[:, 2]
    for kind, expected in (("max", p.max()), ("mean", p.mean()), ("variance", p.var(correction=0))):
        torch.testing.assert_close(
            info[f"{tmp_path}.LABEL_2.{kind}"][:2], torch.tensor([expected.item(), 0])
        )
    with pytest.raises(dg.DebateGraphError, match=r"not a text classifier.*missing"):
        _ = dg.GraphBuilder(building, scores=[tiny_bert]).features


def test_the_bundled_heads_tell_plain_cases_apart():
    texts = (
        "Buses should be free.",
        "Yes, I agree. Thank you so much!",
        "No. You are a stupid, worthless idiot.",
    )
    info = scores(dg.GraphBuilder(), *texts)
    best = {
        name: int(info[name].argmax())
        for name in (
            "emotion.gratitude.max",
            "stance.agree",
            "toxicity.toxic.max",
            "stance.disagree",
        )
    }
    assert list(best.values()) == [1, 1, 2, 2]
    assert not any(name.startswith("fallacy") for name in info)


def test_a_column_of_the_dump(tmp_path, building):
    path = write_rows(tmp_path / "d", [post(), comment("a", Gilded="2")])
    dg.build(path, output=tmp_path / "g", settings=replace(building, scores=("column:gilded",)))
    assert dg.DebateDataset(tmp_path / "g")[0]["comment"].x[:, -2:].tolist() == [[0, 1], [2, 0]]
    with pytest.raises(dg.DebateGraphError, match="no row has the column 'nope'"):
        dg.build(
            *SAMPLE, output=tmp_path / "h", settings=replace(building, scores=("column:nope",))
        )


def test_contradebate_needs_no_tensorflow_model(tmp_path, tiny_bert, building, monkeypatch):
    """Folders of the models' names stand in for the hub's PyTorch checkpoints."""
    names = [
        "SamLowe/roberta-base-go_emotions",
        "unitary/toxic-bert",
        "q3fer/distilbert-base-fallacy-classification",
    ]
    for name in names:
        model = AutoModelForSequenceClassification.from_pretrained(tiny_bert, num_labels=2)
        model.save_pretrained(tmp_path / name)
        AutoTokenizer.from_pretrained(tiny_bert).save_pretrained(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    info = scores(dg.GraphBuilder(building, scores=["contradebate"]), "Cats are good. No!")
    assert sum(info[f"{names[0]}.LABEL_{k}.count"] for k in range(2)) == 2
