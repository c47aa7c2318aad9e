import errno
from dataclasses import replace
from importlib import import_module

import pytest

import debategraph as dg
from debategraph.storage.outputs import partial_path
from debategraph.training import loop
from tests.helpers import SAMPLE, files_of

build = import_module("debategraph.building.shards")


def failing_after(calls, function, error):
    seen = []

    def wrapped(*args, **kwargs):
        if len(seen) == calls:
            raise error
        seen.append(args)
        return function(*args, **kwargs)

    return wrapped, seen


@pytest.fixture
def interrupted(tmp_path, building, monkeypatch):
    """A build of six shards that met a full disk after four, and the shards written since."""
    monkeypatch.setattr(build, "SHARD_THREADS", 1)
    write, full = build.write_shard, OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(build, "write_shard", failing_after(4, write, full)[0])
    with pytest.raises(dg.DebateGraphError, match="g: no room"):
        dg.build(*SAMPLE, output=tmp_path / "g", settings=building)
    assert not (tmp_path / "g").exists()
    counting, written = failing_after(99, write, None)
    monkeypatch.setattr(build, "write_shard", counting)
    return written


def test_build_redoes_only_what_is_missing_or_damaged(tmp_path, building, interrupted):
    with (partial_path(tmp_path / "g") / "shards/00001.zip").open("r+b") as shard:
        shard.seek(5000)
        shard.write(b"damage")
    dg.build(*SAMPLE, output=tmp_path / "g", settings=building)
    assert [args[0].stem for args in interrupted] == ["00001", "00004", "00005"]
    dg.build(*SAMPLE, output=tmp_path / "clean", settings=building)
    assert files_of(tmp_path / "g") == files_of(tmp_path / "clean")


def test_other_settings_reuse_nothing(tmp_path, building, interrupted):
    reading = dg.ReadSettings(max_threads=2)
    dg.build(
        *SAMPLE, output=tmp_path / "g", settings=replace(building, threshold=0.6), reading=reading
    )
    assert len(interrupted) == len(list((tmp_path / "g/shards").iterdir())) == 2


def test_training_resumes_to_the_same_weights(tmp_path, graphs, monkeypatch):
    settings, step = dg.TrainSettings(epochs=4, batch_size=24, patience=4), loop._step
    per_epoch = dg.train(graphs, output=tmp_path / "clean", settings=settings).epochs[1].batches
    monkeypatch.setattr(loop, "_step", failing_after(2 * per_epoch + 1, step, KeyboardInterrupt)[0])
    with pytest.raises(KeyboardInterrupt):
        dg.train(graphs, output=tmp_path / "m", settings=settings)
    counting, steps = failing_after(99, step, None)
    monkeypatch.setattr(loop, "_step", counting)
    dg.train(graphs, output=tmp_path / "m", settings=settings)
    assert len(steps) == 2 * per_epoch
    resumed, clean = files_of(tmp_path / "m"), files_of(tmp_path / "clean")
    assert resumed.keys() == clean.keys()
    assert resumed["model.safetensors"] == clean["model.safetensors"]


def test_a_full_disk_while_saving_loses_no_epoch(tmp_path, graphs, monkeypatch):
    settings, full = dg.TrainSettings(epochs=1), OSError(errno.ENOSPC, "No space left on device")
    with monkeypatch.context() as patch, pytest.raises(dg.DebateGraphError, match="no room"):
        patch.setattr("debategraph.models.model.write_encoder", failing_after(0, None, full)[0])
        dg.train(graphs, output=tmp_path / "m", settings=settings)
    counting, steps = failing_after(99, loop._step, None)
    monkeypatch.setattr(loop, "_step", counting)
    assert dg.train(graphs, output=tmp_path / "m", settings=settings).best == 1
    assert not steps
