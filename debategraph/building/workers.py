"""Run a stage's jobs on Ray Data, with one model for each worker."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from debategraph.building.settings import RaySettings
from debategraph.devices import DEVICE_VARIABLE, device_choice
from debategraph.errors import DebateGraphError

Job = dict[str, Any]
Worker = Callable[[Job], None]
# A new Ray instance asks the clouds' metadata addresses where it runs, even with usage statistics
# off, and has no switch for that. It asks in plain HTTP, which this keeps on the machine.
_NO_PROBES = {"http_proxy": "http://127.0.0.1:9", "no_proxy": "127.0.0.1,localhost"}


def run_jobs(
    make_worker: Callable[[], Worker], jobs: Iterable[Job], ray: RaySettings
) -> Iterator[Job]:
    """Yield each job once it is done, in any order.

    A job names files on storage that all the workers share. Ray repeats the job of a worker
    that dies, so doing one twice must do no harm.
    """
    if ":" in device_choice():
        raise DebateGraphError(
            f"Ray gives each worker its GPU, so the device cannot be {device_choice()}; "
            "choose the GPUs with CUDA_VISIBLE_DEVICES"
        )
    if listed := list(jobs):
        with connected(ray.address) as library:
            yield from _on_ray(library, make_worker, listed, ray.workers)


class _Actor:
    def __init__(self, make_worker: Callable[[], Worker], threads: int, device: str) -> None:
        os.environ[DEVICE_VARIABLE] = device  # a cluster's workers lack the driver's environment
        torch.set_num_threads(threads)
        self.make_worker, self.worker = make_worker, None

    def __call__(self, job: Job) -> Job:
        try:
            self.worker = self.worker or self.make_worker()  # type: ignore[assignment]
            self.worker(job)  # type: ignore[misc]
        except (DebateGraphError, OSError) as error:  # for the driver to say in one line
            return job | {"error": str(error)}
        return job | {"error": ""}


def _on_ray(
    ray: Any, make_worker: Callable[[], Worker], jobs: list[Job], workers: int | None
) -> Iterator[Job]:
    resources = ray.cluster_resources()
    device = device_choice()
    cpus = int(resources.get("CPU", 1))
    gpus = 0 if device == "cpu" else int(resources.get("GPU", 0))
    count = min(workers or gpus or max(cpus // 4, min(cpus, 2)), len(jobs))
    threads = min(max(cpus // count, 1), 4)
    done = ray.data.from_items(jobs, override_num_blocks=len(jobs)).map(
        _Actor,
        fn_constructor_args=(make_worker, threads, device),
        compute=ray.data.ActorPoolStrategy(size=count, max_tasks_in_flight_per_actor=1),
        num_cpus=min(threads, cpus / count),
        num_gpus=min(gpus / count, 1),
    )
    for job in done.iter_rows():
        if job["error"]:
            raise DebateGraphError(job["error"])
        yield job


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    local = (
        {"_node_ip_address": "127.0.0.1", "include_dashboard": False} if address == "local" else {}
    )
    if local:
        os.environ.setdefault(
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0"
        )  # on any system: stay on loopback
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise DebateGraphError(
            '`ray` needs Ray: pip install ".[ray]" in the project\'s folder'
        ) from error
    ours = not ray.is_initialized()
    if ours:
        try:
            with _environment(_NO_PROBES if local else {}):
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)
        except (ConnectionError, ValueError) as error:
            raise DebateGraphError(f"no Ray cluster answers at {address} ({error})") from error
    ray.data.DataContext.get_current().enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    try:
        yield ray
    finally:
        if ours:
            ray.shutdown()
