from dataclasses import replace

import numpy as np
import pytest

import debategraph as dg
from debategraph.participants.history import History, read_history
from debategraph.participants.replies import Replies
from tests.helpers import SAMPLE

SAYING = "the bridge was closed for six weeks last winter because of rust"


def thread(*rows, id="t", subreddit=None):
    """Each row is an author, the parent's position, a time, and perhaps more fields."""
    comments = [
        dg.Comment(f"c{i}" if i else id, author=author, text="Hm.", created_utc=time)
        for i, (author, _, time, *_) in enumerate(rows)
    ]
    for comment, (_, parent, _, *more) in zip(comments[1:], rows[1:], strict=True):
        comment.parent_id, comment.depth = comments[parent].id, comments[parent].depth + 1
        for name, value in dict(*more).items():
            setattr(comment, name, value)
    return dg.Thread(id, comments, subreddit=subreddit)


def speakers(history):
    return [history.authors[a] if a >= 0 else None for a in history.author]


def exchanges(history):
    pairs = zip(history.author[history.comment], history.addressee, strict=True)
    return [(history.authors[a], history.authors[b]) for a, b in pairs]


@pytest.fixture(params=["threads", "corpus"])
def history_of(request, tmp_path):
    def read(*threads):
        return History.of(threads) if request.param == "threads" else read_history(dumps=threads)

    return read


def test_comments_are_in_posting_order(history_of):
    rows = ("a", None, 10), ("b", 0, 50), ("c", 1, 20), ("d", 0, 30), ("e", 3, None), ("f", 0, 30)
    assert speakers(history_of(thread(*rows))) == list("adefbc")


def test_only_people_exchange_and_only_with_others(history_of):
    history = history_of(
        thread(
            ("Ann", None, 1),
            ("bob", 0, 2),
            ("ANN", 0, 3),
            ("AutoModerator", 0, 4),
            ("bob", 3, 5),
            (None, 1, 6),
            ("cat", 5, 7),
            ("dan", 0, 8, {"orphan": True}),
            ("eve", 1, 9, {"text": "Removed. I am a bot."}),
            ("ann", 1, 10),
        )
    )
    assert exchanges(history) == [("bob", "ann"), ("ann", "bob")]


def test_a_quotation_is_an_exchange_with_the_stance_of_its_comment():
    quoting = {"text": f"> {SAYING}\n\nNo.", "stance_probabilities": (0.75, 0.0, 0.25)}
    rows = [("a", None, 1), ("b", 0, 2, {"text": SAYING}), ("c", 0, 3, quoting)]
    rows.append(("d", 1, 4, quoting | {"text": f"> {SAYING}\n\nHardly."}))
    history = History.of([thread(*rows)])
    assert exchanges(history) == [("b", "a"), ("c", "a"), ("c", "b"), ("d", "b")]
    np.testing.assert_equal(history.stance, [np.nan, -0.5, -0.5, -0.5])


def test_relations_to_the_parent_stand_in_where_a_miner_gives_no_stances():
    mined = thread(("a", None, 1), ("b", 0, 2), ("c", 1, 3), ("d", 1, 4))
    links = (1, 0, "Attack"), (2, 1, "Support"), (3, 0, "Attack")
    mined.relations = [dg.Relation((a, 0), (b, 0), kind, 0.6) for a, b, kind in links]
    np.testing.assert_equal(History.of([mined]).stance, [-1, 1, np.nan])


def test_a_thread_in_both_counts_once_and_has_what_either_knows(tmp_path):
    dumped = thread(("a", None, 1), (None, 0, 2), ("c", 1, 3), id="=t", subreddit="Rivers")
    dg.ingest(dumped, output=tmp_path / "corpus")
    mined = thread(("a", None, 1), ("b", 0, 2, {"stance": "agree"}), id="'=t")
    history = History.of([mined, thread(("z", None, 1), id="other")], tmp_path / "corpus")
    assert speakers(history) == list("abcz")
    assert [history.communities[c] for c in history.community] == ["rivers", ""]
    assert exchanges(history) == [("b", "a"), ("c", "b")]
    np.testing.assert_equal(history.stance, [1, np.nan])


def test_names_that_are_hashed_on_one_side_only_are_refused(tmp_path):
    mined = thread(("ann", None, 1), ("bob", 0, 2))
    dg.ingest(mined, output=tmp_path / "corpus", settings=dg.ReadSettings(anonymise="pepper"))
    with pytest.raises(dg.DebateGraphError, match=r"thread t has other authors.*same salt"):
        History.of([mined], tmp_path / "corpus")


def test_until_cuts_older_threads_too_and_drops_what_has_no_time():
    day = 86_400
    rows = ("a", None, 1e9), ("b", 0, 1e9 + day), ("c", 1, 1e9 + 400 * day), ("d", 0, None)
    history = read_history(dumps=[thread(*rows)], until="2002-01-01")
    assert speakers(history) == ["a", "b"]
    assert exchanges(history) == [("b", "a")]


def test_graphs_add_stances_to_their_dump(graphs):
    alone, both = read_history(dumps=SAMPLE), read_history(graphs, dumps=SAMPLE)
    assert speakers(both) == speakers(alone)
    assert set(exchanges(alone)) <= set(exchanges(both))
    assert np.isnan(alone.stance).all()
    assert not np.isnan(both.stance).all()


def test_candidates_are_the_latest_other_speakers_of_the_thread():
    first = thread(
        ("a", None, 1), ("b", 0, 2), ("c", 1, 3), ("b", 2, 4), ("once", 3, 5), ("c", 0, 6)
    )
    second = thread(("c", None, 1), ("b", 0, 2), ("a", 0, 3), id="u")
    history = History.of([first, second])
    replies = Replies.of(history)
    names = np.array([*history.authors, "?"])[replies.author[replies.candidate]]
    found = [
        "".join(own[used])
        for own, used in zip(names.T, replies.recency.T.isfinite().numpy(), strict=True)
    ]
    assert found == ["ba", "ca", "bca", "?ba", "bc"]
    assert replies.target.tolist() == [0, 0, 0, 2, 1]


def test_a_reply_that_was_not_mined_has_the_stance_of_its_community():
    def debate(subreddit, stance):
        rows = [(f"p{i % 3}", i - 1, i, {"stance": stance}) for i in range(1, 99)]
        return thread(("a", None, 0), *rows, ("z", 98, 99), id=subreddit, subreddit=subreddit)

    history = History.of([debate("fight", "disagree"), debate("help", "agree")])
    replies = Replies.of(history)
    last = [replies.sign[replies.thread == t][-1].item() for t in (0, 1)]
    assert last == pytest.approx([-98 / 118, 98 / 118])
    assert Replies.of(replace(history, stance=history.stance * np.nan)).mean_stance is None
