import errno
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import torch

import debategraph as dg
from debategraph import DebateGraphError
from debategraph.outputs import staged_file, staged_folder
from tests.helpers import SAMPLE, files_of

QUICK = dg.TrainSettings(epochs=1)


def test_an_output_is_not_replaced_unasked(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(DebateGraphError, match="already exists"), staged_file(tmp_path / "out"):
        pass
    assert (tmp_path / "out").read_text() == "mine"


def test_a_full_disk_leaves_the_earlier_output_whole(tmp_path):
    dg.ingest(*SAMPLE, output=tmp_path / "out")
    before = files_of(tmp_path)
    with (
        pytest.raises(DebateGraphError, match="out: no room"),
        staged_folder(tmp_path / "out", overwrite=True) as stage,
    ):
        (stage / "report.json").write_text("new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert files_of(tmp_path) == before


def test_the_users_own_partial_folder_stays(tmp_path):
    (tmp_path / "out.partial").mkdir()
    (tmp_path / "out.partial/notes").write_text("mine")
    dg.ingest(*SAMPLE, output=tmp_path / "out")
    assert files_of(tmp_path / "out.partial") == {"notes": b"mine"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "out.partial"]


def test_overwriting_a_run_replaces_its_own_files_alone(tmp_path, building):
    given = {"output": tmp_path, "building": building, "training": QUICK, "overwrite": True}
    dg.run(*SAMPLE, **given)
    mine = [
        "model/mine.pt",
        "graphs/shards/mine.zip",
        "graphs/embeddings.parquet",
        "threads/a.html",
    ]
    for name in mine:
        (tmp_path / name).write_text("mine")
    dg.run(*SAMPLE, **given, reading=dg.ReadSettings(max_threads=2))
    dg.build(*SAMPLE, output=tmp_path / "graphs", settings=building, overwrite=True)
    assert [(tmp_path / name).read_text() for name in mine] == ["mine"] * len(mine)
    assert sorted(p.name for p in tmp_path.glob("threads/*")) == ["1.html", "2.html", "a.html"]


@pytest.mark.parametrize("edited", [False, True], ids=["their own", "written in"])
def test_a_readme_is_not_replaced(tmp_path, graphs, model, edited, monkeypatch):
    if edited:
        shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "README.md").open("a") as file:
        file.write("My notes\n")
    before = files_of(tmp_path)
    monkeypatch.setattr(import_module("debategraph.pipeline.train"), "fit", None)  # before the work
    with pytest.raises(DebateGraphError, match=r"README\.md: is not as debategraph wrote it"):
        dg.train(graphs, output=tmp_path, overwrite=True)
    assert files_of(tmp_path) == before


def test_an_encoder_saved_over_a_model_takes_its_head_and_card_away(tmp_path, model):
    shutil.copytree(Path(__file__).parent / "fixtures/v1/model", tmp_path / "m")
    dg.DebateEncoder.from_pretrained(model).save_pretrained(tmp_path / "m", overwrite=True)
    assert sorted(files_of(tmp_path / "m")) == ["config.json", "model.safetensors"]


def test_an_input_is_never_the_output(tmp_path, building):
    dump, corpus = shutil.copy(SAMPLE[0], tmp_path / "d.jsonl"), tmp_path / "corpus"
    dg.ingest(dump, output=corpus)
    (tmp_path / "link.jsonl").symlink_to(dump)
    before = files_of(tmp_path)
    for write in (
        lambda: dg.mine(dump, output=dump, miner="rules", overwrite=True),
        lambda: dg.mine(tmp_path, output=dump, miner="rules", overwrite=True),
        lambda: dg.export(dump, output=tmp_path / "link.jsonl", overwrite=True),
        lambda: dg.ingest(corpus, output=corpus, overwrite=True),
        lambda: dg.build(corpus, output=corpus, settings=building, overwrite=True),
    ):
        with pytest.raises(DebateGraphError, match="is an input"):
            write()
    assert files_of(tmp_path) == before


def test_another_tools_convokit_corpus_is_not_replaced(tmp_path):
    for _ in range(2):
        dg.export(*SAMPLE, output=tmp_path / "c", overwrite=True)
    (tmp_path / "c/debategraph.json").unlink()
    with pytest.raises(DebateGraphError, match="would be lost"):
        dg.export(*SAMPLE, output=tmp_path / "c", overwrite=True)


def test_a_second_run_into_one_output_is_refused(tmp_path):
    with staged_folder(tmp_path / "out") as stage:
        (stage / "first").touch()
        command = [sys.executable, "-m", "debategraph", "ingest", SAMPLE[0], "-o", tmp_path / "out"]
        second = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (second.returncode, "another run is writing it" in second.stderr) == (1, True)
    assert list(files_of(tmp_path)) == ["out/first"]


def test_a_mounted_folder_is_written_from_inside(tmp_path, monkeypatch):
    (mount := tmp_path / "mount").mkdir()

    def on_one_device(rename):
        def checked(source, target, **options):
            if (mount in Path(source).parents) != (mount in Path(target).parents) or mount == Path(
                target
            ):
                raise OSError(errno.EXDEV, "Invalid cross-device link")
            rename(source, target, **options)

        return checked

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, on_one_device(getattr(os, name)))
    dg.ingest(*SAMPLE, output=mount)
    assert sorted(path.name for path in mount.iterdir()) == ["comments", "report.json"]


def test_an_output_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    with (
        pytest.raises(DebateGraphError, match="cannot be written"),
        staged_file(tmp_path / "file/out"),
    ):
        pytest.fail("the work began")


@pytest.mark.parametrize("name", ["v.xyz", "v.parquet.gz", "v.xlsx"])
def test_an_output_is_what_its_name_says_or_is_refused(name, tmp_path, graphs, model):
    output, stored = tmp_path / name, Path(__file__).parent / "fixtures/v1"
    for write in (
        lambda: dg.embed(graphs, model=model, output=output),
        lambda: dg.predict(stored / "graphs", model=stored / "model", output=output),
        lambda: dg.evaluate(graphs, model=model, output=output),
        lambda: dg.mine(*SAMPLE, miner="rules", output=output),
        lambda: dg.export(*SAMPLE, format="aif", output=output),
        lambda: dg.show(graphs).save(output),
    ):
        with pytest.raises(DebateGraphError, match="is written as"):
            write()
    assert not list(tmp_path.iterdir())


def test_training_that_diverges_at_its_last_step_saves_nothing(tmp_path, graphs):
    settings = dg.TrainSettings(epochs=1, learning_rate=1e30, validation=0)
    with pytest.raises(DebateGraphError, match="lower learning rate"):
        dg.train(graphs, output=tmp_path / "m", settings=settings, losses=["hierarchical"])
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize("value", [torch.nan, 1e38])
def test_vectors_that_are_not_finite_are_not_written(tmp_path, graphs, model, value):
    encoder = dg.DebateEncoder.from_pretrained(model)
    torch.nn.init.constant_(encoder.spans.comment.weight, value)
    encoder.save_pretrained(tmp_path / "m")
    with pytest.raises(DebateGraphError, match="not finite"):
        dg.embed(graphs, model=tmp_path / "m", output=tmp_path / "e.parquet")
    assert not (tmp_path / "e.parquet").exists()


def test_a_loss_option_that_fails_only_in_use_is_named(tmp_path, graphs):
    with pytest.raises(DebateGraphError, match="loss 'infonce', edge_drop=2, feature_drop=2"):
        dg.train(graphs, output=tmp_path / "m", losses=["infonce:edge_drop=2,feature_drop=2"])
