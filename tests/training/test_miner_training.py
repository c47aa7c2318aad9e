import json
import shutil
from dataclasses import replace

import pytest
import torch

import debategraph as dg
from debategraph.building.loading import ModelLoader
from debategraph.mining.model import ArgumentMiner
from debategraph.threads import STANCES
from debategraph.training.miner.scores import MinerEvaluation
from debategraph.training.miner.task import MinerTask, annotated_examples
from tests.debates import debate
from tests.helpers import SAMPLE, make_thread, write_threads

LONG = dg.TrainSettings(epochs=12, batch_size=8, learning_rate=4e-3, validation=0)


@pytest.fixture(scope="module")
def annotated(tmp_path_factory):
    path = tmp_path_factory.mktemp("mined") / "threads.jsonl"
    dg.mine(*SAMPLE, output=path, miner="rules")
    return path


@pytest.mark.parametrize(
    "choices", [{}, {"form": "two-text", "decoding": "viterbi", "fine_tune": False}]
)
def test_a_trained_miner_learns_its_annotations(tmp_path, annotated, building, choices):
    settings = dg.MinerSettings(building.backbone, **choices)
    dg.train_miner(annotated, output=tmp_path / "m", settings=settings, training=LONG)
    scores = dg.evaluate_miner(annotated, miner=str(tmp_path / "m"))
    assert list(scores) == ["rules"]  # it has seen them all
    assert scores["rules"]["end to end"]["span_exact"] == 1
    evaluation = MinerEvaluation()
    evaluation.add(ModelLoader().miner(str(tmp_path / "m")), list(dg.read_threads(annotated)))
    learned = evaluation.result()
    assert learned["end to end"]["span_exact"] > 0.7
    assert learned["gold spans"]["link_inner"] > 0.8
    assert learned["by sentence"]["inter_links"] > 0.5


@pytest.mark.parametrize("wide", ["", "longformer:"])
def test_a_miner_outlives_its_checkpoints_folder(
    tmp_path, annotated, tiny_bert, sample_threads, wide
):
    settings = dg.MinerSettings(
        dg.BackboneSettings(f"{wide}{shutil.copytree(tiny_bert, tmp_path / 'b')}")
    )
    dg.train_miner(
        annotated,
        output=tmp_path / "m",
        settings=settings,
        training=replace(LONG, epochs=8),
    )
    before = ArgumentMiner(settings).tunable()
    shutil.rmtree(tmp_path / "b")
    moved = (tmp_path / "m").rename(tmp_path / "moved")
    after = ArgumentMiner.from_pretrained(moved).tunable()
    assert before.keys() == after.keys()
    # Storing rounds a weight by about 3e-4 of itself; training must have moved it further.
    matrices = [name for name in before if before[name].dim() == 2]
    change = {name: (after[name] - before[name]).norm() / before[name].norm() for name in matrices}
    assert min(change.values()) > 1e-3
    data = dg.GraphBuilder(miner=str(moved))(sample_threads[0])
    assert data["adu"].is_title.sum() == 1
    assert data["adu"].x.shape[1] == 16 + 2


def test_fine_tuning_goes_on_from_the_bundled_miner(tmp_path, annotated, sample_threads, capsys):
    threads = list(dg.read_threads(annotated))[:1]
    dg.train_miner(
        threads, output=tmp_path / "m", training=replace(LONG, epochs=1, learning_rate=6e-4)
    )
    usual, own = (
        dg.GraphBuilder(miner="rules", backbone=b) for b in ("bundled", str(tmp_path / "m"))
    )
    assert own.features.info == usual.features.info
    assert own.features.fingerprint != usual.features.fingerprint
    graphs = usual(sample_threads[1]), own(sample_threads[1])
    meanings = [usual.features.named(data.x_dict, "adu")["meaning"] for data in graphs]
    assert torch.cosine_similarity(*meanings).mean() > 0.97
    with pytest.raises(dg.DebateGraphError, match="--for-model"):
        dg.DebateEncoder.from_pretrained()(graphs[1])

    config = json.loads((tmp_path / "m/config.json").read_text())
    (tmp_path / "m/config.json").write_text(json.dumps(config | {"base": "0" * 16}))
    with pytest.raises(dg.DebateGraphError, match="trained on another checkpoint"):
        ArgumentMiner.from_pretrained(tmp_path / "m")


def test_a_given_stance_wins_over_that_of_the_links():
    thread = make_thread([-1, 0, 0, 0])
    thread.relations = [dg.Relation((i, 0), (0, 1), "Attack") for i in (1, 2)]
    thread.comments[2].stance = "agree"
    assert [example.stance for example in annotated_examples(thread)] == [None, 0, 2, 1]


def test_tokens_are_masked_in_training_only(building, monkeypatch):
    miner, seen = ArgumentMiner(dg.MinerSettings(building.backbone)), []
    collate, mask = miner.backbone.collate, miner.backbone.windower.tokenizer.mask_token_id
    monkeypatch.setattr(miner.backbone, "collate", lambda own: seen.extend(own) or collate(own))
    examples = annotated_examples(make_thread([-1, 0]))
    task = MinerTask(miner, (examples, []), LONG, masked=1.0)
    task.eval()(examples)
    assert all(mask not in window.ids for window in seen)
    seen.clear()
    task.train()(examples)
    assert {token for window in seen for token in window.ids[window.own]} == {mask}
    assert all(window.ids[0] != mask for window in seen)


def test_a_miner_gives_stances_in_the_languages_that_it_learned(tiny_bert, tmp_path):
    def thread(name, post, reply):
        return debate(name, ("a", post), (0, "b", "disagree", reply))

    german = thread("de", "Straßenbahnen sind besser als Busse.", "Nein, das ist völlig falsch.")
    spanish = thread("es", "Los tranvías son mejores que los autobuses.", "Eso no es cierto.")
    settings = dg.MinerSettings(dg.BackboneSettings(tiny_bert))
    training = dg.TrainSettings(epochs=1, validation=0)
    dg.train_miner(german, output=tmp_path, settings=settings, training=training)
    graphs = dg.GraphBuilder(miner=str(tmp_path)).build_all([german, spanish])
    assert [bool(graph["comment"].stance[1] >= 0) for graph in graphs] == [True, False]


def test_stance_labels_are_cross_validated_by_thread(tmp_path, annotated, building):
    def verdict(name, rule):
        rows = [(c.id, rule(t, c)) for t in threads for c in t.comments[1:]]
        labels = tmp_path / f"{name}.csv"
        labels.write_text("id,label\n" + "".join(f"{id},{label}\n" for id, label in rows))
        settings = dg.MinerSettings(dg.BackboneSettings(str(tmp_path / "start")))
        training = replace(LONG, epochs=3)
        stance = dump, labels
        history = dg.train_miner(
            seed, output=tmp_path / name, settings=settings, training=training, stance=stance
        )
        assert history.notes[-1] in (tmp_path / name / "README.md").read_text()
        return history.notes[-1]

    seed = [make_thread([-1, 0], id="seed")]
    untrained = replace(LONG, epochs=0)
    settings = dg.MinerSettings(building.backbone)
    dg.train_miner(seed, output=tmp_path / "start", settings=settings, training=untrained)
    answers = [(0, "b", None, "yes good"), (0, "c", None, "no bad")] * 2
    threads = [debate(f"t{n}x", ("a", f"the cats {n}"), *answers) for n in range(9)]
    dump = write_threads(tmp_path / "dump.jsonl", threads)
    by_words = verdict("words", lambda _, reply: "agree" if "yes" in reply.text else "disagree")
    assert by_words.startswith("A gain over the untouched miner") and "on 36 stance" in by_words
    # Each fold has a label of its own, which only its own threads could have taught.
    by_fold = verdict("folds", lambda thread, _: STANCES[int(thread.id[1]) % 3])
    assert by_fold.startswith("No gain") and by_fold.endswith("keep the untouched miner")
