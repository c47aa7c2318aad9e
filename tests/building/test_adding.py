"""Stored graphs with new input give the graphs of a build of everything, and only the new is read."""

import json
import random
from dataclasses import replace

import pytest

import debategraph as dg
from debategraph.building import shards
from debategraph.cli import app
from debategraph.text.frozen import FrozenBackbone
from tests.debates import DEBATES
from tests.helpers import SAMPLE, WORDS, assert_same_graphs, comment, post, write_rows

ACCOUNT = ("rows", "threads", "posts", "comments", "dropped", "repaired", "files", "built")
NAMES = ["real_ann", "Penfold", "Easy Rider", "AutoModerator", "[deleted]"]


@pytest.fixture
def texts_read(monkeypatch):
    read, start = [], FrozenBackbone.start

    def spy(self, chunk, workers):
        read.extend(turn.comment.id for turn in chunk.turns)
        start(self, chunk, workers)

    monkeypatch.setattr(FrozenBackbone, "start", spy)
    return read


@pytest.fixture
def added(tmp_path, building):
    """Builds two months at once and one after the other, and holds the results to be equal."""

    def add(first, second, settings=building, suffix="ndjson", again=None, **reading):
        months = [tmp_path / f"{name}.{suffix}" for name in ("jan", "feb")]
        for path, rows in zip(months, (first, second), strict=True):
            path.write_text(rows) if isinstance(rows, str) else write_rows(path, rows)
        options = {"reading": dg.ReadSettings(**reading)}
        whole = dg.build(*months, output=tmp_path / "whole", settings=again or settings, **options)
        dg.build(months[0], output=tmp_path / "old", settings=settings, **options)
        salt = dg.ReadSettings(anonymise=reading.get("anonymise"))
        report = dg.build(
            tmp_path / "old", months[1], output=tmp_path / "new", settings=again, reading=salt
        )
        assert_same_graphs(tmp_path / "new", tmp_path / "whole")
        assert {key: report[key] for key in ACCOUNT} == {key: whole[key] for key in ACCOUNT}
        return report

    return add


def random_months(seed):
    """Rows that come late, twice, edited or deleted, and that quote and name each other."""
    rng, months = random.Random(seed), ([], [])
    for thread in "pqr":
        texts = {f"t3_{thread}": " ".join(rng.choices(WORDS, k=8))}
        rows = [post(thread, selftext=texts[f"t3_{thread}"], created_utc=1)]
        for i in range(10):
            parent = rng.choice(list(texts))
            opening = rng.choice(["", "No.", f"{rng.choice(list(texts.values()))}."])
            mention = rng.choice(["", *NAMES[:3], "u/outsider"])
            text = f"{opening} {' '.join(rng.choices(WORDS, k=7))} {mention}".strip()
            texts[f"t1_{thread}{i}"] = text
            fields = {"author": rng.choice(NAMES), "body": text, "created_utc": i + 2}
            rows.append(comment(f"{thread}{i}", parent, f"t3_{thread}", **fields))
        for row in rows:
            month = rng.random() < 0.3
            months[month].append(row)
            if not month and rng.random() < 0.3:
                changes = [{}, {"score": 7}, {"author": "[deleted]"}]
                if "body" in row:
                    changes += [{"body": "I think dogs are bad."}, {"body": "[deleted]"}]
                months[1].append(row | rng.choice(changes))
    return months


@pytest.mark.parametrize("seed", range(2))
def test_any_two_months_equal_a_build_of_both(added, seed):
    assert added(*random_months(seed), anonymise="salt" if seed % 2 else None)["reused"] > 0


def test_the_bundled_miner_too(added):
    rows = [json.loads(line) for path in SAMPLE for line in path.read_text().splitlines()]
    rows = [row for row in rows if row.get("link_id", row["id"]).endswith("demo1")]
    late = [row for row in rows if row["id"] in ("d1c02", "d1c11")]
    report = added([row for row in rows if row not in late], late, dg.BuildSettings())
    assert 0 < report["reused"] < 10


def test_only_a_new_reply_and_its_ancestors_are_read(graphs, tmp_path, texts_read):
    rows = [comment("late", "t1_d1c01", "t3_demo1", body="No.")]
    report = dg.build(graphs, write_rows(tmp_path / "feb.ndjson", rows), output=tmp_path / "new")
    assert texts_read == ["demo1", "d1c01", "late"]
    assert (report["reused"], report["comments"]) == (64, 61)


def test_an_orphan_finds_its_parent_and_a_thread_its_post(added, tmp_path):
    report = added([comment("b", "t1_a")], [post(created_utc=1), comment("a")])
    assert report["repaired"] == {}
    assert dg.DebateDataset(tmp_path / "new")[0]["comment"].depth.tolist() == [0, 1, 2]


def test_so_does_one_in_a_corpus(graphs, tmp_path):
    rows = [comment("late", "t1_d1c01", "t3_demo1")]
    dg.ingest(write_rows(tmp_path / "feb.ndjson", rows), output=tmp_path / "corpus")
    dg.build(graphs, tmp_path / "corpus", output=tmp_path / "new")
    comments = dg.table(tmp_path / "new", name="comments").to_pandas().set_index("id")
    assert comments.parent_id["late"] == "d1c01"


@pytest.mark.parametrize(
    "header", ["id,thread_id,author,time,title,text,parent_id", "id,thread_id,author,time,x,text,y"]
)
def test_an_export_that_repeats_the_earlier_one(added, header):
    """Its rows are further posts, or have no known parent."""
    rows = [
        f"{i},t,{name},2020-01-0{i + 1} 10:00,Cats,Cats are {i}," for i, name in enumerate("abcd")
    ]
    report = added("\n".join([header, *rows[:3]]), "\n".join([header, *rows[1:]]), suffix="csv")
    assert report["dropped"] == {"duplicate": 2}


def test_threads_that_only_parents_tell_are_joined(added):
    header = "id,parent_id,author,text\n"
    first = header + "p,,ann,Cats.\nb,a,bob,No.\nc,b,cat,Yes.\ny,x,dan,Dogs."
    report = added(first, header + "a,p,eve,Dogs.\nd,c,fay,Bad.", suffix="csv")
    assert (report["threads"], report["repaired"]) == (2, {"missing_post": 1})


def test_filters_and_kept_columns_go_on(added):
    def month(threads):
        return [post(t, subreddit=name, flair=t) for t in threads for name in ["ab"[t in "cx"]]]

    report = added(month("abcdef"), month("wxyz"), subreddits=["a"], sample=3, keep=["flair"])
    assert report["dropped"] == {"other_subreddit": 2, "not_sampled": 5}


def test_a_filter_that_cannot_be_made_good_is_named(building, tmp_path, capsys):
    dg.build(
        *SAMPLE,
        output=tmp_path / "old",
        settings=building,
        reading=dg.ReadSettings(min_comments=11),
    )
    dg.build(
        tmp_path / "old", write_rows(tmp_path / "feb.ndjson", [post()]), output=tmp_path / "new"
    )
    assert "name the earlier dumps too" in capsys.readouterr().err


def test_other_settings_read_everything_again(added, building):
    rows = [post(), comment("a", body="Cats are good. Because dogs are bad.")]
    report = added(rows, [post("q")], again=replace(building, threshold=0.6))
    assert report["reused"] == 0


def test_a_score_is_an_input_if_it_is_a_feature(added, building):
    rows = [post(), comment("a", score=1), comment("b", score=1)]
    settings = replace(building, scores=("column:score",))
    assert added(rows, [comment("a", score=9)], settings)["reused"] == 1


def test_a_name_is_hidden_whichever_month_its_owner_wrote_in(added, tmp_path):
    first = [post(author="Easy Rider", selftext="Ask Penfold or u/nobody.")]
    second = [post("q", author="Penfold", selftext="Easy Rider is easy rider bait.")]
    added(first, second, anonymise="salt")
    texts = dg.table(tmp_path / "new", name="comments")["text"].to_pylist()
    assert not any(name in " ".join(texts) for name in ("Penfold", "nobody", "Easy Rider"))
    for salt, fault in ((None, "needs `anonymise`"), ("slat", "which this is not")):
        with pytest.raises(dg.DebateGraphError, match=fault):
            inputs = tmp_path / "old", tmp_path / "feb.ndjson"
            dg.build(*inputs, output=tmp_path / "x", reading=dg.ReadSettings(anonymise=salt))


def test_annotated_graphs_take_only_annotated_input(building, tmp_path):
    gold = replace(building, miner="gold")
    dg.build(DEBATES[:1], output=tmp_path / "old", settings=gold)
    dg.build(tmp_path / "old", DEBATES[1:], output=tmp_path / "new")
    dg.build(DEBATES, output=tmp_path / "whole", settings=gold)
    assert_same_graphs(tmp_path / "new", tmp_path / "whole")
    with pytest.raises(dg.DebateGraphError, match="name a `miner`"):
        dg.build(tmp_path / "old", *SAMPLE, output=tmp_path / "mixed")


def test_a_worker_reuses_as_the_driver_does(graphs, tmp_path, monkeypatch):
    def here(make_worker, jobs, ray):
        list(map(make_worker(), jobs))
        return iter(jobs)

    monkeypatch.setattr(shards, "run_jobs", here)
    late = write_rows(tmp_path / "feb.ndjson", [comment("late", "t1_d1c01", "t3_demo1")])
    dg.build(graphs, late, output=tmp_path / "driver")
    assert dg.build(graphs, late, output=tmp_path / "worker", ray=dg.RaySettings())["reused"] == 64
    assert_same_graphs(tmp_path / "worker", tmp_path / "driver")


def test_a_typed_option_wins_even_if_it_is_the_default(building, tmp_path):
    first = write_rows(tmp_path / "jan.ndjson", [post(), comment("a")])
    second = write_rows(tmp_path / "feb.ndjson", [post("q")])
    settings, reading = replace(building, precision="full"), dg.ReadSettings(min_comments=1)
    dg.build(first, output=tmp_path / "old", settings=settings, reading=reading)
    typed = "--precision fast --span-encoder pooled --min-comments 0"
    for name, options, expected in (("a", "", ("full", True, 1)), ("b", typed, ("fast", False, 2))):
        command = f"build {tmp_path}/old {second} -o {tmp_path / name} --miner auto {options}"
        app(command.split(), standalone_mode=False)
        new = dg.DebateDataset(tmp_path / name)
        made = new.manifests[0]["settings"]
        assert (made["precision"], new.features.tokens, len(new)) == expected
        assert made["miner"] == "rules"
