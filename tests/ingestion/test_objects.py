"""Threads in memory are inputs, as files are."""

import weakref
from dataclasses import replace

import numpy as np
import pytest

import debategraph as dg
from tests.helpers import SAMPLE, make_thread, write_threads


def test_threads_come_back_as_their_file_would(tmp_path):
    threads = [make_thread([-1, 0, 1], id=name, relations=4) for name in "ab"]
    threads[0].comments[1] = replace(
        threads[0].comments[1], stance="agree", stance_probabilities=(0.1, 0.2, 0.7), extra={"n": 1}
    )
    expected = list(dg.read_threads(write_threads(tmp_path / "t", threads)))
    assert (expected[0].comments[1].stance, expected[0].relations) == (
        "agree",
        threads[0].relations,
    )
    for inputs in (threads, [threads], [iter(threads)], [threads[0], tuple(threads[1:])]):
        assert list(dg.read_threads(*inputs)) == expected


def test_threads_come_through_exactly_and_in_order_also_when_filtered_again(tmp_path):
    threads = [make_thread([-1, 0, 1, 0, 2, 0], id=name, relations=9) for name in "ba"]
    for thread in threads:
        thread.relations.reverse()
        for comment, parent in zip(thread.comments[1:], thread.parents()[1:], strict=True):
            comment.depth = thread.comments[parent].depth + 1
        _, first, second, third, *_ = thread.comments
        first.unreadable = third.orphan = True
        first.text += " &gt; "
        first.extra = {"tags": ["x", {"n": 1.5}], "none": None}
        second.stance = "agree"
        second.stance_probabilities = (0.1, 0.2, 0.7)
        third.created_utc = 1_700_000_000.5
    dg.ingest(threads, output=tmp_path / "c")
    assert list(dg.read_threads(tmp_path / "c")) == threads
    assert list(dg.read_threads(tmp_path / "c", min_comments=1)) == threads


def test_threads_that_were_never_mined_are_not_gold(tmp_path):
    report = dg.ingest(dg.read_threads(*SAMPLE), output=tmp_path / "c")
    assert (report["rows"], report["annotated"]) == (66, 0)
    assert list(dg.read_threads(tmp_path / "c")) == list(dg.read_threads(*SAMPLE))


def test_numbers_of_numpy_and_threads_of_one_name():
    threads = [dg.Thread("t", [dg.Comment("p", text=t, score=np.float32(2))]) for t in "AB"]
    found = [(t.comments[0].text, t.comments[0].score) for t in dg.read_threads(threads)]
    assert found == [("A", 2), ("B", 2)]


def test_an_iterator_is_not_held_whole(tmp_path):
    class Tracked(dg.Thread):
        __hash__ = object.__hash__

    alive, most = weakref.WeakSet(), []

    def threads():
        for number in range(50):
            alive.add(thread := Tracked(str(number), [dg.Comment("p", text="A")]))
            most.append(len(alive))
            yield thread

    assert dg.ingest(threads(), output=tmp_path / "c")["threads"] == 50
    assert max(most) <= 3


POST = dg.Comment("p", text="Hi", adus=[dg.ADU(0, 2)])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (dg.Thread("t", []), "thread t: its comments must be"),
        (dg.Thread("t", [POST, dg.Comment("a", "b")]), "thread t: the parent 'b' of comment 'a'"),
        (dg.Thread("t", [POST, *[dg.Comment("a", "p")] * 2]), "2 comments have the id 'a'"),
        (dg.Thread("t", [replace(POST, text="H")]), "is not a span"),
        (dg.Thread("t", [replace(POST, text=None)]), "thread t: .*text"),
        (dg.Thread("t", [POST], [dg.Relation((0, 0), (-1, 0), "Attack")]), "position -1"),
        (dg.Thread("t", [POST], [dg.Relation((0, 0), (0, 3), "Attack")]), "has no ADU 3"),
        ([dg.Thread("t", [POST]), POST], "item 2: is a Comment, not a Thread"),
        (POST, "an input is a path, a table or threads"),
        ([], "no thread to keep"),
    ],
)
def test_a_malformed_thread_is_refused(given, message):
    with pytest.raises(dg.DebateGraphError, match=message):
        list(dg.read_threads(given))
