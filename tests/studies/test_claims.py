"""Search and groups of claims. In the first tests, counts of words stand in for the miner's vectors."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

import debategraph as dg
from debategraph.cli.printing import claim_lines, search_lines
from debategraph.data.store import graph_thread
from debategraph.studies.claims import claims, passages
from tests.debates import DEBATES, debate

COST = "That would cost far too much."


@pytest.fixture(scope="module")
def build_with_meanings(tmp_path_factory):
    def build(threads):
        folder = tmp_path_factory.mktemp("meanings")
        dg.build(threads, output=folder, settings=dg.BuildSettings(miner="gold", scores=("none",)))
        return folder

    return build


@pytest.fixture(scope="module")
def debates(build_with_meanings):
    return build_with_meanings(DEBATES)


@pytest.fixture
def by_words(monkeypatch):
    def word_counts(graph, *_):
        thread = graph_thread(graph)
        texts = [c.text[adu.start : adu.end] for c in thread.comments for adu in c.adus]
        return HashingVectorizer(n_features=512, dtype=np.float32).transform(texts).toarray()

    monkeypatch.setattr(passages, "feature_block", word_counts)
    monkeypatch.setattr(passages, "feature_block", word_counts)


def test_search_gives_the_nearest_claims_and_their_attackers(debates, by_words):
    index = dg.ClaimIndex(debates)
    first, second = index.search("should buses be free for everyone?", k=2).to_pylist()
    assert (first["id"], second["id"], first["similarity"]) == ("bus:0", "fare:0", pytest.approx(1))
    assert first["attacks"] == [COST, "That would cost far too much money."]
    assert f"attacked by: {COST}" in search_lines([first])[2]
    assert len(index.search("cats", k=99)) == len(index) == 13
    with pytest.raises(dg.DebateGraphError, match="is empty"):
        index.search(" ")


def test_a_query_gets_the_vector_that_the_graphs_hold_for_its_text(debates):
    [first] = dg.search(debates, text="Cats sleep all day long.", k=1).to_pylist()
    assert (first["id"], first["similarity"]) == ("quiet:0", pytest.approx(1, abs=0.05))


def test_graphs_without_meanings_must_be_built_again(graphs):
    for folder in (graphs, Path(__file__).parents[1] / "fixtures/v1/full/graphs"):
        with pytest.raises(dg.DebateGraphError, match=r"no meaning.*build GRAPHS -o NEW"):
            dg.search(folder, text="cats")
        with pytest.raises(dg.DebateGraphError, match=r"no meaning.*build GRAPHS -o NEW"):
            dg.claims(folder)


@pytest.mark.parametrize("fault", ["cannot be loaded", "has changed"])
def test_only_a_query_needs_the_miner(debates, by_words, tmp_path, fault):
    path = shutil.copytree(debates, tmp_path / "g") / "manifest.json"
    manifest = json.loads(path.read_text())
    if fault == "has changed":
        manifest["features"]["fingerprint"] = "0" * 16
    else:
        manifest["features"]["backbone"]["name"] = str(tmp_path / "gone")
    path.write_text(json.dumps(manifest))
    with pytest.raises(dg.DebateGraphError, match=f"{fault}.*build GRAPHS -o NEW"):
        dg.search(path.parent, text="cats")
    assert len(dg.claims(path.parent).groups) == 1


def test_the_same_claim_across_threads(debates, by_words, tmp_path):
    found = dg.claims(debates, output=tmp_path)
    [free] = found.groups.to_pylist()  # COST is in both threads too, but does not say what costs
    assert (free["threads"], free["authors"]) == (2, 2)
    assert (free["claims"], free["attacks"], free["supports"]) == (2, 4, 1)
    assert sorted(pd.read_csv(tmp_path / "members.csv").query("group == 1").id) == [
        "bus:0",
        "fare:0",
    ]
    attacks = found.answers.to_pandas().query("group == 1 and type == 'Attack'")
    assert list(zip(attacks.text, attacks["count"], strict=True)) == [
        (COST, 3),
        ("Nobody values what is free.", 1),
    ]
    assert f"     attacked by (3): {COST}" in claim_lines(found, dg.ClaimSettings(), 2)


@pytest.mark.parametrize(
    "settings", [dg.ClaimSettings(min_threads=3), dg.ClaimSettings(min_words=50)]
)
def test_no_group_is_said(debates, by_words, settings):
    found = dg.claims(debates, settings=settings)
    assert list(map(len, found)) == [0, 0, 0]
    assert claim_lines(found, settings, 5)[0].startswith("Found 0 claims")


def test_claims_that_nobody_answers(build_with_meanings, by_words):
    found = dg.claims(
        build_with_meanings([debate(name, ("a", "Trams cost too much.")) for name in "xy"])
    )
    assert list(map(len, found)) == [1, 2, 0]


def test_only_claims_that_could_be_kept_are_checked_for_denials(
    build_with_meanings, by_words, monkeypatch
):
    asked = []

    def contradict(pairs):
        asked.extend(pairs)
        return np.array([("not" in a) != ("not" in b) for a, b in pairs], bool)

    monkeypatch.setattr(claims, "contradict", contradict)
    free, denial = "Trams should be free in town.", "Trams should not be free in town."
    texts = [free] * 3 + [denial] * 2 + ["Really not the case."] * 3
    threads = [debate(f"t{i}x", ("a", text)) for i, text in enumerate(texts)]
    threads.append(
        debate("alone", ("a", "Cats sleep all day."), (0, "b", None, "Cats do sleep all day."))
    )
    groups = dg.claims(build_with_meanings(threads)).groups.to_pylist()
    assert [(group["text"], group["threads"]) for group in groups] == [(free, 3), (denial, 2)]
    assert sorted(asked) == sorted([(free, free)] * 2 + [(denial, free)] * 2 + [(denial, denial)])


def test_a_terminal_is_not_steered_by_a_comment():
    row = {"similarity": 1, "text": "a\x1b[2Jb\u202e", "attacks": ["\x07c"]}
    lines = search_lines([row | dict.fromkeys(("author", "thread_id", "id", "title"), "\x9bx")])
    assert all(line.isprintable() for line in lines)


@given(st.integers(1, 200), st.floats(0.3, 1), st.integers(0, 100))
def test_every_vector_is_near_a_leader_that_leads_itself(count, similarity, seed):
    x = normalize(np.random.default_rng(seed).normal(size=(count, 4)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(claims, "BLOCK", 16)
        leaders = claims.typical_rows(x, np.arange(count), similarity)
    assert (leaders[leaders] == leaders).all()
    assert ((x * x[leaders]).sum(1) >= similarity - 1e-4).all()


def test_groups_are_found_across_blocks():
    rng = np.random.default_rng(0)
    truth = rng.integers(2000, size=8000)
    x = normalize(rng.normal(size=(2000, 64))[truth] + 0.35 * rng.normal(size=(8000, 64)))
    leaders = claims.typical_rows(x, np.arange(8000), 0.75)
    assert (truth[leaders] == truth).all()
    assert len(set(leaders)) < 1.02 * len(set(truth))


OPPOSITES = [
    ("Vaccines cause autism in children.", "Vaccines do not cause autism in children."),
    ("Cannabis should be legal everywhere.", "Cannabis should be illegal everywhere."),
]


@pytest.fixture(scope="module")
def opposites(build_with_meanings):
    """Every claim and its denial, twice each, with the bundled miner's vectors."""
    texts = [text for pair in OPPOSITES for text in (*pair, *(f"I say {t.lower()}" for t in pair))]
    texts += ["Evolution is a fact.", "Evolution is not science."]
    return build_with_meanings([debate(f"t{i}x", ("a", text)) for i, text in enumerate(texts)])


def test_a_claim_and_its_denial_are_two_groups(opposites):
    members = dg.claims(opposites).members.to_pandas()
    found = members.text.str.lower().str.removeprefix("i say ").groupby(members.group).agg(list)
    assert sorted(found) == sorted([text.lower()] * 2 for pair in OPPOSITES for text in pair)


def test_search_tells_a_claim_from_its_denial(opposites):
    index = dg.ClaimIndex(opposites)

    def about_evolution(text, **options):
        return sorted(t for t in index.search(text, **options)["text"].to_pylist() if "Evol" in t)

    assert about_evolution("Evolution is true") == ["Evolution is a fact."]
    assert about_evolution("Evolution is true", denials=True) == ["Evolution is not science."]
    assert about_evolution("evolution") == ["Evolution is a fact.", "Evolution is not science."]
    with pytest.raises(dg.DebateGraphError, match="asserts nothing"):
        index.search("evolution", denials=True)
