"""The command that checks the CUDA path must be able to fail."""

import os

import pytest
import torch

from benchmarks import cuda
from debategraph.devices import DEVICE_VARIABLE


def test_without_a_gpu_it_says_so_and_fails(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("sys.argv", ["cuda"])
    with pytest.raises(SystemExit, match=r"Nothing was checked.*no GPU"):
        cuda.main()


@pytest.mark.parametrize(
    ("run", "verdict"),
    [
        (torch.tensor, "passed"),
        (lambda rows: torch.tensor(rows) + (os.environ[DEVICE_VARIABLE] == "cpu"), "failed"),
        (lambda rows: torch.tensor(rows) / len(rows), "failed"),
        (lambda rows: torch.tensor(rows) * torch.nan, "failed"),
        (lambda rows: rows.missing, "failed"),
    ],
)
def test_a_stage_fails_if_its_device_or_its_batch_matters(run, verdict):
    assert cuda.check(cuda.Stage("stage", run), [1.0, 2.0], "auto")[-1] == verdict
