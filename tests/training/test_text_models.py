import shutil
from dataclasses import replace

import pyarrow.parquet as pq
import pytest
import torch
from peft import PeftModel
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

import debategraph as dg
from debategraph.cli.printing import comparison_lines
from debategraph.data.schema import comment_parents, relation_ends
from debategraph.labels.classes import Classes
from debategraph.labels.table import Item, Labels
from debategraph.models.provenance import training_record
from debategraph.models.text_classifier import TextClassifier
from debategraph.models.text_features import TextOutputs, item_texts
from debategraph.text.adapters import AdaptedDeberta, Adapter, add_adapter
from debategraph.text.fast.deberta import token_states
from debategraph.text.hub import PretrainedFiles
from debategraph.training.text import learner
from tests.helpers import make_thread

ONE = dg.TrainSettings(epochs=1)


@pytest.fixture(autouse=True)
def _few_first_labels(monkeypatch):
    monkeypatch.setattr(learner, "FIRST_LABELS", 16)
    monkeypatch.setattr(learner, "HEAD_STEPS", 5)


@pytest.fixture
def large(tiny_deberta, tmp_path, monkeypatch):
    """A tiny model takes the place of the large one, with two adapters and their record."""
    starts = {}
    for name, context_first in (("direction", False), ("accurate", True)):
        model = PretrainedFiles(tiny_deberta).model(AutoModelForSequenceClassification)
        adapted = add_adapter(model, tiny_deberta, None)
        for weight in adapted.parameters():
            weight.data += 0.05 * torch.randn_like(weight) * weight.requires_grad
        Adapter(adapted, torch.half).write(tmp_path / name)
        starts[tmp_path / name] = context_first
    base = str(shutil.copytree(tiny_deberta, tmp_path / "base"))
    monkeypatch.setattr(learner, "BASE", base)
    monkeypatch.setattr(learner, "STARTS", starts)
    return base


def labels_of(dataset, level="comment"):
    """Every item has one of three classes. The last thread tests, and the one before it validates."""
    items = []
    for number, data in enumerate(dataset):
        split = ["test", "validation", *["train"] * len(dataset)][len(dataset) - 1 - number]
        count = relation_ends(data).shape[1] if level == "edge" else data[level].num_nodes
        items += [Item(data.thread_id, i, i % 3, data.thread_id, split) for i in range(count)]
    return Labels(level, Classes(("low", "middle", "high"), True), tuple(items))


def probabilities(graphs, model, path):
    dg.predict(graphs, model=model, output=path, overwrite=True)
    return torch.tensor(pq.read_table(path).select(["p_low", "p_middle"]).to_pandas().to_numpy())


def test_the_folder_holds_an_adapter_and_predicts_as_the_model_did(tmp_path, dataset, large):
    labels, folder = labels_of(dataset), tmp_path / "m"
    model = dg.train(dataset, output=folder, labels=labels, text_model="large", settings=ONE)
    card = (folder / "README.md").read_text()
    assert f"adapter on {large}" in card and "started from the bundled" in card
    assert "The text model and the graph stage predict together" in card
    assert {"model", "text model alone", "graph stage alone"} <= model.metrics.keys()
    assert not (folder / "text-model/backbone").exists() and not list(folder.glob("*checkpoint*"))
    assert training_record(model.encoder).labelled >= learner.inherited_record("large").labelled

    expected = probabilities(dataset, model, tmp_path / "p.parquet")
    torch.testing.assert_close(probabilities(dataset, folder, tmp_path / "p.parquet"), expected)
    alone = probabilities(dataset[-1:], folder, tmp_path / "p.parquet")
    torch.testing.assert_close(alone, expected[-len(alone) :], atol=1e-5, rtol=0)
    assert dg.embed(dataset, model=folder, output=tmp_path / "v.parquet")[0] == len(expected)

    stock = PeftModel.from_pretrained(
        AutoModel.from_pretrained(large), folder / "text-model/adapter"
    )
    merged = stock.merge_and_unload().state_dict()
    torch.testing.assert_close(merged, model.text_model.pretrained.state_dict())

    with pytest.raises(dg.DebateGraphError, match="cannot be trained further"):
        dg.train(dataset, labels=labels, init=folder)
    other = AutoModel.from_pretrained(large)
    other.embeddings.LayerNorm.bias.data += 1
    other.save_pretrained(large)
    with pytest.raises(dg.DebateGraphError, match="trained on another checkpoint"):
        dg.Model.from_pretrained(folder)


@pytest.mark.parametrize("is_first", [True, False])
def test_no_label_reaches_its_own_input_of_the_graph_stage(
    dataset, tiny_bert, monkeypatch, is_first
):
    """One label is changed. Only the outputs of other comments may follow it."""
    given, read = [], TextOutputs.read
    monkeypatch.setattr(TextOutputs, "read", lambda *a: (given.append(a[3]), read(*a)))
    monkeypatch.setattr(learner, "_first_examples", lambda y, seed: list(range(16)))
    labels, number = labels_of(dataset), 5 if is_first else 20
    settings = dg.TrainSettings(epochs=0, balanced=False)
    text_model = dg.TextModelSettings(tiny_bert, batch_size=2, learning_rate=1e-2)
    items = list(labels)
    items[number] = replace(items[number], y=(items[number].y + 1) % 3)
    for one in (labels, replace(labels, items=tuple(items))):
        dg.train(dataset, labels=one, text_model=text_model, settings=settings, head="ce")
    assert given[0].keys() == {item.key for item in labels.in_split("train")}
    moved = {key for key in given[0] if not torch.allclose(given[0][key], given[1][key], atol=1e-6)}
    assert moved and items[number].key not in moved


@pytest.mark.parametrize(("level", "head"), [("adu", "coral"), ("edge", "sslcl")])
def test_adus_and_edges_under_other_losses(tmp_path, dataset, tiny_bert, level, head):
    labels, folder = labels_of(dataset, level), tmp_path / "m"
    base = shutil.copytree(tiny_bert, tmp_path / "base")
    model = dg.train(
        dataset, output=folder, labels=labels, head=head, text_model=str(base), settings=ONE
    )
    assert f"{head} " in model.notes[0]
    shutil.rmtree(base)  # a local checkpoint is copied
    expected = probabilities(dataset, model, tmp_path / "p.parquet")
    assert len(expected) == len(labels)
    torch.testing.assert_close(probabilities(dataset, folder, tmp_path / "p.parquet"), expected)


def test_an_ordinary_model_overwrites_one_with_a_text_model(tmp_path, dataset, tiny_bert):
    options = {"output": tmp_path / "m", "labels": labels_of(dataset), "settings": ONE}
    dg.train(dataset, text_model=tiny_bert, **options)
    dg.train(dataset, overwrite=True, **options)
    assert not (tmp_path / "m/text-model").exists()
    assert dg.Model.from_pretrained(tmp_path / "m").text_model is None


def test_a_base_that_is_used_again_keeps_its_labels_out_of_scores(tmp_path, dataset, tiny_bert):
    labels = labels_of(dataset).where(lambda item: item.position)  # replies alone
    learned = replace(labels, items=tuple(replace(item, split="") for item in labels))
    first = dg.TextModelSettings(tiny_bert, "Cats are good.")
    dg.train(dataset, output=tmp_path / "m", labels=learned, text_model=first, settings=ONE)
    base = str(tmp_path / "m/text-model/backbone")
    again = dg.train(dataset, labels=labels, text_model=base, settings=ONE)
    result = dg.predict(dataset, model=again, labels=labels, output=tmp_path / "p.csv")
    assert not result.metrics and "No score" in result.notes[-1]


def test_an_edge_to_a_later_comment_gives_its_source_nothing(gold_builder):
    thread = make_thread([-1, 0], adus=1)
    thread.relations[:] = [
        dg.Relation((0, 0), (1, 0), "Attack"),
        dg.Relation((1, 0), (0, 0), "Support"),
    ]
    data = gold_builder(thread)
    post, reply = data["adu"].id
    logits = {(post, reply): 0, (reply, post): 1}, torch.tensor([[1.0, -1], [2, -2]])
    x = TextOutputs("edge", 2, {data.thread_id: logits})(data)["adu"].x
    assert x[:, -2:].tolist() == [[0, 0], [2, -2]]


def test_graphs_without_text_and_an_empty_dataset_are_refused(tmp_path, dataset, tiny_bert):
    dg.export(*dataset.folders, output=tmp_path / "shared", text=False)
    shared = dg.DebateDataset(tmp_path / "shared/graphs")
    with pytest.raises(dg.DebateGraphError, match="shared without the text"):
        dg.train(shared, labels=labels_of(shared), text_model=tiny_bert)
    model = dg.train(dataset, labels=labels_of(dataset), head="linear")
    with pytest.raises(dg.DebateGraphError, match="no graphs to predict for"):
        dg.predict(dataset.subset([]), model=model, output=tmp_path / "p.csv")


@pytest.mark.parametrize("is_decoder", [False, True])  # whose first token sees no text
def test_a_whole_model_learns_from_few_labels(tmp_path, tiny_bert, monkeypatch, is_decoder):
    monkeypatch.setattr(learner, "FIRST_LABELS", 64)
    monkeypatch.setattr(learner, "HEAD_STEPS", 100)
    folder = shutil.copytree(tiny_bert, tmp_path / "backbone")
    AutoConfig.from_pretrained(tiny_bert, is_decoder=is_decoder).save_pretrained(folder)
    words = ["cats", "dogs", "good", "bad"] * 12
    rows = [f"{word} {word} {word} {n % 7},{word}" for n, word in enumerate(words)]
    (tmp_path / "t.csv").write_text("\n".join(["text,label", *rows]))
    dg.train_text(tmp_path / "t.csv", output=tmp_path / "m", backbone=str(folder))
    dg.predict(tmp_path / "t.csv", model=tmp_path / "m", output=tmp_path / "p.parquet")
    assert pq.read_table(tmp_path / "p.parquet")["label"].to_pylist() == words


def test_a_text_is_read_beside_what_its_label_is_about(dataset):
    data = dataset[0]
    texts, parents = data["comment"].text, comment_parents(data).tolist()
    assert item_texts(data, "comment", None)[:2] == [(texts[0], None), (texts[1], texts[0][:400])]
    assert item_texts(data, "comment", "Cats are good.")[0] == (texts[0], "Cats are good.")
    adus = [text for text, _ in item_texts(data, "adu", None)]
    source, target = relation_ends(data)[:, 0].tolist()
    assert item_texts(data, "edge", None)[0] == (adus[source], adus[target])

    logits = torch.randn(len(texts), 2)
    rows = {name: row for row, name in enumerate(data["comment"].id)}
    x = TextOutputs("comment", 2, {data.thread_id: (rows, logits)})(data)["comment"].x[:, -6:]
    for comment, columns in enumerate(x):
        above = [parents[comment]]
        while above[-1] >= 0:
            above.append(parents[above[-1]])
        rows = logits[above[:-1]] if comment else torch.zeros(1, 2)
        torch.testing.assert_close(columns, torch.cat([logits[comment], rows[0], rows.mean(0)]))


@pytest.mark.parametrize("level", ["comment", "edge"])
def test_training_reads_only_what_its_labels_can_see(dataset, model, tiny_bert, monkeypatch, level):
    labels = labels_of(dataset, level).where(lambda item: item.position in (2, 4))
    read, scores = [], TextClassifier.scores
    monkeypatch.setattr(TextClassifier, "scores", lambda *a: (read.extend(a[1]), scores(*a))[1])
    options = {"labels": labels, "init": model, "text_model": tiny_bert, "settings": ONE}
    sparing, count = dg.train(dataset, **options), len(read)
    monkeypatch.setattr("debategraph.training.text.graphs.is_causal", lambda encoder: False)
    whole = dg.train(dataset, **options)
    assert count < len(read) - count
    assert sparing.epochs[1].train == pytest.approx(whole.epochs[1].train, abs=1e-5)
    assert sparing.epochs[1].validation == pytest.approx(whole.epochs[1].validation, abs=1e-5)


def test_a_killed_pass_ends_as_an_unbroken_one(tmp_path, dataset, tiny_bert, monkeypatch):
    text_model = dg.TextModelSettings(tiny_bert, batch_size=2)
    options = {"labels": labels_of(dataset), "text_model": text_model, "settings": ONE}
    monkeypatch.setattr(learner.TextTask, "checkpoint_steps", 5)
    steps, forward, limit = [], learner.TextTask.forward, [1000]

    def counted(task, batch):
        steps.extend([batch] * task.training)
        if len(steps) > limit[0]:
            raise KeyboardInterrupt
        return forward(task, batch)

    monkeypatch.setattr(learner.TextTask, "forward", counted)
    dg.train(dataset, output=tmp_path / "whole", head="sslcl", **options)
    whole, limit[0] = steps.copy(), len(steps) + 17
    with pytest.raises(KeyboardInterrupt):
        dg.train(dataset, output=tmp_path / "broken", head="sslcl", **options)
    steps.clear()
    dg.train(dataset, output=tmp_path / "broken", head="sslcl", **options)
    assert steps == whole[15:]
    for name in ("model.safetensors", "text-model/backbone/model.safetensors"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_a_rare_fifth_class_is_learned_in_one_pass(tmp_path, tiny_bert, monkeypatch):
    monkeypatch.setattr(learner, "FIRST_LABELS", 64)
    monkeypatch.setattr(learner, "HEAD_STEPS", 100)
    words = ["cats", "dogs", "good", "bad"] * 60 + ["because"] * 5
    rows = [f"{word} {word} {word} {n % 7},{word}" for n, word in enumerate(words)]
    (tmp_path / "t.csv").write_text("\n".join(["text,label", *rows]))
    settings = dg.TrainSettings(1, 16, 5e-4, validation=0)
    dg.train_text(
        tmp_path / "t.csv", output=tmp_path / "m", text_model=tiny_bert, settings=settings
    )
    dg.predict(tmp_path / "t.csv", model=tmp_path / "m", output=tmp_path / "p.parquet")
    assert pq.read_table(tmp_path / "p.parquet")["label"].to_pylist() == words


@pytest.mark.parametrize("classes", [3, 16, 40])
def test_the_head_first_sees_every_class(classes):
    y = [0] * 500 + list(range(classes)) * 10
    first = learner._first_examples(y, seed=0)
    assert {y[number] for number in first} == set(range(classes))
    assert len(first) == max(learner.FIRST_LABELS, classes)


def test_a_class_gains_nothing_from_being_common(tmp_path, tiny_bert, monkeypatch):
    monkeypatch.setattr(learner, "FIRST_LABELS", 100)
    monkeypatch.setattr(learner, "HEAD_STEPS", 100)
    (tmp_path / "t.csv").write_text("text,label\n" + "cats,a\n" * 90 + "cats,b\n" * 10)
    dg.train_text(tmp_path / "t.csv", output=tmp_path / "m", text_model=tiny_bert)
    [scores] = TextClassifier.from_pretrained(tmp_path / "m").scores([("cats", None)])
    assert scores.tolist() == pytest.approx([0.5, 0.5], abs=0.15)  # 0.75 by the weights alone


def test_compare_scores_the_text_model_alone_too(dataset, tiny_bert):
    name = f"plain:text_model={tiny_bert}"
    runs = dg.compare(dataset, labels=labels_of(dataset), models=[name], seeds=2, settings=ONE)
    assert runs["model"].to_pylist()[:2] == [name, f"{name}, text model alone"]
    _, together, alone, baseline, *_ = comparison_lines(runs.to_pylist())
    assert "±" in together and "±" in alone and baseline.startswith("probe")


def test_evaluate_reads_new_threads_with_the_text_model(dataset, tiny_bert):
    trained = dg.train(dataset[:2], labels=labels_of(dataset), text_model=tiny_bert, settings=ONE)
    [scores] = dg.evaluate(dataset, model=trained, text_model=None).values()
    assert 0 < scores["model"].count <= sum(dataset.sizes[2:])


def test_a_batch_of_long_texts_is_divided():
    batch = [(number, (("word " * 1500, None), 0)) for number in range(8)]
    parts = learner._within_memory(batch)
    assert len(parts) == 4 and sorted(one for part in parts for one in part) == batch


def test_an_encoder_that_cannot_take_the_outputs_is_refused_at_once(dataset):
    class Fixed(torch.nn.Linear):
        def forward(self, data):
            return {"comment": super().forward(data["comment"].x)}

    encoder = Fixed(dataset[0]["comment"].x.shape[1], 4)
    with pytest.raises(dg.DebateGraphError, match="appends 9 columns to the x of comments"):
        dg.train(dataset, labels=labels_of(dataset), encoder=encoder, text_model="absent")


def test_a_trained_encoder_keeps_its_vectors(dataset, model, tiny_bert, capsys):
    labels, frozen = labels_of(dataset), replace(ONE, freeze=True)
    trained = dg.train(dataset, labels=labels, init=model, text_model=tiny_bert, settings=frozen)
    before = dg.DebateEncoder.from_pretrained(model)(dataset[0])["comment"]
    graphs = trained.with_text_outputs(dataset)
    assert "Reading 66 comments with" in capsys.readouterr().err
    torch.testing.assert_close(trained.encoder(graphs[0])["comment"], before)
    assert not training_record(trained.encoder).unknown


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": None}, "needs `labels`"),
        ({"labels": dg.LabelSettings("links", node="link")}, "comments, ADUs or edges"),
        ({"settings": dg.TrainSettings(fine_tune=True)}, "the place of `fine_tune`"),
    ],
)
def test_what_cannot_work_is_refused_at_once(dataset, options, cause):
    with pytest.raises(dg.DebateGraphError, match=cause):
        dg.train(dataset, text_model="absent", **{"labels": labels_of(dataset)} | options)


def test_the_fast_path_gives_the_gradients_of_the_exact_one(tiny_deberta):
    files = PretrainedFiles(tiny_deberta)
    model = files.model(AutoModel)
    add_adapter(model, tiny_deberta, None)
    windows = [torch.randint(5, 100, (size,)).tolist() for size in (30, 4, 30)]
    weights, aim = [p for p in model.parameters() if p.requires_grad], torch.randn(64, 32)
    gradients = [
        torch.cat([g.flatten() for g in torch.autograd.grad((torch.cat(x) * aim).sum(), weights)])
        for x in (AdaptedDeberta(model, files.tokenizer())(windows), token_states(model, windows))
    ]
    assert torch.cosine_similarity(*gradients, dim=0) > 0.98
