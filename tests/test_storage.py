import errno

import pytest

from debategraph import DebateGraphError
from debategraph.storage import GRAPHS, Format, staged_file, staged_folder


def test_an_output_is_not_replaced_unasked(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(DebateGraphError, match="already exists"), staged_file(tmp_path / "out"):
        pass
    assert (tmp_path / "out").read_text() == "mine"


def test_a_full_disk_leaves_the_earlier_output_whole(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a").write_text("old")
    with (
        pytest.raises(DebateGraphError, match="out: no room"),
        staged_folder(tmp_path / "out", overwrite=True) as stage,
    ):
        (stage / "a").write_text("new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (tmp_path / "out/a").read_text() == "old"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_overwriting_keeps_the_users_own_files(tmp_path):
    (tmp_path / "out/shards").mkdir(parents=True)
    (tmp_path / "out/shards/stale").touch()
    (tmp_path / "out/notes.txt").touch()
    with (
        pytest.raises(DebateGraphError, match="not an earlier output"),
        staged_folder(tmp_path / "out", True),
    ):
        pass
    GRAPHS.write(tmp_path / "out", {})
    with staged_folder(tmp_path / "out", overwrite=True) as stage:
        (stage / "shards").mkdir()
    assert sorted(path.name for path in tmp_path.rglob("*")) == [
        "manifest.json",
        "notes.txt",
        "out",
        "shards",
    ]


def test_a_newer_format_is_refused(tmp_path):
    Format("x", "x.json", 2).write(tmp_path, {})
    with pytest.raises(DebateGraphError, match="version 2"):
        Format("x", "x.json", 1).read(tmp_path)
