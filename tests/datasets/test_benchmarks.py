"""The public benchmarks: their downloads, their cache, their labels and their scores."""

import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch

import debategraph as dg
from debategraph.cli import app
from debategraph.datasets import DEBAGREEMENT, MTCSD, FourForums, WinningArguments, files
from debategraph.datasets.fourforums import side_aucs
from debategraph.models.text_classifier import TextClassifier

TWO = ["spacex", "Tesla"]
NONE = dg.TrainSettings(epochs=0)


def scores(table, measure, target="all"):
    return {row["model"]: row[measure] for row in table.to_pylist() if row["target"] == target}


def test_files_are_downloaded_once_and_checked(tmp_path, server):
    def fetch(mirror=None):
        return files.downloaded("debagreement", DEBAGREEMENT.address, tmp_path / "raw", mirror)

    server.asked.clear()
    file = fetch() / "dev.csv"
    whole = file.read_bytes()
    fetch()
    assert server.asked == [f"/{DEBAGREEMENT.address}/dev.csv"]
    file.write_text("damaged")
    assert (fetch(server.folder) / "dev.csv").read_bytes() == whole  # a folder is a mirror too

    file.unlink()
    with pytest.raises(dg.DebateGraphError, match=r"elsewhere/.*dev\.csv: cannot be downloaded"):
        fetch(f"{server.address}/elsewhere")
    other = shutil.copytree(server.folder, tmp_path / "other")
    (other / DEBAGREEMENT.address / "dev.csv").write_text("changed")
    with pytest.raises(dg.DebateGraphError, match=r"dev\.csv: SHA256 hash .* does not match"):
        fetch(other)
    assert not file.exists()


def test_a_download_outlasts_a_few_faults_and_gives_up_after_more(tmp_path, server):
    server.faults += [503, None, 429]
    folder = files.downloaded("debagreement", DEBAGREEMENT.address, tmp_path / "a", None)
    served = server.folder / DEBAGREEMENT.address / "dev.csv"
    assert (folder / "dev.csv").read_bytes() == served.read_bytes()
    server.faults += [503] * 20
    with pytest.raises(dg.DebateGraphError, match="cannot be downloaded; run again"):
        files.downloaded("debagreement", DEBAGREEMENT.address, tmp_path / "b", None)


def test_every_benchmark_ships_its_checksums():
    shipped = Path(files.__file__).with_name("checksums")
    counts = {path.stem: len(path.read_text().splitlines()) for path in shipped.iterdir()}
    assert counts == dict(zip(dg.datasets.BENCHMARKS, (20, 1, 283, 1), strict=True))


def test_graphs_are_built_again_only_for_other_settings_or_weights(tmp_path, tiny, monkeypatch):
    built = []
    monkeypatch.setattr(files, "build", lambda *_, output, settings: built.append(output))
    weights = tmp_path / "miner/model.safetensors"
    weights.parent.mkdir()
    own = replace(tiny, miner=str(weights.parent))
    for settings, rows, content in [
        (tiny, [{"id": 1}], b""),
        (tiny, [{"id": 2}], b""),
        (replace(tiny, threshold=0.5), [{"id": 1}], b""),
        (own, [{"id": 1}], b"old"),
        (own, [{"id": 1}], b"new"),
    ] * 2:
        weights.write_bytes(content)
        files.cached_graphs(rows, settings, tmp_path / "graphs")
    assert len(set(built)) == 5 and built[:5] == built[5:]


def test_mt_csd(tiny, monkeypatch):
    dataset = MTCSD(targets=TWO, settings=tiny)
    monkeypatch.delattr(files, "build")  # from now on it is in the cache
    assert len(dataset.folders) == 2
    assert [len(dataset.part(split)) for split in dataset.splits] == [12, 4, 2]
    spacex, tesla = MTCSD(split="test", targets=TWO, settings=tiny)
    assert spacex["comment"].id == ["SpaceX-8", "SpaceX-8-2", "SpaceX-8-2-1"]
    assert spacex["RepliesTo"].edge_index.tolist() == [[1, 2], [0, 1]]
    assert (spacex["comment"].y.tolist(), tesla["comment"].y.tolist()) == ([0, 1, 2], [2, 1, 0])


def test_a_target_is_built_with_its_own_proposition(tiny, tiny_direction):
    dataset = MTCSD(targets=["Tesla"], settings=tiny, propositions=True)
    assert dataset.features.proposition.text == MTCSD.stated["Tesla"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MTCSD(targets=["Tesler"]), "choose from Tesla"),
        (lambda: FourForums(split="train"), "choose from validation, test"),
        (lambda: DEBAGREEMENT(propositions=True), "no propositions"),
        (lambda: MTCSD(propositions=True), "name one"),
        (lambda: dg.benchmark("mtcsd"), "choose from mt-csd"),
        (lambda: dg.benchmark("mt-csd", split="train"), "choose from validation, test"),
        (lambda: dg.benchmark("mt-csd", models=["bundled:head=ol"]), "choose from oll"),
    ],
)
def test_a_typo_waits_for_no_download(server, make, message):
    server.asked.clear()
    with pytest.raises(dg.DebateGraphError, match=message):
        make()
    assert not server.asked


def test_each_target_gets_a_model_of_its_own(tmp_path, tiny, capsys):
    command = ["benchmark", "MT-CSD", "--model", "plain:head=linear", "--seeds", "2"]
    command += ["--target", "spacex", "--target", "tesla", "--miner", "rules", "--scores", "none"]
    app(
        [*command, "--backbone", tiny.backbone.name, "-o", f"{tmp_path}/r.csv"],
        standalone_mode=False,
    )
    runs = pd.read_csv(tmp_path / "r.csv").set_index(["target", "model"]).sort_index().stance_f1
    assert runs["all", "plain:head=linear"].tolist() == [1, 1]
    assert runs["all", "probe on text"].item() == pytest.approx(
        (runs["SpaceX", "probe on text"].item() + runs["Tesla", "probe on text"].item()) / 2
    )
    assert runs["all", "commonest label"].item() == 0.25  # "against", whose F1 is a half
    said = capsys.readouterr().out
    assert "1.000 ± 0.000" in said and "SpaceX, Tesla only" in said and "0.505" in said


def test_a_set_with_no_authors_is_built_without_advice_on_columns(tmp_path, tiny, capsys):
    contents = files.Contents()
    contents.add_post("p", "train", "Cats are best.")
    contents.add_reply("p", "c", "p", "No, they are not.")
    folder = files.cached_graphs(contents.rows, tiny, tmp_path / "set")
    assert capsys.readouterr().err == f"Building {folder}, once.\n"
    dump = pd.DataFrame(contents.rows)
    assert len(list(dg.read_threads(dump))) == 1 and "no authors" in capsys.readouterr().err


@pytest.mark.parametrize(("split", "known"), [("validation", range(6)), ("test", range(8))])
def test_the_scored_split_never_reaches_training(tiny, monkeypatch, split, known):
    seen = []

    def train(*graphs, labels, **options):
        seen.append(set(labels.by_thread))
        return dg.train(*graphs, labels=labels, **options)

    monkeypatch.setattr("debategraph.training.compare.train", train)
    dataset = MTCSD(targets=["Tesla"], settings=tiny)
    dg.benchmark(dataset, models=["plain"], split=split, seeds=1, settings=NONE)
    assert seen == [{f"Tesla-{n}" for n in known}]
    with pytest.raises(dg.DebateGraphError, match="with all its splits"):
        dg.benchmark(dataset.part("test"))


def test_a_text_model_reads_each_comment_beside_its_target(tiny, tiny_bert, monkeypatch):
    contexts, read = set(), TextClassifier.windows

    def noting(model, texts):
        contexts.update(context for _, context in texts)
        return read(model, texts)

    monkeypatch.setattr(TextClassifier, "windows", noting)
    models, once = {"text": {"text_model": tiny_bert}}, dg.TrainSettings(epochs=1)
    dg.benchmark("mt-csd", models=models, seeds=1, settings=once, targets=TWO, building=tiny)
    assert contexts == {MTCSD.stated["SpaceX"], MTCSD.stated["Tesla"]}


def test_debagreement_scores_nothing_that_was_learned(tmp_path, tiny):
    dataset = DEBAGREEMENT(settings=tiny)
    posts = [
        {name.partition("-")[0] for name in dataset.part(s).thread_ids} for s in dataset.splits
    ]
    assert all(posts) and sum(map(len, posts)) == 15
    assert dataset.thread("s2-c5")["comment"].y.tolist() == [-1, -1, 2]

    dg.train(dataset, labels=dataset.labels, output=tmp_path / "m", settings=NONE)
    options = {"models": {"m": str(tmp_path / "m")}, "seeds": 1, "settings": NONE}
    assert "miner's stance" in scores(dg.benchmark(dataset, **options), "accuracy")
    with pytest.raises(dg.DebateGraphError, match="no validation label is left to score"):
        dg.benchmark(dataset, split="validation", **options)
    assert not dg.predict(dataset, model=tmp_path / "m", output=tmp_path / "p.csv").metrics


def test_fourforums(tmp_path, tiny, capsys):
    dataset = FourForums(targets=["evolution"], settings=tiny, transform=dg.AddAuthors())
    data = dataset.thread("s1")
    assert dict(zip(data["author"].id, data["author"].y.tolist(), strict=True)) == {
        "Ann": 1,
        "Bo": 0,
        "Cy": 1,
        "Dee": -1,
    }
    post, reply = data["comment"].text[:2]
    assert reply.startswith(f"> {post.removeprefix('Cats').strip()}\n\n") and reply.count(">") == 1

    dataset = dataset.untransformed()
    test = dataset.part("test")
    dg.train(test[:1], output=tmp_path / "m", settings=NONE)
    runs = dg.benchmark(dataset, models={"m": str(tmp_path / "m"), "new": "plain"}, seeds=2)
    assert runs["model"].to_pylist()[:5] == ["m", *["m, untrained"] * 2, *["new, untrained"] * 2]
    assert scores(runs, "auc")["no text, cut spectrally"] == 1
    assert f"Left out 1 of {len(test)} threads" in capsys.readouterr().err
    with pytest.raises(dg.DebateGraphError, match="trains nothing"):
        dg.benchmark(dataset, models=["plain:head=oll"])


def test_the_measure_of_sides():
    crowd = {"t": {"a": 1, "b": 1, "c": 0}, "all allies": {"a": 1, "b": 1}}
    assert side_aucs(crowd, {"t": {"A": -1, "b": -2, "c": 1}}).tolist() == [1]
    assert side_aucs(crowd, {"t": {"a": 1, "b": -1, "c": 1}}).tolist() == [0.25]
    assert side_aucs(crowd, {"t": {"a": torch.ones(2).numpy()}}).tolist() == [0.5]


def test_winning_arguments(tiny):
    dataset = WinningArguments(settings=tiny)
    assert dataset.thread("w3")["comment"].y.tolist() == [-1, 1, 0, 0]
    assert len(dataset.part("test").pairs) == 2 * len(dataset.part("test")) < 24
    assert scores(dg.benchmark(dataset, models=["plain"], seeds=1), "accuracy")["length"] == 1


def test_the_example(capsys):
    example = Path(__file__).parents[2] / "examples/own_model_on_a_benchmark.py"
    runpy.run_path(str(example))
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].endswith("mine") and float(lines[0].split()[0]) > float(lines[-1].split()[0])
    assert len(example.read_text().splitlines()) <= 30
