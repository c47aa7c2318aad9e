import errno
import hashlib
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
import torch
from filelock import FileLock

import debategraph as dg
from debategraph import DebateGraphError
from debategraph.storage.formats import CORPUS
from debategraph.storage.outputs import staged_file, staged_folder
from debategraph.storage.tables import write_tables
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
        staged_folder(tmp_path / "out", CORPUS, overwrite=True) as stage,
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
        "threads/2024.html",
    ]
    for name in mine:
        (tmp_path / name).write_text("mine")
    dg.run(*SAMPLE, **given, reading=dg.ReadSettings(max_threads=2))
    dg.build(*SAMPLE, output=tmp_path / "graphs", settings=building, overwrite=True)
    assert [(tmp_path / name).read_text() for name in mine] == ["mine"] * len(mine)
    assert sorted(p.name for p in tmp_path.glob("threads/*")) == ["1.html", "2.html", "2024.html"]


def test_one_kind_of_output_does_not_replace_another(tmp_path, building, model):
    dg.run(*SAMPLE, output=tmp_path, building=building, training=QUICK)
    before = files_of(tmp_path)
    for write in (
        lambda: dg.ingest(*SAMPLE, output=tmp_path, overwrite=True),
        lambda: dg.build(*SAMPLE, output=tmp_path, settings=building, overwrite=True),
        lambda: dg.ingest(*SAMPLE, output=tmp_path / "graphs", overwrite=True),
        lambda: dg.run(*SAMPLE, output=tmp_path / "graphs", building=building, overwrite=True),
        lambda: dg.train_miner(*SAMPLE, output=tmp_path / "model", overwrite=True),
    ):
        with pytest.raises(DebateGraphError, match="in an output of this kind"):
            write()
    assert files_of(tmp_path) == before


def test_nor_is_it_written_beside_another(tmp_path, graphs):
    dg.export(graphs, output=tmp_path)
    before = files_of(tmp_path)
    for write in (
        lambda: dg.export(graphs, output=tmp_path, text=False, overwrite=True),
        lambda: dg.tables(graphs, output=tmp_path, overwrite=True),
    ):
        with pytest.raises(DebateGraphError, match=r"another kind of output \(convokit\)"):
            write()
    assert files_of(tmp_path) == before


def test_a_shared_folder_holds_notes_but_no_other_data(tmp_path, graphs):
    (tmp_path / "LICENSE").write_text("mine")
    dg.export(graphs, output=tmp_path, text=False, overwrite=True)
    dg.export(graphs, output=tmp_path / "debates.graphml")
    with pytest.raises(DebateGraphError, match=r"debates\.graphml: would be shared as it is"):
        dg.export(graphs, output=tmp_path, text=False, overwrite=True)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
@pytest.mark.parametrize("work", ["a column", "a cell", "a column, with Arrow"])
@pytest.mark.parametrize("columns", ["thread_id id title parent reply", "id label p_a p_b"])
def test_a_table_that_was_worked_on_is_kept(tmp_path, suffix, work, columns):
    path, table = tmp_path / f"t.{suffix}", pa.table({name: ["x"] for name in columns.split()})

    def write():
        with staged_file(path, overwrite=True) as stage:
            write_tables([table], stage)

    write()
    write()  # nobody has touched it
    frame = pd.DataFrame(table.to_pydict()).assign(**{"id" if work == "a cell" else "mine": "y"})
    if "Arrow" in work:
        write_tables([table.append_column("mine", [["y"]])], path)
    elif suffix == "parquet":
        frame.to_parquet(path)
    else:
        frame.to_csv(path, sep=",\t"[suffix == "tsv"], index=False)
    before = path.read_bytes()
    with pytest.raises(DebateGraphError, match="would be lost"):
        write()
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["comments.csv", "author_pairs.graphml", "tables.json"])
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_an_edited_file_stops_overwriting(name, format, graphs, tmp_path):
    dg.tables(graphs, output=tmp_path)
    path = tmp_path / name
    path.write_bytes(path.read_bytes().replace(b"thread", b"debate"))
    before = files_of(tmp_path)
    with pytest.raises(DebateGraphError, match=f"{name}: is not as debategraph wrote it"):
        dg.tables(graphs, output=tmp_path, format=format, overwrite=True)
    assert files_of(tmp_path) == before


def test_a_list_of_files_cannot_reach_outside_its_folder(tmp_path):
    dg.ingest(*SAMPLE, output=tmp_path / "out")
    (tmp_path / "mine").write_text("mine")
    report = json.loads((tmp_path / "out/report.json").read_text())
    report["sha256"]["../mine"] = hashlib.sha256(b"mine").hexdigest()
    (tmp_path / "out/report.json").write_text(json.dumps(report))
    dg.ingest(*SAMPLE, output=tmp_path / "out", overwrite=True)
    assert (tmp_path / "mine").read_text() == "mine"


def test_no_partial_folder_stays_where_an_open_lock_cannot_be_deleted(tmp_path, monkeypatch):
    """As on Windows, where the lock's file goes only when it is released."""

    class Lock(FileLock):
        def release(self, force=False):
            super().release(force)
            with suppress(FileNotFoundError):
                unlink(self.lock_file)

    def unlink_unless_lock(path, **options):
        if Path(path).name == "lock":
            raise PermissionError(errno.EACCES, "The file is in use")
        unlink(path, **options)

    unlink = os.unlink
    monkeypatch.setattr(os, "unlink", unlink_unless_lock)
    monkeypatch.setattr("debategraph.storage.outputs.FileLock", Lock)
    dg.ingest(*SAMPLE, output=tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("edited", [False, True], ids=["their own", "written in"])
def test_a_readme_is_not_replaced(tmp_path, graphs, model, edited, monkeypatch):
    if edited:
        shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "README.md").open("a") as file:
        file.write("My notes\n")
    before = files_of(tmp_path)
    monkeypatch.setattr("debategraph.training.trainer.fit", None)  # before the work
    with pytest.raises(DebateGraphError, match=r"README\.md: is not as debategraph wrote it"):
        dg.train(graphs, output=tmp_path, overwrite=True)
    assert files_of(tmp_path) == before


def test_an_encoder_saved_over_a_model_takes_its_head_and_card_away(tmp_path, model):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/v1/model", tmp_path / "m")
    dg.DebateEncoder.from_pretrained(model).save_pretrained(tmp_path / "m", overwrite=True)
    assert sorted(files_of(tmp_path / "m")) == [
        "config.json",
        "model.safetensors",
        "sources/backbone/config.json",
        "sources/backbone/model.safetensors",
        "sources/backbone/tokenizer.json",
        "sources/backbone/tokenizer_config.json",
        "trained_on.json",
    ]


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
    ):
        with pytest.raises(DebateGraphError, match="is an input"):
            write()
    with pytest.raises(DebateGraphError, match="in an output of this kind"):
        dg.build(corpus, output=corpus, settings=building, overwrite=True)
    assert files_of(tmp_path) == before


def test_another_tools_convokit_corpus_is_not_replaced(tmp_path):
    for _ in range(2):
        dg.export(*SAMPLE, output=tmp_path / "c", overwrite=True)
    (tmp_path / "c/debategraph.json").unlink()
    with pytest.raises(DebateGraphError, match="would be lost"):
        dg.export(*SAMPLE, output=tmp_path / "c", overwrite=True)


def test_a_second_run_into_one_output_is_refused(tmp_path):
    with staged_folder(tmp_path / "out", CORPUS) as stage:
        CORPUS.write(stage, {})
        command = [sys.executable, "-m", "debategraph", "ingest", SAMPLE[0], "-o", tmp_path / "out"]
        second = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (second.returncode, "another run is writing it" in second.stderr) == (1, True)
    assert list(files_of(tmp_path)) == ["out/report.json"]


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
    output, stored = tmp_path / name, Path(__file__).parents[1] / "fixtures/v1"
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
    torch.nn.init.constant_(encoder.spans.text.comment.weight, value)
    encoder.save_pretrained(tmp_path / "m")
    with pytest.raises(DebateGraphError, match="not finite"):
        dg.embed(graphs, model=tmp_path / "m", output=tmp_path / "e.parquet")
    assert not (tmp_path / "e.parquet").exists()


def test_a_loss_option_that_fails_only_in_use_is_named(tmp_path, graphs):
    with pytest.raises(DebateGraphError, match="loss 'infonce', edge_drop=2, feature_drop=2"):
        dg.train(graphs, output=tmp_path / "m", losses=["infonce:edge_drop=2,feature_drop=2"])
