import json
import random
import shutil
from dataclasses import replace

import pytest
import torch
from scipy.sparse import random_array
from torch.nn.functional import normalize

import debategraph as dg
from debategraph.participants.fit import AuthorSettings, _PairProducts, fit_authors
from debategraph.participants.history import History
from debategraph.participants.vectors import AuthorVectors

PEOPLE = 20
QUICK = AuthorSettings(channels=4, decays=(6, 2), popularity_decays=(32, 2), steps=20)


def people(prefix="person"):
    return [f"{prefix}{i:02}" for i in range(PEOPLE)]


def forum(subreddit, stance, across, prefix="person", fame=1):
    """Even and odd people are two camps, and answer the other one ``across`` times as readily."""
    rng, names = random.Random(subreddit), people(prefix)
    for number in range(100):
        id = f"{subreddit}-thread{number}"
        comments = []
        for i, who in enumerate(order := rng.sample(range(PEOPLE), 12)):
            odds = [across ** ((who + b) % 2) * (fame if b < 4 else 1) for b in order[:i]]
            parent = rng.choices(comments, odds)[0].id if i else None
            name = f"{id}-{i}" if i else id
            comments.append(dg.Comment(name, parent, names[who], created_utc=i, stance=stance))
        yield dg.Thread(id, comments, subreddit=subreddit)


def camps(vectors):
    """The mean cosine of allies, less that of opponents."""
    unit, side = normalize(vectors), torch.arange(PEOPLE) % 2
    cosine, same = unit @ unit.T, side[:, None] == side
    return float(cosine[same & ~torch.eye(PEOPLE, dtype=bool)].mean() - cosine[~same].mean())


@pytest.fixture(scope="module")
def history():
    visit = [dg.Comment("visit", author="visitor"), dg.Comment("r", "visit", "person00")]
    return History.of(
        [*forum("Quarrels", "disagree", 8), dg.Thread("visit", visit, [], "Quarrels")]
    )


@pytest.fixture(scope="module")
def fitted(history):
    return fit_authors(history.without(["Quarrels-thread0"]), QUICK)


def test_it_finds_the_camps_and_reports_the_gain(fitted):
    assert camps(fitted.lookup(people(), "quarrels")) > 1.5
    assert fitted.check.gain > 2 * fitted.check.standard_error > 0
    assert fitted.vectors.norm(dim=1).max() < 1


def test_the_stances_decide_whether_replies_join_or_part_people():
    threads = [*forum("fights", "disagree", 8), *forum("fans", "agree", 1 / 8, "fan")]
    vectors = fit_authors(History.of(threads), QUICK)
    assert camps(vectors.lookup(people(), "fights")) > 1.5
    assert camps(vectors.lookup(people("fan"), "fans")) > 1.5


@pytest.mark.parametrize("stance", ["disagree", "neutral", "agree", None])
def test_popularity_makes_no_camps(stance):
    vectors = fit_authors(History.of(forum("advice", stance, 1, fame=5)), QUICK)
    assert len(vectors) == 0
    assert not vectors.lookup(people(), "advice").any()
    assert not vectors.learned_from("advice-thread0")
    assert (vectors.check.mean_stance is None) == (stance is None)


def test_a_community_without_camps_gets_none_from_another():
    threads = [*forum("fights", "disagree", 8), *forum("advice", "agree", 1, "helper")]
    vectors = fit_authors(History.of(threads), QUICK)
    assert (vectors.check.communities_with_gain, vectors.check.communities) == (1, 2)
    assert (vectors.rows(people(), "fights") >= 0).all()
    assert (vectors.rows(people("helper"), "advice") == -1).all()


def test_small_communities_may_show_their_gain_together():
    threads = list(forum("fights", "disagree", 8))
    for thread in threads:  # one thread's gain is never more than its own standard error
        thread.subreddit = f"board{int(thread.id.rpartition('d')[2]) // 2}"
    assert fit_authors(History.of(threads), QUICK).check.authors == PEOPLE


@pytest.mark.parametrize("threads", [0, 1, 2, 5])
def test_too_little_history_gives_no_vectors(threads, tmp_path):
    fit_authors(History.of(list(forum("f", "disagree", 8))[:threads]), QUICK).write(tmp_path)
    assert len(AuthorVectors.read(tmp_path)) == 0


def test_lookup_goes_by_author_and_community(fitted, history):
    names = ["PERSON03", "visitor", "stranger", ""]
    rows = fitted.rows(names, "r/Quarrels")
    assert (rows >= 0).tolist() == [True, False, False, False]
    assert (fitted.rows(names, "elsewhere") == -1).all()
    assert fitted.rows(names, thread_id="Quarrels-thread0").equal(rows)
    written = history.thread[history.author == history.authors.index("person03")]
    assert fitted.threads[rows[0]] == (written > 0).sum() < fitted.exchanges[rows[0]]


def test_it_knows_which_threads_it_learned_from(fitted):
    threads = ["Quarrels-thread0", "Quarrels-thread1", "new"]
    assert list(map(fitted.learned_from, threads)) == [False, True, False]


def test_a_fit_repeats_and_leaves_the_global_generator_alone(fitted, history):
    state = torch.get_rng_state()
    again = fit_authors(history.without(["Quarrels-thread0"]), QUICK)
    assert again.vectors.equal(fitted.vectors)
    assert torch.get_rng_state().equal(state)


def test_stored_vectors_hold_no_names_and_come_back_whole(fitted, tmp_path):
    fitted.write(tmp_path)
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir()).lower()
    assert b"person" not in stored
    assert b"quarrels" not in stored
    loaded = AuthorVectors.read(tmp_path)
    assert loaded.check == fitted.check
    assert loaded.lookup(people(), "quarrels").equal(fitted.lookup(people(), "quarrels"))
    assert loaded.learned_from("Quarrels-thread1")


def test_mixed_or_newer_files_are_refused(fitted, tmp_path):
    (other := tmp_path / "other").mkdir()
    fitted.write(tmp_path)
    replace(fitted, vectors=-fitted.vectors).write(other)
    shutil.copy(other / "authors.safetensors", tmp_path)
    with pytest.raises(dg.DebateGraphError, match="does not belong"):
        AuthorVectors.read(tmp_path)
    path = other / "authors.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    with pytest.raises(dg.DebateGraphError, match="upgrade"):
        AuthorVectors.read(other)


def test_pair_products_have_the_gradient_of_indexing():
    pairs = random_array((6, 6), density=0.5, format="csr", random_state=0)
    vectors = torch.randn(6, 3, dtype=torch.double, requires_grad=True)
    a, b = pairs.nonzero()
    torch.testing.assert_close(
        _PairProducts.apply(vectors, pairs), (vectors[a] * vectors[b]).sum(1)
    )
    assert torch.autograd.gradcheck(lambda x: _PairProducts.apply(x, pairs), vectors)


@pytest.mark.parametrize("decays", [(), (4, 0)])
def test_bad_decays_are_refused(decays):
    with pytest.raises(dg.DebateGraphError, match="positive"):
        AuthorSettings(decays=decays)
