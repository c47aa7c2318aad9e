"""Authors as nodes, and as what a head labels."""

import random
from dataclasses import replace

import pandas as pd
import pytest
import torch
from torch_geometric.data import Batch

import debategraph as dg
from debategraph.data.labelling import resolve
from tests.helpers import make_thread, random_parents

NAMES = ["ann", "Bo", "cy", "[deleted]", None, "AutoModerator"]


def random_thread(seed):
    rng, thread = random.Random(seed), make_thread(random_parents(14, seed), seed, f"t{seed}x")
    for i, comment in enumerate(thread.comments):
        comment.author, comment.created_utc = rng.choice(NAMES), 1e9 + 100 * seed + i
        if i:
            agree = rng.random()
            comment.stance, comment.stance_probabilities = (
                "agree",
                (0.9 * (1 - agree), 0.1, 0.9 * agree),
            )
    return thread


def edges(data, name, ends):
    store = data[name]
    source, target = (
        [data[n].id[i] for i in row] for n, row in zip(ends, store.edge_index.tolist(), strict=True)
    )
    return list(zip(source, target, store.created_utc.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_who_wrote_what_and_who_answered_whom(gold_builder, seed):
    thread = random_thread(seed)
    data = dg.AddAuthors()(gold_builder(thread))
    written = [c for c in thread.comments if c.author in NAMES[:3]]
    assert edges(data, "Wrote", ("author", "comment")) == [
        (c.author, c.id, c.created_utc) for c in written
    ]
    parents = {c.id: c.author for c in written}
    replies = [c for c in written if parents.get(c.parent_id, c.author) != c.author]
    assert edges(data, "Answers", ("author", "author")) == [
        (c.author, parents[c.parent_id], c.created_utc) for c in replies
    ]
    signs = [c.stance_probabilities[2] - c.stance_probabilities[0] for c in replies]
    assert data["Answers"].sign.tolist() == pytest.approx(signs, abs=1e-6)
    assert data["AnsweredBy"].edge_index.equal(data["Answers"].edge_index.flip(0))


def test_without_stances_the_relations_give_the_sign(gold_builder):
    thread = make_thread([-1, 0, 0, 0, 0])
    for comment, name in zip(thread.comments, "abcde", strict=True):
        comment.author = name
    thread.comments[4].text += " I am a bot."
    thread.relations = [
        dg.Relation((1, 0), (0, 0), "Attack"),
        dg.Relation((2, 0), (0, 1), "Support"),
    ]
    assert dg.AddAuthors()(gold_builder(thread))["Answers"].sign.tolist() == [-1, 1, 0]


def test_one_node_for_a_person_across_threads(gold_builder):
    threads = [random_thread(seed) for seed in range(3)]
    for comment in threads[2].comments:
        comment.author = comment.author and comment.author.replace("Bo", "BO")
    graphs = list(map(gold_builder, threads))
    apart = Batch.from_data_list(list(map(dg.AddAuthors(), graphs)))
    assert dg.AddAuthors()(Batch.from_data_list(graphs))["Wrote"].edge_index.equal(
        apart["Wrote"].edge_index
    )
    merged = dg.AddAuthors(across_threads=True)(apart)
    assert sorted(merged["author"].id) == ["Bo", "ann", "cy"] and apart["author"].num_nodes > 3
    assert merged["Answers"].sign.equal(apart["Answers"].sign) and merged.validate()


@pytest.fixture(scope="module")
def forum(tmp_path_factory, building):
    """Twenty people, each in three threads. Those with an even number write ten times as much."""
    threads = [make_thread(range(-1, 4), n, f"t{n}x") for n in range(15)]
    for n, thread in enumerate(threads):
        for i, comment in enumerate(thread.comments):
            number = (4 * n + i % 4) % 20
            comment.author, comment.extra = f"User{number}", {"flair": "ab"[number % 2]}
            comment.text += " cats are good." * 10 * (number % 2 == 0)
    folder = tmp_path_factory.mktemp("forum")
    dg.build(
        threads, output=folder, settings=replace(building, miner="gold", span_encoder="pooled")
    )
    return dg.DebateDataset(folder)


def author_labels(path, *rows):
    rows = rows or ["Author,label", *(f"u/user{n},{n % 2}" for n in range(20))]
    (path / "l.csv").write_text("\n".join(rows))
    return dg.LabelSettings(path / "l.csv", node="author")


@pytest.mark.parametrize("head", ["sslcl", "oll", "linear"])
def test_a_head_on_authors(tmp_path, forum, head):
    rows = [f"user{n},{n % 2},{'test' if n > 13 else 'train'}" for n in range(20)]
    labels = author_labels(tmp_path, "author,label,split", *rows)
    settings = dg.TrainSettings(epochs=3, validation=0, learning_rate=5e-3)
    dg.train(
        forum, output=tmp_path / "m", labels=labels, settings=settings, preset="default", head=head
    )
    result = dg.predict(forum, model=tmp_path / "m", output=tmp_path / "p.csv", labels=labels)
    table = pd.read_csv(tmp_path / "p.csv")
    assert table.groupby("id").size().to_dict() == {f"User{n}": 3 for n in range(20)}
    assert result.notes[0] == "The test split has 18 of the 60 labels"
    assert result.metrics["model"]["accuracy"] > 0.85


@pytest.mark.parametrize("held_out", [set(), {"t0x"}])
def test_no_author_is_in_two_splits(tmp_path, forum, held_out):
    def authors(labels, *splits):
        return {item.unit for item in labels.in_split(*splits)}

    labels = resolve(forum, author_labels(tmp_path))
    compared = labels.split()
    assert len(authors(compared, "test")) == 4
    assert authors(compared, "test").isdisjoint(authors(compared, "train", "validation"))
    learned = labels.for_training(0.25, held_out)
    training, validation = authors(learned, "train"), authors(learned, "validation")
    assert (len(training), len(validation)) == ((16, 4) if held_out else (15, 5))
    assert len(learned.in_split("train", "validation")) == 60


def test_authors_in_a_comparison_and_by_a_column_of_the_dump(forum):
    labels = dg.LabelSettings("column:flair", node="author")
    runs = dg.compare(forum, labels=labels, models=["plain:head=linear"], seeds=1).to_pylist()
    assert runs[0]["accuracy"] == 1 > runs[-1]["accuracy"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["user0,a,t0x,train", "user0,b,t5x,test"], "'user0' is in the splits train and test"),
        (["user0,a,t1x,"], "line 2: thread t1x has no author 'user0'"),
        (["user0,a,,", "nobody,b,,"], "line 3: the graphs have no author 'nobody'"),
    ],
)
def test_bad_labels_of_authors(tmp_path, forum, rows, message):
    with pytest.raises(dg.DebateGraphError, match=message):
        resolve(forum, author_labels(tmp_path, "author,label,thread_id,split", *rows))


@pytest.mark.parametrize("causal", [True, False])
def test_a_node_type_of_ones_own_never_lets_a_comment_look_ahead(tmp_path, forum, causal):
    def with_karma(data, karma=1.0):
        data = dg.AddAuthors()(data)
        data["author"].x = karma * torch.arange(data["author"].num_nodes)[:, None]
        return data

    shape, quick = {"layers": 2, "causal": causal}, dg.TrainSettings(epochs=1)
    graphs = forum[:4].with_transform(with_karma)
    dg.train(graphs, output=tmp_path / "m", encoder=shape, losses=["infonce"], settings=quick)
    encoder = dg.DebateEncoder.from_pretrained(tmp_path / "m")
    assert encoder.settings.extra_nodes == (("author", 1),)
    usual, changed = encoder(graphs[0]), graphs[0]
    changed["comment"].x = changed["comment"].x + (torch.arange(5) == 4)[:, None]  # by the poster
    assert (
        torch.allclose(encoder(changed)["comment"][:4], usual["comment"][:4], atol=1e-5) == causal
    )
    assert not torch.allclose(encoder(with_karma(forum[0], 5.0))["comment"], usual["comment"])
    assert usual["author"].shape == (4, 64)
    with pytest.raises(dg.DebateGraphError, match="lacks author nodes"):
        encoder(forum[0])


@pytest.mark.parametrize("anonymised", [False, True])
def test_an_author_whose_label_was_learned_is_scored_in_no_thread(tmp_path, forum, anonymised):
    rows = [f"user{n},{'ab'[n % 2]}" for n in range(20)]
    learned = author_labels(tmp_path, "author,label", *rows[:12])
    model = dg.train(forum[:5], labels=learned, head="linear")  # each of them writes there once
    graphs, labels = forum[5:], author_labels(tmp_path, "author,label", *rows)
    if anonymised:  # their names are others now, but not their comments in the first threads
        graphs = tmp_path / "hidden"
        reading = dg.ReadSettings(anonymise="pepper")
        settings = dg.BuildSettings(forum.features.backbone)
        dg.build(forum.folders[0], output=graphs, reading=reading, settings=settings)
        labels = dg.LabelSettings("column:flair", node="author")
    result = dg.predict(graphs, model=model, output=tmp_path / "p.csv", labels=labels)
    assert result.notes[0].startswith("Left out 36 of 60" if anonymised else "Left out 24 of 40")


def test_a_later_joke_about_bots_removes_no_earlier_edge(gold_builder):
    thread = make_thread([-1, 0, 1, 2])
    for comment, name in zip(thread.comments, "abab", strict=True):
        comment.author = name
    thread.comments[3].text += " I am a bot."
    assert dg.AddAuthors()(gold_builder(thread))["Answers"].edge_index.tolist() == [[1, 0], [0, 1]]


def test_a_reply_that_a_table_of_stances_lacks_has_no_sign(tmp_path, building):
    thread = make_thread([-1, 0, 0])
    for comment, name in zip(thread.comments, "abc", strict=True):
        comment.author = name
    thread.relations = [dg.Relation((i, 0), (0, 0), "Attack") for i in (1, 2)]
    (tmp_path / "s.csv").write_text("id,stance\nt1,agree\n")
    settings = replace(building, miner="gold")
    dg.build([thread], output=tmp_path / "g", settings=settings, stances=tmp_path / "s.csv")
    data = dg.DebateDataset(tmp_path / "g")[0]
    assert dg.AddAuthors()(data)["Answers"].sign.tolist() == [1, 0]
    post, _, lacking = dg.ParticipantEncoder(16).eval()(data)
    assert post @ lacking > -0.1
