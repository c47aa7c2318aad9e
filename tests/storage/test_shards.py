"""Reading shards, whose directories are kept between reads."""

import zipfile

import numpy as np
import pytest
from torch.utils.data import DataLoader

import debategraph as dg
from debategraph.storage import shards


def write(path, digest, texts):
    graphs = ({"text": text, "x": np.arange(3)} for text in texts)
    shards.write_values(path, graphs, {"digest": digest})


def test_a_directory_is_parsed_once_for_all_its_graphs(tmp_path, monkeypatch):
    write(path := tmp_path / "shard.zip", "one", "abc")
    opened = []
    monkeypatch.setattr(shards, "ZipFile", lambda file: opened.append(1) or zipfile.ZipFile(file))
    assert [shards.read_text(path, "one", n)["text"] for n in (2, 0, 1, 2)] == list("cabc")
    assert len(opened) == 1


def test_a_shard_that_is_replaced_after_a_read_is_read_anew(tmp_path):
    write(path := tmp_path / "shard.zip", "one", "a")
    assert shards.read_text(path, "one", 0) == {"text": "a"}
    write(path, "one", "b")
    assert shards.read_text(path, "one", 0) == {"text": "b"}
    write(path, "two", "c")
    with pytest.raises(dg.DebateGraphError, match="another build"):
        shards.read_text(path, "one", 0)


@pytest.mark.parametrize("kept", [None, 0, 10, 200])
def test_a_shard_that_is_deleted_or_cut_after_a_read_is_refused(tmp_path, kept):
    write(path := tmp_path / "shard.zip", "one", "a")
    shards.read_text(path, "one", 0)
    if kept is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(dg.DebateGraphError, match="missing or damaged"):
        shards.read_text(path, "one", 0)


def test_workers_read_a_shard_that_their_parent_has_read(graphs):
    dataset = dg.DebateDataset(graphs)
    texts = [data["comment"].text for data in dataset]
    loader = DataLoader(dataset, sampler=[*range(len(texts))] * 10, collate_fn=list, num_workers=2)
    assert [data["comment"].text for [data] in loader] == texts * 10
