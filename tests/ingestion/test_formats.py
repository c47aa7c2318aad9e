"""One thread in every format, and the faults that real dumps have."""

import bz2
import csv
import gzip
import io
import json
import lzma
from pathlib import Path

import networkx as nx
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

import debategraph as dg
from debategraph.ingestion import archives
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

DUMPS = Path(__file__).parents[3] / "shared/data/dumps"
P = post(created_utc=1700000000)
A = comment("a", body='Yes, "sure";\nno é', created_utc=1700000060)
B = comment("b", "t1_a", body="NA", created_utc=1700000120)
EXPECTED = [
    ("p", None, "op", "Title\n\nBody", 1700000000),
    ("a", "p", "a", 'Yes, "sure";\nno é', 1700000060),
    ("b", "a", "a", "NA", 1700000120),
]
COLUMNS = ["id", "parent_id", "link_id", "author", "title", "selftext", "body", "created_utc"]


def seen(*inputs, **settings):
    [thread] = dg.read_threads(*inputs, **settings)
    return [(c.id, c.parent_id, c.author, c.text, c.created_utc) for c in thread.comments]


def delimited(separator=",", header=COLUMNS, rows=(P, A, B), end="\r\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(
        [header, *([r.get(k) for k in COLUMNS] for r in rows)]
    )
    return text.getvalue()


def listing(*things):
    return {"kind": "Listing", "data": {"children": [{"kind": k, "data": d} for k, d in things]}}


def unplaced(row):
    return {key: value for key, value in row.items() if key not in ("link_id", "parent_id")}


def dated(*times):
    return [row | {"created_utc": time} for row, time in zip((P, A, B), times, strict=True)]


API = [
    listing(("t3", P)),
    listing(("t1", A | {"replies": listing(("t1", B | {"replies": ""}), ("more", {"id": "z"}))})),
]
FILES = {
    "api": json.dumps(API),
    "api, indented": json.dumps(API, indent=2),
    "flat list": json.dumps(
        P | {"comments": [B, A | {"replies": {"kind": "Listing", "data": {"children": ["b"]}}}]}
    ),
    "nested replies": json.dumps(
        P | {"comments": [unplaced(A) | {"replies": [unplaced(B)]}]}, indent=1
    ),
    "replies on a line": ndjson([P, A | {"replies": [B]}]).decode(),
    "wrapped": json.dumps({"data": [P, A, B]}),
    "post beside comments": json.dumps({"submission": P, "comments": [unplaced(A), B]}),
    "times as text and floats": ndjson(dated("1700000000", 1700000060.0, "1700000120.0")).decode(),
    "milliseconds": ndjson(dated(1700000000000, 1700000060000, 1700000120000)).decode(),
    "bare and null parents": ndjson([P, A | {"parent_id": None}, B | {"parent_id": "a"}]).decode(),
    "base-10 parents": ndjson(
        [P, A | {"parent_id": int("p", 36)}, B | {"parent_id": int("a", 36)}]
    ).decode(),
    "later removed": ndjson([P, A, B, A | {"body": "[removed]", "author": "[deleted]"}]).decode(),
    "marked and padded": "\ufeff"
    + ndjson([P, A]).decode().replace("\n", "\r\n\r\n\0\0")
    + json.dumps(B),
    "csv": delimited(),
    "tsv": delimited("\t", end="\n"),
    "old line ends": delimited(end="\r").replace("\n", "\r"),
    "spreadsheet": "\ufeffMy export;;\r\n\r\n"
    + delimited(";", [c.upper().replace("_", " ") for c in COLUMNS])
    + ";;;\r\n",
    "dates": delimited(
        rows=dated("2023-11-14T23:13:20+01:00", "14/11/2023 22:14:20", "Nov 14, 2023 10:15:20 PM")
    ),
    "spreadsheet days": delimited(
        rows=dated(*(25569 + row["created_utc"] / 86400 for row in (P, A, B)))
    ),
    "spaces and a total": delimited(
        rows=[P, A | {"author": " a "}, B, {"id": "Total", "created_utc": 3}]
    ),
    "indented, old line ends": json.dumps(P | {"comments": [A, B]}, indent=1).replace("\n", "\r"),
    "no thread column": delimited(
        rows=[P, *(r | {"link_id": None, "parent_id": r["parent_id"][3:]} for r in (B, A))]
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_thread(tmp_path, name):
    (tmp_path / "dump").write_bytes(FILES[name].encode())
    assert seen(tmp_path / "dump") == EXPECTED


def test_tables_in_memory_and_parquet(tmp_path):
    frame = pd.DataFrame([P, A, B]).assign(
        created_utc=lambda f: pd.to_datetime(f.created_utc, unit="s")
    )
    pq.write_table(pa.table(frame), tmp_path / "t")
    assert (
        seen(frame)
        == seen(frame.set_index("id"))
        == seen(pa.table(frame))
        == seen(tmp_path / "t")
        == EXPECTED
    )


@pytest.mark.parametrize(
    "keys", [("reply-to", "conversation_id", "speaker"), ("reply_to", "root", "user")]
)
def test_convokit(tmp_path, keys):
    rows = [
        {"id": i, "text": text.removeprefix("Title\n\n"), "timestamp": time, "meta": {}}
        | dict(zip(keys, (parent, "p", author), strict=True))
        for i, parent, author, text, time in EXPECTED
    ]
    write_rows(tmp_path / "utterances.jsonl", rows)
    (tmp_path / "conversations.json").write_text('{"p": {"meta": {"title": "Title"}}}')
    assert seen(tmp_path) == EXPECTED


def test_other_column_names_need_a_mapping(tmp_path):
    (tmp_path / "t").write_text(delimited(header=["Nr", *COLUMNS[1:-2], "Said", "created_utc"]))
    with pytest.raises(dg.DebateGraphError, match="no header with columns for the id"):
        seen(tmp_path / "t")
    assert seen(tmp_path / "t", columns={"id": "nr", "text": "said"}) == EXPECTED


def test_a_post_repeated_on_each_comments_row(tmp_path):
    (tmp_path / "t").write_text(
        "post_id,post_title,post_text,comment_id,body\np,Title,Body,a,one\np,Title,Body,b,two\n"
    )
    assert [row[3] for row in seen(tmp_path / "t")] == ["Title\n\nBody", "one", "two"]


def test_ids_and_texts_that_look_like_other_things(tmp_path):
    (tmp_path / "t").write_text(
        "id,parent_id,thread_id,text\n007,,007,null\n1e5,007,007,1.0\n7,1e5,007,None\n"
    )
    assert [(r[0], r[1], r[3]) for r in seen(tmp_path / "t")] == [
        ("007", None, "null"),
        ("1e5", "007", "1.0"),
        ("7", "1e5", "None"),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,hi,01/02/2024", "line 2: column 'date': the date '01/02/2024' is ambiguous"),
        ("a,hi,soon", "line 2: .*'soon' is not a date"),
        ("a,hi, there,5", "line 2: 4 cells under 3 columns"),
        ('a,"hi,5', "line 2: a quotation mark is not closed"),
        (",hi,5", "line 2: no id"),
        ("a,caf\udce9,5", "line 2: not UTF-8"),
    ],
)
def test_a_bad_table_names_the_line_and_the_cause(tmp_path, row, message):
    (tmp_path / "t.csv").write_bytes(f"id,text,date\n{row}\n".encode(errors="surrogateescape"))
    with pytest.raises(dg.DebateGraphError, match=rf"t\.csv, {message}"):
        seen(tmp_path / "t.csv")


def test_day_or_month_first(tmp_path):
    (tmp_path / "t").write_text("id,text,date\na,hi,01/02/1970\n")
    assert [seen(tmp_path / "t", day_first=first)[0][4] / 86400 for first in (True, False)] == [
        31,
        1,
    ]


def test_self_replies_and_cycles(tmp_path):
    rows = [
        post(),
        comment("s", "t1_s"),
        comment("x", "t1_y"),
        comment("y", "t1_x", created_utc=2),
        comment("z", "t1_y"),
    ]
    report = dg.ingest(write_rows(tmp_path / "d", rows), output=tmp_path / "c")
    assert tree(next(dg.read_threads(tmp_path / "c"))) == {"s": "p", "x": "p", "y": "x", "z": "y"}
    assert report["repaired"] == {"cycle": 2, "placeholder_time": 1}


def test_without_thread_ids_chains_gaps_and_cycles_still_group(tmp_path):
    rows = [comment(f"c{i}", f"c{i - 1}", None) for i in range(1, 40)]
    rows += [comment("x", "y", None), comment("y", "x", None), comment("a", "y", None)]
    threads = list(dg.read_threads(write_rows(tmp_path / "d", rows)))
    assert [(t.id, len(t.comments), t.comments[-1].depth) for t in threads] == [
        ("c0", 40, 39),
        ("x", 4, 2),
    ]


def test_entities_surrogates_nul_and_read_boundaries(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "BLOCK_BYTES", 7)
    rows = [comment("a", body="&gt; a &amp;gt; b"), comment("b", body="x\ud83d\0y")]
    whole = json.dumps(comment("c", body="😀é" * 9), ensure_ascii=False).encode()
    (tmp_path / "d").write_bytes(ndjson(rows) + whole)
    assert [row[3] for row in seen(tmp_path / "d")[1:]] == [
        "> a &gt; b",
        "x\ufffd\ufffdy",
        "😀é" * 9,
    ]


@pytest.mark.parametrize(
    "compress", [zstandard.compress, gzip.compress, lzma.compress, lambda b: bz2.compress(b, 1)]
)
def test_a_truncated_archive_is_an_error_unless_its_start_will_do(tmp_path, compress):
    packed = compress(ndjson([comment(f"c{i}", body=str(i**5)) for i in range(6000)]))
    (tmp_path / "half").write_bytes(packed[: len(packed) * 2 // 3])
    with pytest.raises(dg.DebateGraphError, match="half: truncated or damaged"):
        dg.ingest(tmp_path / "half", output=tmp_path / "c")
    assert [path.name for path in tmp_path.iterdir()] == ["half"]
    report = dg.ingest(
        tmp_path / "half", output=tmp_path / "c", settings=dg.ReadSettings(keep_partial=True)
    )
    assert 1000 < report["comments"] == report["rows"] < 6000
    assert report["repaired"]["damaged_file"] == 1


def test_an_archive_that_is_corrupt_in_its_middle_keeps_all_before_that(tmp_path):
    rows = ndjson([comment(f"c{i}", body=str(i**5)) for i in range(6000)])
    stream = zstandard.ZstdCompressor().compressobj()
    start = stream.compress(rows) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    (tmp_path / "d").write_bytes(start + b"\xff" * 99 + stream.compress(rows) + stream.flush())
    with pytest.raises(dg.DebateGraphError, match="`keep_partial=True`"):
        seen(tmp_path / "d")
    assert (
        len(seen(tmp_path / "d", keep_partial=True)) >= 6000
    )  # the root, and all but the last row


def three_streams(compress):
    rows = [comment(f"c{i}", body=str(i**5)) for i in range(300)]
    return [compress(ndjson(rows[start : start + 100])) for start in (0, 100, 200)]


@pytest.mark.parametrize("damaged", [1, 2])
@pytest.mark.parametrize("compress", [zstandard.compress, bz2.compress, lzma.compress])
def test_damage_to_a_later_stream_of_an_archive_is_an_error(tmp_path, compress, damaged):
    streams = three_streams(compress)
    streams[damaged] = b"\xff" * 40 + streams[damaged][40:]
    (tmp_path / "d").write_bytes(b"".join(streams))
    with pytest.raises(dg.DebateGraphError, match="d: truncated or damaged"):
        seen(tmp_path / "d")
    assert len(seen(tmp_path / "d", keep_partial=True)) == 1 + 100 * damaged


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_padding_between_streams_hides_none_of_them(tmp_path, compress):
    (tmp_path / "d").write_bytes((b"\0" * 16).join([*three_streams(compress), b"\n"]))
    assert len(seen(tmp_path / "d")) == 301


def test_an_empty_file(tmp_path):
    (tmp_path / "empty").touch()
    with pytest.raises(dg.DebateGraphError, match="empty: empty"):
        seen(tmp_path / "empty")
    assert seen(tmp_path / "empty", write_rows(tmp_path / "d", [P, A, B])) == EXPECTED


def test_limits(tmp_path, monkeypatch):
    chain = "".join(f'{{"id": "c{i}", "body": "x", "replies": [' for i in range(300)) + "]}" * 300
    (tmp_path / "deep").write_text(chain)
    assert next(dg.read_threads(tmp_path / "deep")).comments[-1].depth == 299
    (tmp_path / "deeper").write_text("[" * 100_000)
    with pytest.raises(dg.DebateGraphError, match="nested beyond the limit"):
        seen(tmp_path / "deeper")
    with pytest.raises(dg.DebateGraphError, match="comment a: its text is longer"):
        seen(write_rows(tmp_path / "long", [comment("a", body="x" * 1_000_001)]))
    monkeypatch.setattr("debategraph.ingestion.archives.MAX_LINE_BYTES", 500_000)
    (tmp_path / "long").write_text('{"id": "' + "x" * 600_000)
    with pytest.raises(dg.DebateGraphError, match="a line is longer"):
        seen(tmp_path / "long")


@pytest.mark.parametrize(
    "content",
    [
        "Discussion Title: Pets?\n\n1. Cats win.\n"
        "1.1. Con: They scratch.\n1.2. Pro: They purr.\n1.1.1. Con: -> See 1.2.\n",
        "Discussion Title: Pets?\r\n\r\n1.\r\nCats win.\r\n\r\n"
        "  1.1. Con:\r\n  They scratch.\r\n    1.1.1. Con:\r\n"
        "    -> See 1.2.\r\n  1.2. Pro:\r\n  They purr.\r\n\r\nSources:\r\n[1] http://example.org",
    ],
)
def test_kialo(tmp_path, content):
    (tmp_path / "k").write_bytes(content.encode())
    [thread] = dg.read_threads(tmp_path / "k")
    claims = [c.text[c.adus[0].start : c.adus[0].end] for c in thread.comments]
    assert {(claims[r.source[0]], r.type, claims[r.target[0]]) for r in thread.relations} == {
        ("They scratch.", "Attack", "Cats win."),
        ("They purr.", "Support", "Cats win."),
        ("They purr.", "Attack", "They scratch."),
    }


@pytest.mark.parametrize(
    ("settings", "kept", "reason"),
    [
        ({"since": "2023-11-16", "until": "18 Nov 2023"}, ["demo3", "demo4"], "outside_dates"),
        ({"min_comments": 11}, ["demo1"], "thread_size"),
        ({"max_comments": 9, "subreddits": "r/modelwrittensample"}, ["demo5"], "thread_size"),
        ({"subreddits": ["other"]}, ["p"], "other_subreddit"),
    ],
)
def test_filters_keep_whole_threads_and_count_the_rest(tmp_path, settings, kept, reason):
    other = write_rows(tmp_path / "d", [post(subreddit="Other"), comment("a")])
    report = dg.ingest(*SAMPLE, other, output=tmp_path / "c", settings=dg.ReadSettings(**settings))
    assert [thread.id for thread in dg.read_threads(tmp_path / "c")] == kept
    assert report["dropped"][reason]
    assert (
        report["rows"]
        == 68
        == report["posts"] + report["comments"] + sum(report["dropped"].values())
    )


def test_a_sample_depends_on_its_seed_alone():
    first, again, other = (
        [t.id for t in dg.read_threads(*files, sample=3, sample_seed=seed)]
        for files, seed in ((SAMPLE, 0), (SAMPLE[::-1], 0), (SAMPLE, 1))
    )
    assert len(first) == 3
    assert first == again != other


def test_hashed_authors(tmp_path):
    path = write_rows(tmp_path / "d", [P, A, B, comment("c", author="[deleted]")])
    one, two = ({r[0]: r[2] for r in seen(path, anonymise=salt)} for salt in "12")
    assert one["a"] == one["b"] not in ("a", one["p"], two["a"])
    assert one["c"] is None


def test_exports(tmp_path):
    threads = [make_thread([-1, 0, 1], relations=4), make_thread([-1, 0], id="u")]
    threads[0].comments[1].text += " </data> &gt; \x0b"
    source = write_threads(tmp_path / "t.jsonl", threads)
    for name in ("g.graphml", "aif.json", "convokit"):
        dg.export(source, output=tmp_path / name)
    graph = nx.read_graphml(tmp_path / "g.graphml")
    assert (len(graph), graph.number_of_edges()) == (15, 3 + 10 + 4)
    assert graph.nodes["t/t1_t1"]["text"].endswith("</data> &gt; \ufffd")
    aif = json.loads((tmp_path / "aif.json").read_text())
    kinds = {node["nodeID"]: node["type"] for node in aif["nodes"]}
    expected = [{"Attack": "CA", "Support": "RA"}[r.type] for r in threads[0].relations]
    assert [kinds[e["toID"]] for e in aif["edges"] if kinds[e["fromID"]] == "I"] == expected
    for before, after in zip(
        dg.read_threads(source), dg.read_threads(tmp_path / "convokit"), strict=True
    ):
        assert (before.comments, before.relations) == (after.comments, after.relations)


def test_exports_hold_offsets_flags_stances_and_times(tmp_path):
    said = dg.Comment("a", "p", text="One.\r\nTwo.", created_utc=9, adus=[dg.ADU(6, 10)])
    lost = dg.Comment("b", "p", text="x", orphan=True, stance="disagree")
    thread = dg.Thread("p", [dg.Comment("p", placeholder=True), said, lost])
    for name in ("g.graphml", "convokit"):
        dg.export(thread, output=tmp_path / name)
    nodes = nx.read_graphml(tmp_path / "g.graphml").nodes
    assert nodes["p/t1_a"]["text"][6:10] == nodes["p/t1_a:0"]["text"] == "Two."
    assert [nodes[f"p/t1_{name}"]["orphan"] for name in "ab"] == [False, True]
    assert (nodes["p/t3_p"]["placeholder"], nodes["p/t1_b"]["stance"]) == (True, "disagree")
    utterances = map(json.loads, (tmp_path / "convokit/utterances.jsonl").read_text().splitlines())
    found = [(u["timestamp"], u["meta"]["stance"]) for u in utterances]
    assert found == [(9, None), (9, None), (9, "disagree")]
    assert list(dg.read_threads(tmp_path / "convokit")) == list(dg.read_threads(thread))


@pytest.mark.skipif(not DUMPS.exists(), reason="the public dumps are not here")
@pytest.mark.parametrize(
    ("folder", "comments", "threads"),
    [
        ("pushshift-zst", 1075, 396),
        ("pushshift-bz2", 3666, 1173),
        ("pushshift-cmv", 100, 4),
        ("reddit-api", 199, 1),
        ("cmv-threads", 119, 5),
        ("convokit", 1519 - 50, 50),
        ("csv", 7000, 4710),
    ],
)
def test_real_dumps(tmp_path, folder, comments, threads):
    report = dg.ingest(DUMPS / folder, output=tmp_path)
    assert (report["comments"], report["threads_with_comments"]) == (comments, threads)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["id,title,comment_id,comment_body\np,T,a,one\np,T,b,two"], [["T", "one", "two"]]),
        (["id,post_id,title,body\na,p,T,one\nb,p,T,two"], [["T", "one", "two"]]),
        (["id,title,text\n1,T,", "id,post_id,parent_id,text\n1,1,,one"], [["T", "one"]]),
        (["id,parent_id,text\n1,,A\n2,1.0,a\n3,2.0,b"], [["A", "a", "b"]]),
        (["id,parent_id,text\n1,0,A\n2,1,a\n3,-1,B\n4,3,b"], [["A", "a"], ["B", "b"]]),
        (["id,parent_id,text\n0,,A\n1,0,a"], [["A", "a"]]),
        (["id,parent_id,text\np,,A\na,p,one", "id,text,label\na,one,x"], [["A", "one"]]),
        (['{"id": "p", "post_title": "T", "comments": []}'], [["T"]]),
        (
            ['{"id": "p", "title": "T", "top_comments": [{"id": "a", "body": "one"}]}'],
            [["T", "one"]],
        ),
    ],
)
def test_what_scrapers_and_databases_write(tmp_path, files, expected):
    for number, content in enumerate(files):
        (tmp_path / str(number)).write_text(content)
    assert [[c.text for c in thread.comments] for thread in dg.read_threads(tmp_path)] == expected


def test_mistakes_that_would_pass_unseen_are_errors(tmp_path):
    (tmp_path / "t").write_text("id,Answer to,text\n1,,A\n2,1,a")
    with pytest.raises(dg.DebateGraphError, match="no row has the column 'Answers to'"):
        seen(tmp_path / "t", columns={"parent_id": "Answers to"})
    (tmp_path / "t").write_text('id\ttext\n1\t"opens\n2\tlost\n3\tends 5"')
    with pytest.raises(dg.DebateGraphError, match="line 2: a quotation mark runs on"):
        seen(tmp_path / "t")
    with pytest.raises(dg.DebateGraphError, match="outside_dates"):
        seen(*SAMPLE, since="2024")


def test_a_filtered_corpus_does_not_become_annotated(tmp_path):
    dg.ingest(*SAMPLE, output=tmp_path / "a")
    assert not dg.ingest(
        tmp_path / "a", output=tmp_path / "b", settings=dg.ReadSettings(max_threads=2)
    )["annotated"]
