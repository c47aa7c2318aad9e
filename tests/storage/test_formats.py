import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import debategraph as dg
from debategraph import DebateGraphError
from debategraph.storage.formats import Format
from tests.helpers import SAMPLE


def test_a_newer_format_is_refused(tmp_path):
    Format("x", "x.json", 2).write(tmp_path, {})
    with pytest.raises(DebateGraphError, match="version 2"):
        Format("x", "x.json", 1).read(tmp_path)


@pytest.mark.parametrize(("stored", "steps"), [(1, ["1 to 2", "3 to 4"]), (2, ["3 to 4"]), (4, [])])
def test_a_description_goes_through_each_later_migration(stored, steps, tmp_path):
    def step(name):
        return lambda content: content | {"steps": [*content["steps"], name]}

    Format("x", "x.json", stored).write(tmp_path, {"steps": []})
    today = Format("x", "x.json", 4, migrations={1: step("1 to 2"), 3: step("3 to 4")})
    assert today.read(tmp_path)["steps"] == steps


@pytest.mark.parametrize("folder", ["v1/full/graphs", "v0.1/graphs"])
def test_earlier_graphs_have_todays_columns(folder, dataset):
    old, new = dg.DebateDataset(Path(__file__).parents[1] / "fixtures" / folder)[0], dataset[0]
    assert set(old["comment"]) == set(new["comment"])
    for name in ("stance", "stance_probabilities", "unreadable"):
        assert old["comment"][name].dtype == new["comment"][name].dtype
        assert old["comment"][name].shape == new["comment"][name].shape


def test_a_manifest_with_sorted_keys_means_the_same(graphs, dataset, tmp_path):
    path = shutil.copytree(graphs, tmp_path / "g") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    assert dg.DebateDataset(tmp_path / "g")[0]["comment"].x.equal(dataset[0]["comment"].x)


@pytest.mark.parametrize("damage", [None, 5, [{}], {"a": "b"}], ids=str)
@pytest.mark.parametrize(
    ("file", "key"),
    [
        ("graphs/manifest.json", "features"),
        ("graphs/manifest.json", "shards"),
        ("plain/config.json", "features"),
        ("plain/head.json", "head"),
        ("text-model/config.json", "columns"),
        ("miner/config.json", "dim"),
        ("corpus/report.json", "parts"),
    ],
)
def test_a_damaged_description_is_named(file, key, damage, tmp_path):
    for name in {"graphs", "plain", file.split("/")[0]}:
        shutil.copytree(Path(__file__).parents[1] / "fixtures/v1/full" / name, tmp_path / name)
    path = tmp_path / file
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {key: "5" if damage == 5 else damage})
    )
    uses = {
        "miner": lambda: dg.GraphBuilder(miner=str(path.parent)),
        "corpus": lambda: list(dg.read_threads(path.parent)),
        "text-model": lambda: dg.predict("t.csv", model=path.parent, output=tmp_path / "p.csv"),
    }
    with pytest.raises(DebateGraphError, match=f"{file}: damaged"):
        uses.get(
            path.parent.name,
            lambda: dg.predict(
                tmp_path / "graphs", model=tmp_path / "plain", output=tmp_path / "p.csv"
            ),
        )()


def test_a_shard_of_another_build_is_refused(graphs, building, model, tmp_path):
    dg.build(SAMPLE[0], output=tmp_path / "other", settings=building)
    shutil.copytree(graphs, tmp_path / "g")
    shutil.copy(tmp_path / "other/shards/00000.zip", tmp_path / "g/shards")
    with pytest.raises(DebateGraphError, match=r"00000\.zip.*another build"):
        dg.embed(tmp_path / "g", model=model, output=tmp_path / "e.npy")


def test_vectors_and_ids_of_different_lengths(graphs, model, tmp_path):
    dg.embed(graphs, model=model, output=tmp_path / "e.npy")
    np.save(tmp_path / "e.npy", np.load(tmp_path / "e.npy")[:-3])
    with pytest.raises(DebateGraphError, match=r"e\.ids\.parquet has 66 ids"):
        dg.nearest(tmp_path / "e.npy", "d1c01")
