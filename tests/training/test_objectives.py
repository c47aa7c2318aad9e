import pytest
import torch
from pytorch_metric_learning.losses import SupConLoss, TripletMarginLoss
from pytorch_metric_learning.miners import BatchHardMiner

import debategraph as dg
from debategraph.training.graph_task import GraphTask
from debategraph.training.registry import OBJECTIVES, make_objective
from debategraph.training.reporting import learned

OWN = """
import debategraph as dg
class Shrink(dg.Objective):
    def __init__(self, power=2):
        super().__init__()
        self.power = power
    def forward(self, step):
        return step.embeddings.abs().pow(self.power).mean()
def spread(embeddings, labels):
    return embeddings[labels == 0].var()
"""


def step(authors):
    authors = torch.tensor(authors)
    return dg.Step(torch.randn(len(authors), 4), torch.arange(len(authors)) // 3, authors, authors)


def test_options_reach_the_loss_and_the_miner():
    batch = step([0, 0, 1, 1, -1, -1])
    objective = make_objective("TripletMarginLoss:on=thread,margin=.7,miner=BatchHard,weight=2")
    mined = BatchHardMiner()(batch.embeddings, batch.thread)
    assert objective(batch) == TripletMarginLoss(margin=0.7)(batch.embeddings, batch.thread, mined)
    assert objective.weight == 2


@pytest.mark.parametrize("authors", [[0, 1, 2], [0, 0, 0], [-1, -1, 0], []])
def test_a_batch_without_both_kinds_of_pair_is_none_not_zero(authors):
    assert make_objective("supcon")(step(authors)) is None


@pytest.mark.parametrize("seed", range(5))
def test_speakers_is_supcon_on_the_pairs_within_threads(seed):
    torch.manual_seed(seed)
    thread, seat = torch.randint(6, (30,)), torch.randint(-1, 3, (30,))
    author, codes = (3 * thread + seat).where(seat >= 0, -1), torch.randn(30, 8).requires_grad_()
    pairs = [
        (i, j)
        for i in range(30)
        for j in range(30)
        if i != j and thread[i] == thread[j] and seat[j] >= 0
    ]
    positives = torch.tensor([(i, j) for i, j in pairs if seat[i] == seat[j]]).T
    negatives = torch.tensor([(i, j) for i, j in pairs if seat[i] != seat[j]]).T
    expected = SupConLoss(0.2)(codes, indices_tuple=(*positives, *negatives))
    loss = make_objective("speakers")(
        dg.Step(codes, thread, author, author, extra={"speaker": codes})
    )
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(one, codes) for one in (loss, expected)))


def test_idle_batches_are_reported(tmp_path, dataset):
    settings = dg.TrainSettings(epochs=2)
    history = dg.train(
        dataset[:1], output=tmp_path / "m", losses=["supcon:on=thread"], settings=settings
    )
    assert "2 of 2 batches had no valid pairs" in learned(history)[-1]


def test_a_users_own_class_or_function(tmp_path, monkeypatch):
    (tmp_path / "my_losses.py").write_text(OWN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    batch = step([0, 0, 1])
    for name in ("my_losses.py:Shrink", "my_losses:Shrink", "my_losses.Shrink"):
        assert make_objective(f"{name}:power=1")(batch) == batch.embeddings.abs().mean()
    assert make_objective("my_losses:spread")(batch) == batch.embeddings[:2].var()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("supcom", "choose from supcon"),
        ("supcon:on=planet", "unknown labels"),
        ("hierarchical:margin=1", "unexpected keyword argument 'margin'"),
        ("oll", 'use `head="oll"`'),
        ("no_such.Loss", "No module"),
    ],
)
def test_a_bad_spec_is_explained(spec, message):
    with pytest.raises(dg.DebateGraphError, match=message):
        make_objective(spec)


@pytest.mark.parametrize("name", [name for name in OBJECTIVES if name != "authors"])  # no term
def test_every_objective_trains_beside_a_head(tmp_path, dataset, name, monkeypatch):
    """Its loss must fall, and further than when the head's loss is all that trains."""
    # Six threads cannot generalise. In eval mode the same comments are masked at every epoch.
    monkeypatch.setattr(GraphTask, "validation_batches", lambda task: task.training_batches(0))

    def fall(silenced):
        objective = make_objective(name)
        if silenced:
            objective.register_forward_hook(
                lambda _, __, loss: loss if loss is None else loss.detach()
            )
        history = dg.train(
            dataset,
            output=tmp_path / str(silenced),
            preset="default",
            losses=[objective],
            labels=dg.LabelSettings("column:depth", bins=(2,)),
            settings=dg.TrainSettings(epochs=6, patience=6, validation=0),
        )
        return history.epochs[0].validation[name] - history.epochs[-1].validation[name]

    assert fall(silenced=False) > max(fall(silenced=True), 0)


def test_the_packages_own_losses_are_objectives(tmp_path, dataset):
    losses = [dg.losses.HierarchicalLoss(), dg.losses.InfoNCELoss(0.5)]
    batch = step([0, 0, 1, 1, 2, 2])
    assert make_objective(losses[0])(batch) == losses[0](
        batch.embeddings, batch.thread, batch.author
    )
    assert make_objective(losses[1]).loss is losses[1]
    settings = dg.TrainSettings(epochs=1)
    dg.train(dataset, output=tmp_path / "m", losses=losses, settings=settings)
    metrics = (tmp_path / "m/metrics.jsonl").read_text()
    assert "Hierarchical" in metrics and "InfoNCE" in metrics
