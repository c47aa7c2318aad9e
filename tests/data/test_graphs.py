import pickle
import shutil
from pathlib import Path

import pytest
import torch
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader

import debategraph as dg
from debategraph.data.schema import EDGE_TYPES, REVERSE
from debategraph.data.store import graph_thread
from debategraph.text import turns
from tests.helpers import assert_same_graph, make_thread


def test_every_graph_has_every_edge_type_and_exact_reverses(builder, gold_builder, sample_threads):
    for data in (builder(sample_threads[0]), gold_builder(make_thread([-1], adus=0))):
        assert set(data.edge_types) == set(EDGE_TYPES)
        data.validate()
        for forward, backward in REVERSE.items():
            assert torch.equal(data[forward].edge_index.flip(0), data[backward].edge_index)


def test_everything_traces_back(dataset, sample_threads):
    data, thread = dataset[0], sample_threads[0]
    assert data["comment"].id == [comment.id for comment in thread.comments]
    owner, spans = data["PartOf"].edge_index[1].tolist(), data["adu"].span.tolist()
    texts = [thread.comments[c].text[a:b] for c, (a, b) in zip(owner, spans, strict=True)]
    assert texts[0] == "Cities should make buses free to ride"
    assert data["adu"].is_title.nonzero().tolist() == [[0]]
    assert texts.count("Riders care about frequency far more than price.") == 1  # not its quote
    assert not any(comment.adus for comment in thread.comments)  # the caller's thread is untouched


def test_a_graph_gives_its_thread_back(gold_builder):
    thread = make_thread([-1, 0, 1], relations=6)
    again = graph_thread(gold_builder(thread))
    assert [(c.text, c.adus) for c in again.comments] == [(c.text, c.adus) for c in thread.comments]
    assert set(again.relations) == set(thread.relations)


def test_a_stored_graph_is_the_built_one_however_it_was_chunked(
    dataset, builder, sample_threads, monkeypatch
):
    monkeypatch.setattr(turns, "CHUNK_CHARACTERS", 700)
    assert_same_graph(dataset[3], builder(sample_threads[3]))


def test_slices_pickle_and_load(dataset):
    tail = pickle.loads(pickle.dumps(dataset[2:]))
    batch = next(iter(DataLoader(tail, batch_size=8)))
    assert batch.thread_id == tail.thread_ids == ["demo3", "demo4", "demo5", "demo6"]


def test_a_split_is_by_thread_and_by_seed(dataset):
    first, second = (part.thread_ids for part in dataset.split(0.5, 0.5))
    assert sorted(first + second) == dataset.thread_ids
    assert sorted(dataset.shuffle().split(0.5, 0.5)[0].thread_ids) == first
    assert dataset.split(0.5, 0.5, seed=1)[0].thread_ids != first


def test_networkx_round_trip(dataset, gold_builder):
    for data in (dataset[1], gold_builder(make_thread([-1], adus=0))):
        assert_same_graph(data, dg.from_networkx(dg.to_networkx(data)))


def test_a_corrupt_shard_is_named(graphs, tmp_path):
    shard = shutil.copytree(graphs, tmp_path / "g") / "shards/00000.zip"
    content = bytearray(shard.read_bytes())
    content[9000] ^= 1
    shard.write_bytes(content)
    with pytest.raises(dg.DebateGraphError, match=r"00000\.zip: this shard is missing or damaged"):
        dg.DebateDataset(tmp_path / "g")[0]


def test_an_authors_letter_case_makes_no_second_person(gold_builder):
    thread = make_thread([-1, 0, 1])
    for comment, author in zip(thread.comments, ["Ann", "[deleted]", "ANN"], strict=True):
        comment.author = author
    assert gold_builder(thread)["comment"].author == ["Ann", "", "Ann"]


def test_adus_have_their_text_which_no_shard_holds(dataset):
    old = dg.DebateDataset(Path(__file__).parents[1] / "fixtures/v1/graphs")
    for data in (dataset[0], old[0]):
        texts = [c.text[a.start : a.end] for c in graph_thread(data).comments for a in c.adus]
        assert data["adu"].text == texts and all(texts)
        assert data.subgraph({"adu": torch.tensor([2, 0])})["adu"].text == [texts[2], texts[0]]
        assert Batch.from_data_list([data, data])[1]["adu"].text == texts
    assert "adu/text" not in dataset.text(0)


def test_metadata_follows_the_transform(dataset):
    assert dataset.metadata() == dataset[0].metadata() == dataset.subset([]).metadata()
    assert "author" in dataset.with_transform(dg.AddAuthors()).metadata()[0]


def test_a_graph_and_a_batch_print_in_a_screen(dataset):
    for data in (dataset[0], Batch.from_data_list(list(dataset))):
        lines = repr(data).splitlines()
        assert len(lines) <= 24 and max(map(len, lines)) <= 101
        assert all(f"{key}=" in repr(data) for key in data.keys())  # noqa: SIM118
        assert f"x={list(data['adu'].x.shape)}" in repr(data)
