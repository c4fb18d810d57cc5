"""A Dask cluster as an Executor."""

from __future__ import annotations

import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib import import_module

from maskconv.runner.mapping import CLUSTER_UNUSABLE, Runner

CONNECT_SECONDS = 10
WORKER_SECONDS = 30


@contextmanager
def connect(address: str, workers: int | None, progress: bool) -> Iterator[Runner]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        hint = 'Install it with `pip install "dask[distributed]"`, here and on the workers.'
        raise CLUSTER_UNUSABLE.error("", "--scheduler needs Dask", hint) from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        hint = "Start it with `dask scheduler`, and give the address that it prints."
        message = f"no Dask scheduler answers at {address}: {error}"
        raise CLUSTER_UNUSABLE.error("", message, hint) from None
    last_seen = time.monotonic()

    def watch() -> None:
        """Dask would wait for workers forever."""
        nonlocal last_seen
        if client.status != "running":
            raise BrokenExecutor
        if client.nthreads():
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > WORKER_SECONDS:
            message = f"the scheduler at {address} has had no worker for {WORKER_SECONDS} seconds"
            hint = "Start some with `dask worker ADDRESS --nworkers auto --nthreads 1`."
            raise CLUSTER_UNUSABLE.error("", message, hint)

    with client:
        runner = Runner(
            workers or max(2, sum(client.nthreads().values())),
            client.get_executor(pure=False),
            progress=progress,
            watch=watch,
            breakdowns=(distributed.KilledWorker, OSError),
        )
        try:
            yield runner
        finally:
            runner.stop()
