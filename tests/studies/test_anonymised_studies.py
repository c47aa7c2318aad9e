"""Anonymising, adding, tables of stances and audits, where they meet."""

import hmac
from dataclasses import replace

import pandas as pd
import pytest

import debategraph as dg
from debategraph.seen import ThreadFingerprints, TrainingRecord
from tests.helpers import comment, post, write_rows

SALT = dg.ReadSettings(anonymise="pepper")
PEOPLE = ["Penfold", "marlowe", "Easy Rider", "Quillon"]


def town(number):
    """Each of its texts names somebody, and the last has little else."""
    name, thing = f"p{number}", ["bus", "tram", "taxi", "bike", "boat", "van"][number % 6]
    rows = [post(name, title=f"Penfold is for a free {thing} in town {number}", created_utc=50)]
    for i, author in enumerate(PEOPLE):
        body = f"No, {PEOPLE[i - 1]} is wrong, as {thing} {number}{i} costs far too much."
        body = f"See www.example.org/{number}" if i == 3 else body
        fields = {"author": author, "body": body, "created_utc": 60 + i}
        rows.append(comment(f"c{number}x{i}", f"t3_{name}", f"t3_{name}", **fields))
    return rows


ROWS = [row for number in range(6) for row in town(number)]
REPLIES = [row["id"] for row in ROWS if "body" in row]
LEARNED = {"c0x0", "c0x3", "c1x1", "c1x2"}


def csv(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def comments(graphs):
    return dg.table(graphs, name="comments").to_pandas().set_index("id")


@pytest.fixture(scope="module")
def study(tmp_path_factory, building):
    """The same threads as ``plain``, ``hidden`` and ``shared`` graphs, with a table's stances."""
    folder = tmp_path_factory.mktemp("study")
    trained_on = [name in LEARNED for name in REPLIES]
    table = csv(folder / "s.csv", id=REPLIES, stance="disagree", trained_on=trained_on)
    dump = write_rows(folder / "dump", ROWS)
    dg.build(dump, output=folder / "plain", settings=building, stances=table)
    features = replace(building, miner="auto")
    dg.build(folder / "plain", output=folder / "hidden", settings=features, reading=SALT)
    dg.export(folder / "plain", output=folder / "shared", share=True)
    return folder


def drawn(graphs, path, **options):
    dg.draw_audit(graphs, output=path, overwrite=True, **options)
    return pd.read_csv(path, dtype=str)


def test_what_a_table_learned_stays_out_of_an_audit_and_betrays_no_name(study, tmp_path):
    assert set(drawn(study / "hidden", tmp_path / "a.csv").id.str[3:]) == set(REPLIES) - LEARNED
    record = dg.DebateDataset(study / "hidden").miner_record()
    guesses = {f for t in dg.read_threads(study / "dump") for f in ThreadFingerprints(t).comments}
    assert guesses.isdisjoint(record.labelled | record.beside_labelled)
    assert dg.DebateDataset(study / "hidden").stance_tables[0]["fingerprint"] == "withheld"


def test_so_does_what_was_recorded_without_aliases(study, tmp_path, building):
    dg.build(study / "plain", output=tmp_path / "old", stances=study / "s.csv")
    record = dg.DebateDataset(tmp_path / "old").miner_record()
    TrainingRecord(record.labelled, record.beside_labelled).write(tmp_path / "old")
    features = replace(building, miner="auto")
    dg.build(tmp_path / "old", output=tmp_path / "new", settings=features, reading=SALT)
    assert set(drawn(tmp_path / "new", tmp_path / "a.csv").id.str[3:]) == set(REPLIES) - LEARNED


def test_a_changed_reply_in_a_thread_that_such_a_record_knows_counts_as_learned(tmp_path):
    rows = [post(selftext="Every town should run its buses free of charge."), comment("b")]
    dump = write_rows(tmp_path / "dump", [*rows, comment("a", body="See www.example.org/fares")])
    [plain], [hidden] = dg.read_threads(dump), dg.read_threads(dump, anonymise="pepper")
    record = TrainingRecord.of_labels([(plain, [1])])
    old = TrainingRecord(record.labelled, record.beside_labelled)
    assert old.learned(ThreadFingerprints(hidden)) == [False, True, False]


@pytest.mark.parametrize("other", ["hidden", "shared/graphs"])
@pytest.mark.parametrize("way", [1, -1], ids=["learned before", "learned after"])
def test_a_head_is_not_scored_on_what_it_learned_in_the_other_form(study, tmp_path, other, way):
    def labels(graphs, towns):
        table = dg.table(graphs, name="comments").to_pandas()
        posts = table[table.text.str.contains(f"in town [{towns}]")]
        ids = table[table.thread_id.isin(posts.thread_id) & (table.depth > 0)].id
        return dg.LabelSettings(csv(tmp_path / "l.csv", id=ids, label=["a", "b"] * (len(ids) // 2)))

    first, second = [study / "plain", study / other][::way]
    settings = dg.TrainSettings(epochs=0)
    dg.train(first, output=tmp_path / "m", labels=labels(first, "234"), settings=settings)
    given = {"model": tmp_path / "m", "output": tmp_path / "p.csv"}
    result = dg.predict(second, labels=labels(second, "2345"), **given)
    assert "Left out 12 of 16 labels" in " ".join(result.notes)


def test_unrelated_comments_with_the_same_ids_are_not_taken_for_each_other(tmp_path):
    def thread(text):
        rows = [post(title=text), comment("a", body=f"{text} is so")]
        return next(dg.read_threads(write_rows(tmp_path / "dump", rows)))

    record = TrainingRecord.of_labels([(thread("Trams"), [0, 1])])
    assert record.learned(ThreadFingerprints(thread("Cats"))) == [False, False]


def test_graphs_are_not_anonymised_twice_nor_joined_with_plain_ones(study, tmp_path, building):
    with pytest.raises(dg.DebateGraphError, match="is anonymised already"):
        dg.build(study / "hidden", output=tmp_path / "x", reading=SALT)
    table = csv(tmp_path / "s.csv", id=["c7x0"], stance="agree")
    dump = write_rows(tmp_path / "dump", town(7))
    dg.build(dump, output=tmp_path / "plain", settings=building, stances=table)
    with pytest.raises(dg.DebateGraphError, match="would have two names"):
        dg.build(study / "hidden", tmp_path / "plain", output=tmp_path / "x")


def test_a_bot_that_was_hashed_without_its_mark_stays_whole(tmp_path, building, monkeypatch):
    """An earlier release did not mark bots."""
    months = [[post(), comment("a", author="TramBot")], [comment("b", "t1_a", author="TramBot")]]
    first, second = (write_rows(tmp_path / f"m{n}", rows) for n, rows in enumerate(months))
    with monkeypatch.context() as patch:
        patch.setattr("debategraph.ingestion.privacy.anonymising.BOT", "", raising=False)
        dg.build(first, output=tmp_path / "old", settings=building, reading=SALT)
    hashed = hmac.digest(b"pepper", b"trambot", "sha256").hex()[:16]
    assert comments(tmp_path / "old").author["a"] == hashed
    dg.build(tmp_path / "old", second, output=tmp_path / "new", reading=SALT)
    replies = comments(tmp_path / "new").loc[["a", "b"]]
    assert (set(replies.author), set(replies.no_stance)) == ({f"{hashed}_bot"}, {"bot"})


def test_a_tables_stances_outlive_a_newly_hashed_name_but_no_edit(tmp_path, building):
    first = [post(), comment("a", body="Yes, as Quillon says."), comment("b", "t1_a", author="b")]
    first += [comment("c", body="Yes, as Quillon says again.")]
    second = [post("q", author="Quillon"), comment("c", body="No, as Quillon says again.")]
    table = csv(tmp_path / "s.csv", id=list("abc"), stance="agree")
    given = {"settings": building, "reading": SALT}
    dg.build(write_rows(tmp_path / "m1", first), output=tmp_path / "old", stances=table, **given)
    dump = write_rows(tmp_path / "m2", second)
    dg.build(tmp_path / "old", dump, output=tmp_path / "new", reading=SALT)
    table = comments(tmp_path / "new")
    assert "Quillon" not in table.text["a"]
    assert table.stance[list("abc")].fillna("").tolist() == ["agree", "agree", ""]


@pytest.mark.parametrize("column", ["label", "coder 2"])
def test_the_users_labels_are_not_passed_over_for_the_miners(graphs, tmp_path, column):
    table = comments(graphs).copy()
    table[column] = ["neutral" if name == "d1c01" else None for name in table.index]
    table.to_csv(path := tmp_path / "mine.csv")
    with pytest.raises(dg.DebateGraphError, match=f"the columns 'stance' and '{column}'"):
        dg.build(graphs, output=tmp_path / "g", stances=path)
    table = table.drop(columns="stance").rename(columns={column: "label"})
    table.assign(p_disagree=1, p_neutral=0, p_agree=0).to_csv(path)
    dg.build(graphs, output=tmp_path / "g", stances=path)
    assert comments(tmp_path / "g").stance.dropna().to_dict() == {"d1c01": "neutral"}


def test_labels_of_edited_replies_are_left_out_but_not_of_anonymised_ones(study, tmp_path):
    sheet = drawn(study / "plain", tmp_path / "a.csv").assign(label="disagree")
    sheet.to_csv(path := tmp_path / "filled.csv", index=False)
    assert dg.audit(study / "hidden", labels=path).labelled == 20
    edits = [town(2)[1] | {"body": "Quillon is right."}, town(3)[0] | {"selftext": "I was wrong."}]
    dump = write_rows(tmp_path / "edits", edits)
    dg.build(study / "plain", dump, output=tmp_path / "g", stances=study / "s.csv")
    result = dg.audit(tmp_path / "g", labels=path)
    assert result.labelled == 15
    assert "left out 5 labels of replies that were edited" in " ".join(result.warnings)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("cp1252", errors="replace"),
        lambda text: text.encode().decode("cp1252", errors="replace").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["saved as ANSI", "opened as ANSI", "Unicode text"],
)
def test_saving_a_sheet_edits_no_reply(tmp_path, building, saved):
    texts = ["- No, Łódź isn’t\nlike that &gt; 🙂", "No. Это не так?", "No, café " * 2500]
    rows = [post(), *(comment(f"c{n}", body=text) for n, text in enumerate(texts))]
    table = csv(tmp_path / "s.csv", id=["c0", "c1", "c2"], stance="agree")
    dump = write_rows(tmp_path / "dump", rows)
    settings = dg.BuildSettings(dg.BackboneSettings(building.backbone.name), "rules")
    dg.build(dump, output=tmp_path / "g", settings=settings, stances=table)
    sheet = drawn(tmp_path / "g", tmp_path / "a.csv").assign(label="agree")
    (tmp_path / "b.csv").write_bytes(saved(sheet.to_csv(index=False)))
    assert dg.audit(tmp_path / "g", labels=tmp_path / "b.csv").labelled == 3


def test_a_sheet_is_topped_up_and_scored_after_a_sample_has_lost_threads(tmp_path, building):
    reading = dg.ReadSettings(sample=4)
    dump = write_rows(tmp_path / "m1", ROWS)
    dg.build(dump, output=tmp_path / "old", settings=building, reading=reading)
    first = drawn(tmp_path / "old", tmp_path / "a.csv").assign(label="agree")
    first.to_csv(tmp_path / "a.csv", index=False)
    dump = write_rows(tmp_path / "m2", [row for n in range(6, 12) for row in town(n)])
    dg.build(tmp_path / "old", dump, output=tmp_path / "new")
    second = drawn(tmp_path / "new", tmp_path / "b.csv", top_up=tmp_path / "a.csv")
    second.assign(label="agree").to_csv(tmp_path / "b.csv", index=False)
    result = dg.audit(tmp_path / "new", labels=tmp_path / "b.csv")
    lost = (~first.thread_id.str[3:].isin(dg.DebateDataset(tmp_path / "new").thread_ids)).sum()
    assert result.labelled == result.population
    assert f"left out {lost} labels of replies whose thread is no longer" in result.warnings[0]
