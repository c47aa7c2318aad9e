"""The choice of a device, among GPUs that exist only as PyTorch's answers about them."""

import os
import random
import sys

import numpy as np
import pytest
import torch

import debategraph as dg
from debategraph import devices
from debategraph.building import loading
from debategraph.cli import main
from debategraph.devices import best_device, seeded
from debategraph.mining import direction
from debategraph.training.loop import fit
from tests.helpers import SAMPLE
from tests.training.test_loop import Line

RECENT = ["sm_75", "sm_80", "sm_90a", "sm_100"]


@pytest.fixture
def gpus(monkeypatch):
    def install(*capabilities, targets=RECENT, choice=""):
        answers = {
            "is_available": lambda: bool(capabilities),
            "device_count": lambda: len(capabilities),
            "current_device": lambda: 0,
            "get_arch_list": lambda: targets,
            "get_device_capability": lambda gpu: capabilities[gpu.index or 0],
            "get_device_name": lambda gpu: f"Card {gpu.index or 0}",
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)
        monkeypatch.setenv("DEBATEGRAPH_DEVICE", choice)
        devices._note_once.cache_clear()

    return install


@pytest.mark.parametrize(
    ("capabilities", "options", "expected"),
    [
        ([], {}, "cpu"),
        ([(8, 9)], {}, "cuda"),
        ([(7, 0)], {}, "cpu"),
        ([(12, 0)], {}, "cpu"),
        ([(12, 0)], {"targets": [*RECENT, "compute_100"]}, "cuda"),
        ([(9, 4)], {"targets": ["gfx942"]}, "cuda"),
        ([(6, 1), (8, 6)], {}, "cuda:1"),
        ([(8, 6)], {"choice": " CPU"}, "cpu"),
        ([(8, 6), (8, 6)], {"choice": "cuda:1"}, "cuda:1"),
    ],
)
def test_the_device(gpus, capabilities, options, expected):
    gpus(*capabilities, **options)
    assert str(best_device()) == expected


def test_a_bundled_model_is_not_kept_for_another_device(gpus, monkeypatch, request):
    for cached in (loading._bundled, direction._loaded):
        cached.cache_clear()
        request.addfinalizer(cached.cache_clear)
    monkeypatch.setattr(loading.ArgumentMiner, "from_pretrained", lambda *_: None)
    for module, name in ((loading, "FrozenMiner"), (direction, "DirectionModel")):
        monkeypatch.setattr(module, name, lambda *_: best_device().type)
    for choice in ("cuda", "cpu"):
        gpus((8, 6), choice=choice)
        assert loading.ModelLoader().frozen_miner() == direction.direction_model() == choice


def test_a_gpu_without_kernels_is_passed_over_with_one_note(gpus, building, tmp_path, capsys):
    gpus((6, 1))
    dg.build(*SAMPLE, output=tmp_path / "graphs", settings=building)
    assert capsys.readouterr().err.count("no kernels for the Card 0 (compute capability 6.1)") == 1


def test_training_follows_the_choice(gpus):
    gpus((8, 6), choice="cpu")
    fit(task := Line(1.0), dg.TrainSettings(epochs=1))
    assert task.value.is_cpu and task.value > 0


@pytest.mark.parametrize(
    ("capabilities", "choice", "message"),
    [
        ([], "gpu", "unknown device 'gpu'.*choose from auto, cpu, cuda"),
        ([], "cuda", "cannot use the device cuda: PyTorch .* finds no GPU"),
        ([(8, 6)], "cuda:1", "finds 1 GPU"),
        ([(7, 0)], "cuda", "no kernels for the Card 0"),
    ],
)
def test_an_unusable_choice_is_refused(gpus, capabilities, choice, message):
    gpus(*capabilities, choice=choice)
    with pytest.raises(dg.DebateGraphError, match=message):
        best_device()


def exit_of(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["debategraph", *map(str, arguments)])
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    with pytest.raises(SystemExit) as stopped:
        main()
    return stopped.value.code


def test_the_option_wins_over_the_variable_for_one_command(gpus, monkeypatch, tiny_bert, tmp_path):
    gpus((8, 6), choice="cuda")
    build = ["build", *SAMPLE, "--miner", "rules", "--backbone", tiny_bert, "-o", tmp_path / "g"]
    assert "finds 1 GPU" in exit_of(monkeypatch, *build, "--device", "cuda:3")
    assert not list(tmp_path.iterdir())
    assert exit_of(monkeypatch, *build, "--device", "cpu") == 0
    assert os.environ["DEBATEGRAPH_DEVICE"] == "cuda"


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("Tried to allocate 2.00 GiB.\nSee the documentation"),
        RuntimeError("CUDA error: out of memory\nCUDA kernel errors might be reported later"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"),
    ],
)
def test_a_full_gpu_is_one_line(monkeypatch, error, tmp_path):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("debategraph.text.backbone.Backbone.__init__", fail)
    build = ["build", *SAMPLE, "--miner", "rules", "--backbone", "any", "-o", tmp_path / "g"]
    [line] = exit_of(monkeypatch, *build).splitlines()
    assert "GPU ran out of memory" in line and "--device cpu" in line


def draws():
    return torch.rand(()).item(), np.random.rand(), random.random()


def test_seeding_ends_with_its_block_even_after_an_error():
    with seeded(1):
        expected = [draws(), draws()]
    with seeded(1):
        first = draws()
        with pytest.raises(KeyboardInterrupt), seeded(1):
            assert draws() == first
            draws()
            raise KeyboardInterrupt
        assert [first, draws()] == expected
