"""Author vectors through the stages: train, embed, heads, evaluate, run and its report."""

import json
import shutil
from copy import deepcopy
from dataclasses import replace
from datetime import date
from zlib import crc32

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Batch

import debategraph as dg
from debategraph.cli import app
from debategraph.models.provenance import training_record
from debategraph.participants.history import read_history
from tests.participants.test_fit import PEOPLE, camps, forum, people
from tests.studies.test_pages import browser, tab  # noqa: F401

QUICK = {"name": "authors", "channels": 4, "decay": 2, "popularity_decays": [32], "starts": 1}
DAY, BUILT = 86_400, 8


def dated(threads):
    """One thread a day from 2001-09-09 on. The texts differ, and tell nothing."""
    for day, thread in enumerate(threads):
        for comment in thread.comments:
            comment.created_utc += 1e9 + day * DAY
            comment.text = f"No {crc32(comment.id.encode())}."
        yield thread


@pytest.fixture(scope="module")
def threads():
    return list(dated(forum("Quarrels", "disagree", 8)))


@pytest.fixture(scope="module")
def gold(building):
    return replace(building, miner="gold", span_encoder="pooled")


def built(folder, threads, gold, **reading):
    dg.build(threads, output=folder, settings=gold, reading=dg.ReadSettings(**reading))
    return dg.DebateDataset(folder)


@pytest.fixture(scope="module")
def sample(tmp_path_factory, threads, gold):
    return built(tmp_path_factory.mktemp("sample"), threads[:BUILT], gold)


@pytest.fixture(scope="module")
def learned(tmp_path_factory, sample, threads):
    """It has not seen the last of the graphs."""
    folder = tmp_path_factory.mktemp("learned")
    history = threads[: BUILT - 1] + threads[BUILT:]
    options = {"preset": "default", "losses": [QUICK], "history": [history]}
    return dg.train(sample[: BUILT - 1], output=folder, **options), folder


def embedded(graphs, model, path, **options):
    dg.embed(graphs, model=model, output=path, overwrite=True, **options)
    return pd.read_parquet(path)


def side(name):
    return int(name[-2:]) % 2


def test_rounds_compare_across_threads_and_say_what_was_learned_from(sample, learned, tmp_path):
    rounds = embedded(
        sample, learned[1], tmp_path / "r.parquet", level="participant", block="stance"
    )
    assert rounds.learned_from.equals(rounds.thread_id != sample.thread_ids[-1])
    x, sides, thread = np.stack(rounds.embedding), rounds.id.map(side).values, rounds.thread_id
    apart = thread.to_numpy()[:, None] != thread.to_numpy()
    cosine, same = x @ x.T, sides[:, None] == sides
    assert cosine[apart & same].mean() > cosine[apart & ~same].mean() + 1

    in_memory = learned[0].encoder.participants
    first = rounds[thread == sample.thread_ids[0]].set_index("comment_id").embedding
    expected = np.stack(first[list(sample[0]["comment"].id)])
    np.testing.assert_allclose(in_memory(sample[0]).detach(), expected, atol=1e-5)
    assert in_memory.out_channels == x.shape[1] == 260


def test_strangers_keep_the_plain_memory(learned, sample):
    data, plain = sample[0], dg.DebateEncoder.from_pretrained(learned[1]).participants
    data["comment"].author = [f"new {name}" for name in data["comment"].author]
    with_vectors, plain.authors = plain(data), None
    torch.testing.assert_close(with_vectors[:, :256], plain(data))


def test_one_row_for_each_person_and_community(tmp_path, threads, gold, learned):
    elsewhere = replace(threads[2], subreddit="Gardens")
    graphs = built(tmp_path / "g", [*threads[:2], elsewhere], gold)
    rows = embedded(graphs, learned[1], tmp_path / "a.parquet", level="author")
    writers = {(c.author, t.subreddit) for t in (*threads[:2], elsewhere) for c in t.comments}
    assert sorted(zip(rows.id, rows.community, strict=True)) == sorted(writers)
    known = (rows.community == "Quarrels").to_numpy()
    assert (rows.exchanges[known] > rows.threads[known]).all() and rows.threads[known].min() > 30
    assert not rows.exchanges[~known].any() and not np.stack(rows.embedding)[~known].any()
    expected = learned[0].authors.lookup(list(rows.id[known]), "quarrels")
    np.testing.assert_array_equal(np.stack(rows.embedding)[known], expected)


def test_a_new_thread_of_no_named_community_gets_each_authors_mean(learned):
    assert camps(learned[0].authors.lookup(people(), thread_id="never seen")) > 1.5


def test_a_history_alone_leaves_the_encoder_as_it_is(in_workspace, threads, capsys):
    for name, part in (("a", threads[:50]), ("b", threads[50:])):
        dg.ingest(part, output=name)
    app(["train", "graphs", "--history", "a", "b", "-o", "m"], standalone_mode=False)
    assert "1,266 posts and comments" in capsys.readouterr().out
    ours, bundled = dg.DebateEncoder.from_pretrained("m"), dg.DebateEncoder.from_pretrained()
    torch.testing.assert_close(ours.state_dict(), bundled.state_dict(), atol=0, rtol=0)
    assert training_record(ours) == training_record(bundled)


def test_without_a_gain_it_says_so_and_stores_no_vectors(tmp_path, sample):
    history = [list(dated(forum("Advice", "agree", 1)))]
    model = dg.train(sample[:2], output=tmp_path / "m", losses=["authors"], history=history)
    assert model.authors is None and "no clear gain" in model.notes[0]
    assert not list(tmp_path.glob("m/authors*"))
    with pytest.raises(dg.DebateGraphError, match="has no author vectors"):
        dg.embed(sample, model=model, output=tmp_path / "a.parquet", level="author")
    with pytest.raises(dg.DebateGraphError, match="has author vectors"):
        dg.AddAuthors(vectors=model)


def test_the_model_names_nobody_and_its_card_warns(learned, tmp_path):
    assert not any(b"person0" in path.read_bytes() for path in learned[1].glob("*.*"))
    assert "holds people's leanings" in (learned[1] / "README.md").read_text()
    (shutil.copytree(learned[1], tmp_path / "m") / "authors.json").unlink()
    with pytest.raises(dg.DebateGraphError, match=r"authors\.json"):
        dg.Model.from_pretrained(tmp_path / "m")


def test_until_ignores_all_that_came_later(tmp_path, sample, threads, gold):
    later = list(dated([*forum("Other", "agree", 1), *forum("New", "agree", 1)]))[150:]
    more = built(tmp_path / "g", [*later[:3], *threads[:BUILT], threads[-1]], gold)
    options = {"losses": [QUICK, "supcon"], "settings": dg.TrainSettings(1), "until": "2001-11-28"}
    past = dg.train(sample, history=[threads[:80]], **options)
    whole = dg.train(more, history=[later + threads], **options)
    assert past.authors.vectors.equal(whole.authors.vectors)
    assert not whole.authors.learned_from(threads[-1].id)
    torch.testing.assert_close(past.encoder.state_dict(), whole.encoder.state_dict())


def test_further_training_keeps_the_vectors_but_not_for_a_forecast(sample, learned):
    options = {"init": learned[1], "settings": dg.TrainSettings(epochs=0)}
    assert dg.train(sample, **options).authors.vectors.equal(learned[0].authors.vectors)
    with pytest.raises(dg.DebateGraphError, match="may have seen later"):
        dg.train(sample, until="2001-09-12", **options)


@pytest.mark.parametrize("option", ["weight=2", "channels=0", "decay=0", "chanels=4"])
def test_bad_options_are_refused(sample, option):
    with pytest.raises(dg.DebateGraphError, match=option[:5]):
        dg.train(sample, losses=[f"authors:{option}"])


@pytest.mark.parametrize("salt", [None, "another"])
def test_anonymised_graphs_need_a_history_with_their_salt(tmp_path, threads, gold, salt):
    graphs = built(tmp_path / "g", threads[:2], gold, anonymise="pepper")
    with pytest.raises(dg.DebateGraphError, match="not anonymised alike"):
        dg.train(graphs, history=[threads[2:9]], reading=dg.ReadSettings(anonymise=salt))


def test_nodes_and_comments_carry_the_vectors_when_asked(sample, learned):
    plain = Batch.from_data_list(list(sample))
    add = dg.AddAuthors(across_threads=True, vectors=learned[0], on_comments=True)
    data, lookup = add(plain), learned[0].authors.lookup
    torch.testing.assert_close(data["author"].x, lookup(data["author"].id, "quarrels"))
    names = [name for thread in plain["comment"].author for name in thread]
    assert data["comment"].x.equal(torch.cat([plain["comment"].x, lookup(names, "quarrels")], 1))

    graphs = sample.with_transform(dg.AddAuthors(vectors=learned[0]))
    encoder = dg.train(graphs, losses=["infonce"], settings=dg.TrainSettings(epochs=0)).encoder
    assert len(encoder(graphs[0])["author"].unique(dim=0)) == 12
    with pytest.raises(dg.DebateGraphError, match="apply it to a batch"):
        sample.with_transform(dg.AddAuthors(across_threads=True))[0]


def author_labels(folder):
    rows = [f"{n},{side(n)},{'train' if i < 12 else 'test'}" for i, n in enumerate(people())]
    (folder / "l.csv").write_text("\n".join(["author,label,split", *rows]))
    return dg.LabelSettings(folder / "l.csv", node="author")


@pytest.mark.parametrize("head", ["ce", "sslcl", "oll", "linear"])
def test_heads_read_the_vectors(tmp_path, sample, learned, head):
    labels, settings = author_labels(tmp_path), dg.TrainSettings(5, validation=0, freeze=True)
    dg.train(
        sample, output=tmp_path / "m", init=learned[1], labels=labels, head=head, settings=settings
    )
    result = dg.predict(sample, model=tmp_path / "m", output=tmp_path / "p.csv", labels=labels)
    assert result.metrics["model"]["accuracy"] > 0.9


def test_evaluate_scores_them_beside_a_twin_that_has_none(tmp_path, sample, learned, monkeypatch):
    monkeypatch.setattr("debategraph.scores.RESAMPLES", 2)
    options = {"labels": author_labels(tmp_path), "shots": 6, "text_model": None}
    scores = dg.evaluate(sample, model=learned[1], **options)
    dg.embed(sample, model=learned[1], output=tmp_path / "a.npy", level="author")
    from_file = dg.evaluate(sample, vectors=tmp_path / "a.npy", **options)
    for task, by_method in scores.items():
        assert by_method["model"].value > 0.9 > 0.75 > by_method["untrained"].value
        assert from_file[task]["model"].value == pytest.approx(by_method["model"].value)


@pytest.fixture(scope="module")
def ran(tmp_path_factory, threads, gold):
    folder, said = tmp_path_factory.mktemp("ran"), []
    every = iter([*threads, *dated(forum("Elsewhere", "agree", 1))])
    reading = dg.ReadSettings(sample=4, subreddits=["quarrels"], anonymise="pepper")
    dg.run(every, output=folder, reading=reading, building=gold, losses=[QUICK], say=said.append)
    return folder, "\n".join(said)


def test_run_learns_from_all_that_it_samples_from(ran, tmp_path):
    folder, said = ran
    assert f"Learned vectors of {PEOPLE} authors from 1,200 posts" in said
    check = json.loads((folder / "report.json").read_text())["author_check"]
    assert f"loss {check['loss']:.3f} with author vectors, {check['baseline']:.3f} without" in said
    assert embedded(
        folder / "graphs", folder / "model", tmp_path / "a.parquet", level="author"
    ).exchanges.all()


def test_the_map_follows_one_person(ran, tab):  # noqa: F811
    tab.goto((ran[0] / "report.html").as_uri())
    authors = [
        name for data in dg.DebateDataset(ran[0] / "graphs") for name in data["comment"].author
    ]
    assert tab.locator("[data-person]").count() == len(set(authors))
    assert tab.locator(".path a:visible").count() == 0
    tab.locator(".people select").select_option(label=authors[0])
    path = tab.locator(".path a:visible").evaluate_all("all => all.map(a => a.dataset.who)")
    assert [who.partition(",")[0] for who in path] == [authors[0]] * authors.count(authors[0])


def test_new_author_vectors_keep_a_head_on_comments(tmp_path, sample, threads, learned):
    labels = dg.LabelSettings("column:depth", bins=(2,))
    dg.train(sample, init=learned[1], labels=labels, head="linear", output=tmp_path / "m")
    dg.predict(sample, model=tmp_path / "m", output=tmp_path / "a.csv")
    again = {"init": tmp_path / "m", "output": tmp_path / "m", "overwrite": True}
    dg.train(sample, losses=[QUICK], history=[threads], **again)
    dg.predict(sample, model=tmp_path / "m", output=tmp_path / "b.csv")
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


@pytest.mark.parametrize("communities", [1, 2])
def test_a_history_that_names_no_subreddit_serves_in_those_of_the_graphs(
    tmp_path, threads, gold, communities
):
    named = [replace(t, subreddit=f"r{i % communities}") for i, t in enumerate(threads[:2])]
    history = [replace(thread, subreddit=None) for thread in threads]
    model = dg.train(
        built(tmp_path, named, gold), preset="default", losses=[QUICK], history=[history]
    )
    assert (model.authors.rows(people(), "r0", "a new thread") >= 0).all()


def test_until_refuses_an_encoder_that_has_seen_later_threads(sample, threads):
    later = dg.train(sample, losses=["supcon"], settings=dg.TrainSettings(epochs=1))
    with pytest.raises(dg.DebateGraphError, match="threads that had not ended by `until`"):
        dg.train(sample, init=later, history=[threads], until=date(2001, 9, 12))


def test_a_comment_keeps_its_time_if_the_history_lacks_it(sample, threads, capsys):
    undated = deepcopy(threads[: BUILT + 1])
    for comment in (comment for thread in undated for comment in thread.comments):
        comment.created_utc = None
    history = read_history(sample, dumps=[undated], until="2030")
    assert len(history.time) == sum(sample.sizes)
    assert f"left out {len(undated[-1].comments)} comments" in capsys.readouterr().err


def test_one_id_in_two_subreddits_is_refused(sample, threads):
    with pytest.raises(dg.DebateGraphError, match="in another subreddit"):
        read_history(sample, dumps=[[replace(threads[0], subreddit="Gardens")]])


def test_authors_with_no_vector_are_counted(tmp_path, threads, gold, learned, capsys):
    graphs = built(tmp_path / "g", [threads[0], replace(threads[1], subreddit="Gardens")], gold)
    embedded(graphs, learned[1], tmp_path / "a.parquet", level="author")
    first, second = (len({c.author for c in thread.comments}) for thread in threads[:2])
    assert f"{second} of the {first + second} authors" in capsys.readouterr().err


def test_every_folder_with_author_vectors_says_what_it_holds(tmp_path, learned):
    dg.DebateEncoder.from_pretrained(learned[1]).save_pretrained(tmp_path / "m")
    assert "holds people's leanings" in (tmp_path / "m/README.md").read_text()
