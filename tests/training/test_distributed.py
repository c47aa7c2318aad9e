"""Two real workers, and two real ranks, on loopback."""

import os
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import debategraph as dg
from debategraph.building import shards, workers
from debategraph.models import embed
from debategraph.storage.weights import load_tensors
from tests.helpers import SAMPLE, assert_same_graph
from tests.training import gradients


def test_ray_equals_local_even_when_a_worker_dies(tmp_path, building, dataset, model, monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.setattr(shards, "SHARD_THREADS", 1)
    monkeypatch.setattr(embed, "JOB_THREADS", 2)

    def mortal(make_worker):
        work = make_worker()

        def work_or_die(job):
            if job["target"].endswith("00002.zip") and not (tmp_path / "died").exists():
                (tmp_path / "died").write_text(str(os.getpid()))
                os._exit(1)
            work(job)

        return work_or_die

    monkeypatch.setattr(
        shards, "run_jobs", lambda make, *rest: workers.run_jobs(partial(mortal, make), *rest)
    )
    ray = dg.RaySettings("local", workers=2)
    with workers.connected("local"):
        dg.build(*SAMPLE, output=tmp_path / "g", settings=building, ray=ray)
        dg.embed(tmp_path / "g", model=model, output=tmp_path / "ray.npy", ray=ray)
    assert int((tmp_path / "died").read_text()) != os.getpid()
    for ours, theirs in zip(dataset, dg.DebateDataset(tmp_path / "g"), strict=True):
        assert_same_graph(ours, theirs)
    dg.embed(dataset, model=model, output=tmp_path / "local.npy")
    np.testing.assert_allclose(
        np.load(tmp_path / "ray.npy"), np.load(tmp_path / "local.npy"), atol=1e-4
    )


def launch(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = (
        f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}"
    )
    command = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        *options.split(),
        *map(str, arguments),
    ]
    environment = (
        os.environ
        | {"CUDA_VISIBLE_DEVICES": ""}
        | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    )
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=240, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_ranks_give_one_ranks_gradients(tmp_path, graphs):
    gradients.write_gradients(graphs, tmp_path / "one")
    launch(Path(gradients.__file__), graphs, tmp_path / "two")
    torch.testing.assert_close(
        load_tensors(tmp_path / "two"), load_tensors(tmp_path / "one"), atol=1e-4, rtol=1e-3
    )


def test_train_under_the_launcher(tmp_path, graphs):
    said = launch("-m", "debategraph", "train", graphs, "-o", tmp_path / "m", "--epochs", 2)
    assert said.count("Trained. Kept epoch") == 1
    assert dg.DebateEncoder.from_pretrained(tmp_path / "m").settings.blocks
