"""A shared study holds nothing of its source, and gives the same findings."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest

import debategraph as dg
from benchmarks.sharing import leaks
from debategraph.data.store import graph_thread
from tests.helpers import comment, post, write_rows

LONG = "cats are good because dogs are bad and cats think"
ROWS = [
    post(
        "zq9x1",
        author="real_ann",
        title="Cats should be free",
        selftext=f"I think {LONG}.",
        subreddit="u_real_ann",
    ),
    *(
        comment(
            name,
            parent,
            "t3_zq9x1",
            author=author,
            body=body,
            created_utc=1_700_000_123 + i,
            flair="Penfold fan",
            permalink=f"/r/x/{name}",
        )
        for i, (name, parent, author, body) in enumerate(
            [
                (
                    "kq7a1",
                    "t3_zq9x1",
                    "Penfold",
                    "No, real\\_ann is wrong. Ask u/outsider9. Why not?",
                ),
                (
                    "kq7a2",
                    "t1_kq7a1",
                    "real_ann",
                    "Yes. See [this](/r/x/comments/gone77/t/gone78), kq7a1 and t1_gone79.",
                ),
                (
                    "kq7a3",
                    "t1_kq7a1",
                    "DeltaBot",
                    "Awarded to PENFOLD (https://redd.it/gone80). Or mail jo.doe@gone81.org.",
                ),
                ("kq7a4", "t1_gone82", "Penfold", "Dogs are good, says gone83.blog.com/post."),
                (
                    "kq7a5",
                    "t3_zq9x1",
                    "Easy Rider",
                    "No. So many words stand in a row here, and there are more.",
                ),
                (
                    "kq7a6",
                    "t3_zq9x1",
                    "Penfold",
                    "So many words stand in a row here, and there are more.",
                ),
                ("kq7a7", "t1_kq7a6", "[deleted]", "[removed]"),
            ]
        )
    ),
]
SECRETS = [
    "real_ann",
    "real\\_ann",
    "penfold",
    "easy rider",
    "deltabot",
    "outsider9",
    "jo.doe",
    "zq9x1",
    "kq7a",
    "gone7",
    "gone8",
    "private",
]


@pytest.fixture(scope="module")
def study(tmp_path_factory, tiny_bert, building):
    """Its dump, its backbone and its table of stances all lie under a telling name."""
    folder = tmp_path_factory.mktemp("private")
    backbone = shutil.copytree(tiny_bert, folder / "private-bert")
    dump = write_rows(folder / "private.ndjson", [*ROWS, {"id": "kq7a8"}])
    rows = [
        f"kq7a{i},{stance},{i == 1}"
        for i, stance in ((1, "disagree"), (2, "agree"), (5, "disagree"), (6, "agree"))
    ]
    (folder / "private.csv").write_text("\n".join(["id,stance,trained_on", *rows]))
    dg.build(
        dump,
        output=folder / "graphs",
        settings=replace(building, backbone=dg.BackboneSettings(f"longformer:{backbone}")),
        reading=dg.ReadSettings(keep=("flair", "permalink"), keywords=("cats", "Penfold")),
        stances=folder / "private.csv",
    )
    for name, text in (("text", True), ("none", False)):
        dg.export(folder / "graphs", output=folder / name, share=True, text=text, keep=["flair"])
    return folder


def test_the_search_for_leaks_finds_them_in_the_source(study):
    assert leaks(study / "graphs", SECRETS).keys() >= set(SECRETS) - {"real\\_ann"}


@pytest.mark.parametrize("name", ["text", "none"])
def test_no_name_id_or_path_is_left(study, name):
    assert leaks(study / name, SECRETS) == {}


@pytest.mark.parametrize("output", ["x.graphml", "x.json", "x.jsonl"])
def test_nor_in_another_format(study, tmp_path, output):
    dg.export(study / "private.ndjson", output=tmp_path / output, share=True)
    dg.export(study / "graphs", output=tmp_path / "convokit", format="convokit", text=False)
    assert leaks(tmp_path, SECRETS) == {}


@pytest.mark.parametrize("name", ["text", "none"])
def test_the_findings_stay(study, name):
    same = {
        "comments": ["depth", "stance", "no_stance", "claims", "premises", "attacks_received"],
        "threads": ["participants", "disagree", "split", "contested_claim_attackers"],
        "participants": ["side", "camp", "comments"],
        "relations": ["type", "confidence", "source_kind"],
    }
    for table, columns in same.items():
        before, after = (dg.table(study / g, name=table) for g in ("graphs", f"{name}/graphs"))
        assert len(before) and after.select(columns) == before.select(columns)
    written = pd.read_csv(study / name / "tables/comments.csv")
    assert written.id.tolist() == dg.DebateDataset(study / name / "graphs")[0]["comment"].id


def test_offsets_move_with_the_text_and_the_features_are_of_the_new_text(study, tmp_path, building):
    thread = graph_thread(dg.DebateDataset(study / "text/graphs")[0])
    reply = next(c for c in thread.comments if c.text.startswith("Yes."))
    assert [reply.text[a.start : a.end] for a in reply.adus] == [
        "Yes.",
        "See [this](https://link.invalid), [id] and [id].",
    ]
    assert thread.comments[0].author in thread.comments[1].text
    assert thread.comments[1].extra == {"flair": f"{thread.comments[1].author} fan"}
    fresh, shared = (
        dg.GraphBuilder(building, miner="gold")(thread),
        dg.DebateDataset(study / "text/graphs")[0],
    )
    assert shared.tokens.allclose(fresh.tokens, atol=1e-5)
    assert shared["comment"].x.allclose(fresh["comment"].x, atol=1e-5)


def test_without_text_there_are_no_words_vectors_or_exact_times(study, tmp_path):
    assert leaks(study / "none", ["cats are", "so many words", "1700000123"]) == {}
    dataset = dg.DebateDataset(study / "none/graphs")
    assert dataset.features.summary_size == 0 and "tokens" not in dataset[0]
    assert dataset[0]["comment"].x.shape[1] == len(dataset.features.columns("comment"))
    assert set(dataset[0]["comment"].created_utc[1:].tolist()) == {1_699_920_000}
    with pytest.raises(dg.DebateGraphError, match="without its text"):
        dg.build(study / "none/graphs", output=tmp_path)


@pytest.mark.parametrize("name", ["text", "none"])
def test_an_audit_leaves_out_the_same_reply_but_the_record_does_not_betray_it(
    study, tmp_path, name
):
    assert dg.draw_audit(study / name / "graphs", output=tmp_path / "sheet.csv") == 3
    before, after = (
        dg.DebateDataset(study / g).miner_record() for g in ("graphs", f"{name}/graphs")
    )
    assert len(after.labelled) == 1 and after.labelled.isdisjoint(before.labelled)


def test_ids_cannot_be_guessed_and_nothing_can_be_added(study, tmp_path):
    first, second = (
        dg.DebateDataset(study / name / "graphs")[0]["comment"] for name in ("text", "none")
    )
    assert {*first.id, *first.author} & {*second.id, *second.author} == {""}
    with pytest.raises(dg.DebateGraphError, match="is a shared copy"):
        dg.build(study / "text/graphs", study / "private.ndjson", output=tmp_path)


def test_a_study_of_the_bundled_miner_fits_the_bundled_encoder(workspace, tmp_path):
    dg.export(workspace / "graphs", output=tmp_path / "s", share=True)
    dg.export(workspace / "graphs", output=tmp_path / "s", share=True, overwrite=True)
    assert dg.embed(tmp_path / "s/graphs", output=tmp_path / "e.parquet")[0] == 66
    assert "accuracy of 0." in (tmp_path / "s/tables/codebook.md").read_text()
