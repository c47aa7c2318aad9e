"""What release 0.1 stored must give the same outputs in every later release. Never regenerate it.

The labels of its audit sheets are model-labelled.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import debategraph as dg
from tests.helpers import write_rows
from tests.storage.test_version_1 import threads_in

STORED = Path(__file__).parents[1] / "fixtures/v0.1"
TO_DELETED = "d3c08"  # answers a deleted comment, and so no longer has a stance


@pytest.fixture(autouse=True)
def _beside_its_checkpoint(monkeypatch):
    monkeypatch.chdir(STORED)  # the token graphs and their model name the folder "tiny"


@pytest.mark.parametrize("name", ["corpus", "graphs"])
def test_they_open_whole(name, tmp_path):
    dg.export(name, output=tmp_path / "t.jsonl")
    assert (tmp_path / "t.jsonl").read_text() == Path(f"{name}.jsonl").read_text()


@pytest.mark.parametrize(
    ("model", "graphs", "what"),
    [
        ("default", "graphs", "comment"),
        ("default", "graphs", "adu"),
        ("default", "graphs", "stance"),
        ("plain", "graphs", "comment"),
        ("plain", "graphs", "adu"),
        ("fine-tuned", "token-graphs", "comment"),
        ("fine-tuned", "token-graphs", "adu"),
    ],
)
def test_vectors(model, graphs, what, tmp_path):
    options = {"block": what} if what == "stance" else {"level": what}
    dg.embed(graphs, model=model, output=tmp_path / "e.npy", **options)
    np.testing.assert_allclose(
        np.load(tmp_path / "e.npy"), np.load(f"{model}.{what}.npy"), atol=1e-4
    )


def test_a_head_with_its_probe(tmp_path):
    dg.predict("graphs", model="default", output=tmp_path / "p.csv")
    found, stored = pd.read_csv(tmp_path / "p.csv"), pd.read_csv("default.csv")
    replies = dg.table("graphs", name="comments").to_pandas().stance.notna()
    pd.testing.assert_frame_equal(found[replies], stored[replies], atol=1e-4)


def test_a_head_on_links(tmp_path):
    dg.predict("graphs", model="linker", output=tmp_path / "p.parquet")
    found, stored = pd.read_parquet(tmp_path / "p.parquet"), pd.read_parquet("linker.parquet")
    pd.testing.assert_frame_equal(found, stored, atol=1e-4)


@pytest.mark.parametrize(("miner", "mined"), [("miner", "miner"), ("bundled", "bundled-miner")])
def test_miners(miner, mined, tmp_path):
    dg.mine("corpus", miner=miner, precision="full", output=tmp_path / "t.jsonl")
    threads = [json.loads(line) for line in Path(f"{mined}.jsonl").read_text().splitlines()]
    [reply] = [c for t in threads for c in t["comments"] if c["id"] == TO_DELETED]
    del reply["stance"], reply["stance_probabilities"]
    found = threads_in(tmp_path / "t.jsonl")
    stored = threads_in(write_rows(tmp_path / "stored.jsonl", threads))
    assert (found[0], found[1].expected) == stored


@pytest.mark.parametrize("sheet", ["audit.xlsx", "audit.csv"])
def test_a_filled_audit_sheet(sheet):
    found, stored = dg.audit("graphs", labels=sheet), json.loads(Path("audit.json").read_text())
    assert found.labelled == stored["labelled"]
    for name in ("agreement", "shares"):
        assert getattr(found, name)["value"].to_pylist() == pytest.approx(
            [row["value"] for row in stored[name]]
        )


@pytest.mark.parametrize("name", ["comments", "adus", "relations", "author_pairs"])
def test_tables_keep_their_columns(name):
    stored = pd.read_parquet(f"tables/{name}.parquet")
    found = dg.table("graphs", name=name, min_confidence=0).to_pandas()
    same = found.no_stance.isna() if name == "comments" else slice(None)
    pd.testing.assert_frame_equal(found[stored.columns][same], stored[same])


def test_overwriting_replaces_what_cannot_have_been_edited(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    encoder = dg.DebateEncoder.from_pretrained("plain")
    encoder.save_pretrained(tmp_path / "default", overwrite=True)
    assert not list(tmp_path.glob("default/head.*"))
    with pytest.raises(dg.DebateGraphError, match="would be lost"):
        dg.tables("graphs", output=tmp_path / "tables", format="parquet", overwrite=True)
