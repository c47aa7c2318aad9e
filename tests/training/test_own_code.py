"""What a researcher's own code hands to the stages comes back unchanged, and is used as it is meant."""

import random
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_metric_learning.losses import ArcFaceLoss, CrossBatchMemory, SupConLoss
from safetensors.torch import load_file, save_file
from torch.utils.data import ConcatDataset, random_split
from torch_geometric.data import Batch

import debategraph as dg

ONCE = dg.TrainSettings(epochs=1, validation=0)
DEPTHS = dg.LabelSettings("column:depth", bins=(2,))


def test_a_class_has_one_number_in_every_batch(tmp_path, dataset):
    given = []

    def loss(embeddings, labels):
        given.append(labels.unique().tolist())
        return embeddings.square().mean()

    rows = [  # each thread has two of the three classes
        (name, "abc"[(number + i % 2) % 3])
        for number, data in enumerate(dataset)
        for i, name in enumerate(data["comment"].id)
    ]
    pd.DataFrame(rows, columns=["id", "label"]).to_csv(tmp_path / "l.csv", index=False)
    settings = dg.TrainSettings(epochs=1, batch_size=12, validation=0)
    objective = dg.Metric(loss, on="label")
    dg.train(dataset, labels=tmp_path / "l.csv", losses=[objective], settings=settings)
    assert {(0, 1), (1, 2), (0, 2)} <= set(map(tuple, given))


@pytest.mark.parametrize("on", ["thread", "author", "user"])
def test_a_group_has_one_number_in_every_batch(dataset, on):
    pairs = set()

    class Watched(dg.Metric):
        def prepare(self, data, encode):
            node = data["comment"]
            threads = [data.thread_id[i] for i in node.batch.tolist()]
            users = [name for names in node.author for name in names]
            names = {"thread": threads, "author": zip(threads, users, strict=True), "user": users}
            self.names = list(names[on])
            return {}

    def loss(embeddings, labels):
        return embeddings.square().mean()

    def note(objective, inputs):
        numbers = getattr(inputs[0], on).tolist()
        pairs.update(pair for pair in zip(numbers, objective.names, strict=True) if pair[0] >= 0)

    objective = Watched(loss, on=on)
    objective.register_forward_pre_hook(note)
    dg.train(dataset, losses=[objective], settings=dg.TrainSettings(epochs=2, batch_size=24))
    assert sorted(number for number, _ in pairs) == list(range(len({name for _, name in pairs})))


def test_a_loss_with_too_few_classes_is_refused(dataset):
    loss = ArcFaceLoss(2, dg.DebateEncoder(dataset.features).out_channels)
    with pytest.raises(dg.DebateGraphError, match="has 2 classes, but with on=thread there are"):
        dg.train(dataset, losses=[dg.Metric(loss, on="thread")], settings=ONCE)


def test_a_memory_keeps_threads_apart_and_holds_none_that_validate():
    objective = dg.Metric(CrossBatchMemory(SupConLoss(), 4, memory_size=12), on="thread")
    for first, training in ((10, True), (20, True), (30, False)):
        threads = first + torch.tensor([0, 0, 1, 1])
        objective.train(training)(dg.Step(torch.randn(4, 4), threads, threads, threads))
    assert set(objective.loss.label_memory.tolist()) == {0, 10, 11, 20, 21}


@pytest.mark.parametrize("stage", ["train", "compare"])
def test_the_callers_generators_go_on_as_if_nothing_had_run(dataset, stage):
    def draws():
        return torch.rand(1).item(), np.random.random(), random.random()

    def run():
        if stage == "train":
            return dg.train(dataset[:2], losses=["supcon"], settings=ONCE)
        return dg.compare(dataset, labels=DEPTHS, models=["plain"], seeds=1, settings=ONCE)

    run()  # a first import may draw
    found = []
    for between in (lambda: None, run):
        torch.manual_seed(5), np.random.seed(5), random.seed(5)
        between()
        found.append(draws())
    assert found[0] == found[1]


def restored(encoder):
    copy = dg.DebateEncoder(encoder.features, encoder.settings)
    copy.load_state_dict(encoder.state_dict())
    return copy


def test_restored_weights_keep_their_scaling(dataset, model):
    trained = dg.DebateEncoder.from_pretrained(model)
    still = dg.TrainSettings(epochs=1, learning_rate=1e-12)
    again = dg.train(dataset[3:], init=restored(trained), losses=["supcon"], settings=still)
    torch.testing.assert_close(again.encoder(dataset[0]), trained(dataset[0]))


def test_each_dataset_keeps_its_own_transform(tmp_path, dataset, model):
    touched = {"first": set(), "second": set()}

    def marking(name):
        return lambda data: touched[name].add(data.thread_id) or data

    parts = dataset[:2].with_transform(marking("first")), dataset[2:3]
    last = dataset[3:].with_transform(marking("second"))
    dg.embed(*parts, last, model=model, output=tmp_path / "e.npy")
    assert touched == {"first": set(dataset[:2].thread_ids), "second": set(last.thread_ids)}


def test_parts_that_torch_made(tmp_path, dataset, model):
    first, second = random_split(dataset, [4, 2])
    dg.embed(ConcatDataset([second, first]), model=model, output=tmp_path / "e.parquet")
    order = [dataset.thread_ids[i] for i in (*second.indices, *first.indices)]
    assert list(pd.read_parquet(tmp_path / "e.parquet").thread_id.unique()) == order
    trained = dg.train(first, held_out=second, losses=["supcon"], settings=ONCE)
    assert trained.data == "4 threads for training and 2 for validation"
    with pytest.raises(dg.DebateGraphError, match=r"dataset\[indices\]; a list is none"):
        dg.train(list(dataset))


def test_float16_is_refused_with_the_type_that_works(dataset, model):
    encoder = dg.DebateEncoder.from_pretrained(model).half()
    for module in (encoder, encoder.participants):
        with pytest.raises(dg.DebateGraphError, match="bfloat16"):
            module(dataset[0])


def fine_tuned(encoder, dataset):
    encoder(Batch.from_data_list(list(dataset)))["comment"].square().mean().backward()
    torch.optim.SGD(encoder.parameters(), 1e-3).step()
    return encoder


@pytest.mark.parametrize("how", ["own loop", "saved", "state dict", "file replaced", "unchanged"])
def test_weights_that_changed_outside_train_have_an_unknown_past(
    tmp_path, dataset, model, how, capsys
):
    encoder = dg.DebateEncoder.from_pretrained(model)
    if how in ("own loop", "saved"):
        encoder = fine_tuned(encoder, dataset)
    if how in ("saved", "file replaced"):
        encoder.save_pretrained(tmp_path / "m")
        encoder = tmp_path / "m"
    if how == "file replaced":
        path = encoder / "model.safetensors"
        save_file({name: 1.01 * w for name, w in load_file(path).items()}, path)
    if how == "state dict":
        encoder = restored(encoder)
    if how == "unchanged":
        encoder = deepcopy(encoder).double().float()
    dg.evaluate(dataset, model=encoder, labels=DEPTHS, text_model=None)
    assert ("trained on is unknown" in capsys.readouterr().err) == (how != "unchanged")


def test_changed_weights_still_leave_out_what_they_are_known_to_have_learned(dataset):
    encoder = dg.train(dataset, labels=DEPTHS, settings=ONCE).encoder
    with pytest.raises(dg.DebateGraphError, match="Left out 66 of 66 labels"):
        dg.evaluate(dataset, model=fine_tuned(encoder, dataset), labels=DEPTHS, text_model=None)
