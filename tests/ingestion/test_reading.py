import bz2
import gzip
import json
import lzma
import subprocess
import sys

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

import debategraph as dg
from debategraph.ingestion.repair import grouping
from tests.helpers import (
    SAMPLE,
    comment,
    make_thread,
    ndjson,
    post,
    tree,
    write_rows,
    write_threads,
)


def long_window_zst(data):
    parameters = zstandard.ZstdCompressionParameters.from_level(1, window_log=31)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return stream.compress(data) + stream.flush()


def two_frames(data):
    return zstandard.compress(data[:50]) + zstandard.compress(data[50:])


@pytest.mark.parametrize(
    "compress", [bytes, gzip.compress, bz2.compress, lzma.compress, long_window_zst, two_frames]
)
def test_compression_is_recognised_from_content(tmp_path, compress):
    (tmp_path / "dump").write_bytes(compress(ndjson([comment("b", "t1_a"), comment("a"), post()])))
    [thread] = dg.read_threads(tmp_path / "dump")
    assert [c.text for c in thread.comments] == ["Title\n\nBody", "text a", "text b"]
    assert [c.depth for c in thread.comments] == [0, 1, 2]


def test_missing_post_and_missing_parent(tmp_path):
    path = write_rows(tmp_path / "d", [comment("a"), comment("b", "t1_gone"), comment("c", "t1_b")])
    [thread] = dg.read_threads(path)
    assert thread.comments[0].placeholder
    assert tree(thread) == {"a": "p", "b": "p", "c": "b"}
    assert [c.id for c in thread.comments if c.orphan] == ["b"]


def test_a_post_and_a_comment_may_share_an_id(tmp_path):
    rows = [post(), comment("p"), comment("x", "t1_p"), comment("y", "t3_p", created_utc=2)]
    [thread] = dg.read_threads(write_rows(tmp_path / "d", rows))
    assert [c.id for c in thread.comments] == ["p", "p", "x", "y"]  # as posted, since two times tie
    assert thread.parents() == [-1, 0, 1, 0]
    [again] = dg.read_threads(write_threads(tmp_path / "again", [thread]))
    assert again == thread


def test_every_row_is_kept_or_counted(tmp_path):
    rows = [post(), comment("a"), comment("a"), comment("b", body="[deleted]", author="[deleted]")]
    rows += [post("q"), comment("c", "t3_q", "t3_q")]
    (tmp_path / "d").write_bytes(ndjson(rows) + b'{"id": "cut\n[1]\n\n')
    report = dg.ingest(
        tmp_path / "d", output=tmp_path / "c", settings=dg.ReadSettings(max_threads=1)
    )
    stored = json.loads((tmp_path / "c/report.json").read_text())
    assert stored == report | {"sha256": stored["sha256"]}
    assert (report["rows"], report["posts"], report["comments"]) == (8, 1, 2)
    assert report["dropped"] == {"broken_line": 2, "duplicate": 1, "beyond_max_threads": 2}
    assert report["repaired"] == {"deleted_text": 1, "placeholder_time": 2}
    assert "line 7" in report["notes"][0]
    deleted = next(dg.read_threads(tmp_path / "c")).comments[2]
    assert (deleted.deleted, deleted.text, deleted.author) == (True, "", None)


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(-1, 13), st.integers(0, 2)), min_size=1))
def test_any_tangle_of_rows_becomes_trees(tmp_path_factory, triples):
    folder = tmp_path_factory.mktemp("tangle")
    rows = [comment(f"c{i}", f"t1_c{p}" if p >= 0 else None, f"t3_t{t}") for i, p, t in triples]
    report = dg.ingest(write_rows(folder / "d", rows), output=folder / "c")
    threads = list(dg.read_threads(folder / "c"))
    expected = {(f"t{t}", f"c{i}"): f"c{p}" if p >= 0 else f"t{t}" for i, p, t in triples}
    assert report["comments"] == len(expected) == len(rows) - sum(report["dropped"].values())
    for thread in threads:
        for c, parent in zip(thread.comments[1:], thread.parents()[1:], strict=True):
            assert c.depth == thread.comments[parent].depth + 1
            assert c.parent_id == (thread.id if c.orphan else expected[thread.id, c.id])


def test_order_files_and_chunking_change_nothing(tmp_path, sample_threads, monkeypatch):
    monkeypatch.setattr(grouping, "CHUNK_ROWS", 5)
    rows = [json.loads(line) for path in SAMPLE for line in path.read_text().splitlines()][::-1]
    for part in range(3):
        write_rows(tmp_path / f"{part}.json", rows[part::3])
    assert list(dg.read_threads(tmp_path)) == sample_threads


def test_a_corpus_is_an_input_again(tmp_path):
    threads = [make_thread([-1, 0, 1], id=name, relations=5) for name in "ab"]
    raw = write_rows(tmp_path / "raw", [comment("x", "t1_gone", body="&amp;gt; 1")])
    dg.ingest(write_threads(tmp_path / "t", threads), raw, output=tmp_path / "c")
    stored = list(dg.read_threads(tmp_path / "c"))
    assert stored[0].relations == threads[0].relations
    assert [c.adus for c in stored[0].comments] == [c.adus for c in threads[0].comments]
    assert list(dg.read_threads(tmp_path / "c", max_threads=3)) == stored


@pytest.mark.parametrize(
    ("adu", "relation", "message"),
    [
        ({"end": 99}, {}, "not a span"),
        ({"kind": "joke"}, {}, "'joke' is not claim or premise"),
        ({}, {"target": ["p", 4]}, "has no ADU 4"),
        ({}, {"type": "Hug"}, "'Hug' is not Attack or Support"),
    ],
)
def test_a_bad_annotation_names_its_place(tmp_path, adu, relation, message):
    adus = [{"start": 0, "end": 2, "kind": "claim"} | adu]
    record = {
        "id": "p",
        "comments": [{"id": "p", "parent_id": None, "text": "hi", "adus": adus}],
        "relations": [{"source": ["p", 0], "target": ["p", 0], "type": "Attack"} | relation],
    }
    with pytest.raises(dg.DebateGraphError, match=f"bad.jsonl, line 1: .*{message}"):
        list(dg.read_threads(write_rows(tmp_path / "bad.jsonl", [record])))


def test_ingest_imports_no_torch(tmp_path):
    arguments = ["ingest", str(SAMPLE[0]), "-o", str(tmp_path / "c")]
    code = f"import sys; from debategraph.cli import app; app({arguments}, standalone_mode=False)"
    subprocess.run([sys.executable, "-c", code + "; assert 'torch' not in sys.modules"], check=True)
    assert (tmp_path / "c/report.json").exists()
