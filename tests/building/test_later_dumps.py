"""What a later dump does to earlier threads: edits, deletions, and the options that go on."""

import json

import pytest

import debategraph as dg
from tests.helpers import assert_same_graphs, comment, post, write_rows

HEADER = "id,thread_id,parent_id,author,text\n"
ROWS = ["1,1,,ida,Plant elms.", "2,1,1,jo,They sicken.", "3,1,2,kim,Not all."]


@pytest.fixture
def added(tmp_path, building):
    """The threads of two dumps, which must be the same whether they are added or built together."""

    def add(first, second, **reading):
        months = tmp_path / "jan", tmp_path / "feb"
        for path, rows in zip(months, (first, second), strict=True):
            if isinstance(rows[0], str):
                path.write_text(HEADER + "\n".join(rows))
            else:
                write_rows(path, rows)
        options = {"settings": building, "reading": dg.ReadSettings(**reading)}
        dg.build(*months, output=tmp_path / "whole", **options)
        dg.build(months[0], output=tmp_path / "old", **options)
        dg.build(tmp_path / "old", months[1], output=tmp_path / "new")
        assert_same_graphs(tmp_path / "new", tmp_path / "whole")
        return dg.table(tmp_path / "new", name="comments").to_pydict()

    return add


@pytest.mark.parametrize(
    ("later", "texts"),
    [
        ([ROWS[0], "2,1,1,jo,Oaks last.", ROWS[2]], ["Plant elms.", "Oaks last.", "Not all."]),
        (["1,1,,ida,Plant oaks.", *ROWS[1:]], ["Plant oaks.", "They sicken.", "Not all."]),
        (
            ["3,1,2,kim,Not all. Edit: most."],
            ["Plant elms.", "They sicken.", "Not all. Edit: most."],
        ),
    ],
)
def test_an_edit_with_no_time_takes_the_old_texts_place(added, later, texts):
    comments = added(ROWS, later)
    assert (comments["thread_id"], comments["text"]) == (["1"] * 3, texts)


@pytest.mark.parametrize("other", ["3,1,2,lu,Oaks last.", "3,1,1,kim,Oaks last."])
def test_another_author_or_parent_is_no_edit(tmp_path, other):
    (tmp_path / "a").write_text(HEADER + "\n".join(ROWS))
    (tmp_path / "b").write_text(HEADER + "\n".join([*ROWS[:2], other]))
    assert [thread.id for thread in dg.read_threads(tmp_path)] == ["1@a", "1@b"]


def test_what_a_later_dump_shows_as_deleted_is_deleted(added):
    first = [post(), comment("a"), comment("b", body="[removed]"), comment("c")]
    gone = {"author": "[deleted]", "body": "[deleted]"}
    second = [post(author="[deleted]", selftext="[deleted]"), comment("a", **gone), comment("b")]
    comments = added(first, second)
    assert comments["text"] == ["Title", "", "text b", "text c"]
    assert [bool(name) for name in comments["author"]] == [False, False, True, True]


def test_a_listed_thread_is_kept_when_it_comes(added, tmp_path):
    comments = added([post("p"), post("q")], [post("r"), post("s")], thread_ids=["p", "r", "t"])
    assert comments["thread_id"] == ["p", "r"]
    march = write_rows(tmp_path / "mar", [post("t"), post("u")])
    dg.build(tmp_path / "new", march, output=tmp_path / "third")
    assert dg.DebateDataset(tmp_path / "third").thread_ids == ["p", "r", "t"]


def test_a_corpus_hands_on_its_list_and_graphs_without_one_ask_for_it(tmp_path, building):
    jan, feb = (write_rows(tmp_path / name, [post(name), post(f"{name}2")]) for name in "pq")
    listed = dg.ReadSettings(thread_ids=["p", "q"])
    dg.ingest(jan, output=tmp_path / "corpus", settings=listed)
    dg.build(tmp_path / "corpus", output=tmp_path / "old", settings=building)
    report = json.loads((tmp_path / "old/report.json").read_text())
    assert report.pop("thread_ids") == ["p", "q"]
    (tmp_path / "old/report.json").write_text(json.dumps(report))
    with pytest.raises(dg.DebateGraphError, match=r"1 of 2 listed.*pass `thread_ids` again"):
        dg.build(tmp_path / "old", feb, output=tmp_path / "new")
    assert dg.build(tmp_path / "old", feb, output=tmp_path / "new", reading=listed)["threads"] == 2


def test_a_later_dump_may_lack_the_columns_that_were_named(added, tmp_path):
    first = [{"id": "p", "title": "Elms?", "who": "ida", "flair": "trees"}]
    comments = added(first, [post("q")], keep=["flair"], columns={"author": "who"})
    assert comments["author"] == ["ida", "op"]
    mistyped = dg.ReadSettings(keep=["flare"])
    with pytest.raises(dg.DebateGraphError, match="no row has the column 'flare'"):
        dg.build(tmp_path / "old", tmp_path / "feb", output=tmp_path / "x", reading=mistyped)


def test_a_copy_of_a_file_does_not_make_another_thread_its_edit(tmp_path):
    for name, rows in {"a": ROWS, "b": ["1,1,,ida,Drain the pond."], "copy": ROWS}.items():
        (tmp_path / name).write_text(HEADER + "\n".join(rows))
    assert [thread.id for thread in dg.read_threads(tmp_path)] == ["1@a", "1@b"]
