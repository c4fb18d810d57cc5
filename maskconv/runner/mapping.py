"""The map itself: in this process while that is quicker, else in batches on an Executor."""

from __future__ import annotations

import os
import pickle
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from maskconv.files.atomic import CANNOT_WRITE
from maskconv.model import LabelError, Rule

if TYPE_CHECKING:
    from maskconv.runner.pool import Pool

WORKER_DIED = Rule(
    "worker-died",
    "error",
    "A worker process ended in the middle of its work. Usually the system ran out of memory and "
    "killed it. The files already written are whole.",
)
CLUSTER_UNUSABLE = Rule(
    "cluster-unusable",
    "error",
    "The Dask scheduler cannot be reached, has no workers, or its workers lack maskconv or cannot "
    "see the files. Every machine needs the same version, and the data at the same path.",
)

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

_LARGE_FILE = 4 << 20
_PROBE_SECONDS = 0.01
_BATCH_SECONDS = 0.1
_LARGEST_BATCH = 500
_BATCHES_PER_WORKER = 3
# The least remaining work that repays starting a pool. Without fork, each worker imports anew.
_WORTH_A_FORK = 0.05
_WORTH_A_SPAWN = 2.0

# The pixels that all workers together may hold, and a size that is never worth waiting for.
_PIXEL_BUDGET = 400_000_000
_SMALL = 64_000_000


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Runner:
    """With no `workers` given, a pool is started only for a job that is long enough."""

    def __init__(
        self,
        workers: int | None = None,
        executor: futures.Executor | None = None,
        *,
        progress: bool = False,
        watch: Callable[[], None] = lambda: None,
        breakdowns: tuple[type[Exception], ...] = (),
    ) -> None:
        self.workers = workers or usable_cores()
        self.foreign = executor is not None  # Its workers may be on other machines.
        self._insist = workers is not None
        self._executor = executor
        self._own_pool: Pool | None = None
        self._progress = progress
        self._watch = watch
        self._breakdowns: tuple[type[Exception], ...] = (
            futures.BrokenExecutor,
            futures.CancelledError,
            *breakdowns,
        )
        self._pending: deque[futures.Future[Any]] = deque()

    def start(self) -> None:
        """Start the pool now, if there may be one."""
        if self._executor is None and self.workers > 1:
            from maskconv.runner import pool

            if pool.can_have_children():
                self._executor = self._own_pool = pool.Pool(self.workers)
                self._watch = self._own_pool.require_alive

    def lower_priority(self) -> None:
        """The workers then leave the processor to whatever a person is waiting for."""
        if self._own_pool is not None:
            self._own_pool.lower_priority()

    def start_before_loading(self, paths: Iterable[str]) -> None:
        """A large file is worth a pool, which must start before this process holds the file."""
        if any(os.path.isfile(path) and os.path.getsize(path) > _LARGE_FILE for path in paths):
            self.start()

    def stop(self) -> None:
        """Drop the work in flight. A pool of this runner's own is gone afterwards."""
        if self.foreign:
            running = [future for future in self._pending if not future.cancel()]
            futures.wait(running, timeout=0.5)
        elif self._own_pool is not None:
            self._own_pool.kill()
            self._executor = self._own_pool = None
            self._watch = lambda: None
        self._pending.clear()

    def call(
        self, function: Callable[[Shared, Item], Result], shared: Shared, item: Item
    ) -> Result:
        """One item. Inside a `map`, no new batch starts meanwhile."""
        if self._executor is None:
            return function(shared, item)
        with self._reporting_breakdown():
            result: Result = self._wait(self._executor.submit(function, shared, item))
        return result

    def map(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        label: str,
    ) -> Iterator[Result]:
        results = self._map(function, shared, items)
        if not (self._progress and sys.stderr.isatty()):
            return results
        from tqdm import tqdm

        # No monitor thread, since forking a process that has threads is unsafe.
        bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
        shown: Iterable[Result] = bar(
            results, label, len(items), leave=False, unit=" files", delay=0.2
        )
        return iter(shown)

    def _map(
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
    ) -> Iterator[Result]:
        _keep_freed_memory()
        if self._insist and len(items) > 1:
            self.start()
        done = 0
        spent = 0.0
        while self._executor is None and done < len(items):
            # Several in a row, while their code is in the processor's cache.
            began = time.perf_counter()
            results = []
            while done < len(items) and time.perf_counter() - began < _PROBE_SECONDS:
                results.append(function(shared, items[done]))
                done += 1
            spent += time.perf_counter() - began
            yield from results
            if self.workers > 1 and len(items) - done > 1:
                self._start_if_worthwhile(spent / done * (len(items) - done))
        if self._executor is not None:
            with self._reporting_breakdown():
                payload = pickle.dumps((function, shared))
                yield from self._in_batches(self._executor, payload, items, done)

    def _start_if_worthwhile(self, seconds_left: float) -> None:
        if seconds_left > _WORTH_A_FORK:
            from maskconv.runner import pool

            if seconds_left > _WORTH_A_SPAWN or pool.start_method() == "fork":
                self.start()

    def _in_batches(
        self, executor: futures.Executor, payload: bytes, items: Sequence[Any], start: int
    ) -> Iterator[Any]:
        size = 1
        while start < len(items) or self._pending:
            while start < len(items) and len(self._pending) < _BATCHES_PER_WORKER * self.workers:
                # Smaller toward the end, so that the workers finish together.
                end = start + max(1, min(size, (len(items) - start) // (2 * self.workers)))
                self._pending.append(executor.submit(_run_batch, payload, items[start:end]))
                start = end
            results, seconds = self._wait(self._pending[0])
            self._pending.popleft()
            fitting = int(_BATCH_SECONDS * len(results) / max(seconds, 1e-6))
            size = max(1, min(fitting, 4 * size, _LARGEST_BATCH))
            yield from results

    def _wait(self, future: futures.Future[Any]) -> Any:
        while not futures.wait([future], timeout=0.5).done and not future.cancelled():
            self._watch()
        return future.result()

    @contextmanager
    def _reporting_breakdown(self) -> Iterator[None]:
        try:
            yield
        except self._breakdowns:
            raise WORKER_DIED.error(
                "",
                "a worker process or its scheduler ended unexpectedly",
                "If memory ran out, use fewer --workers. A script must call maskconv under "
                '`if __name__ == "__main__":` on Windows and macOS.',
            ) from None


def is_breakdown(error: LabelError) -> bool:
    """Whether the machine stopped the run, and no fault in the labels or the flags."""
    return any(f.rule in (WORKER_DIED.name, CANNOT_WRITE.name) for f in error.findings)


@cache
def _keep_freed_memory() -> None:
    """glibc gives each freed mask or file back to the system, and faults the next in page by page.

    It stops for blocks below the largest that it has freed, up to 32 MB. This one is never touched.
    """
    bytes(30 << 20)


@lru_cache(maxsize=2)
def _unpack(payload: bytes) -> Any:
    """Once for each worker, so that whatever the shared value caches lasts between batches."""
    return pickle.loads(payload)


def _run_batch(payload: bytes, items: Sequence[Any]) -> tuple[list[Any], float]:
    _keep_freed_memory()
    function, shared = _unpack(payload)
    began = time.perf_counter()
    return [function(shared, item) for item in items], time.perf_counter() - began


def map_within_memory(
    runner: Runner,
    function: Callable[[Shared, Item], Result],
    shared_for: Callable[[int], Shared],
    items: Sequence[Item],
    label: str,
    *,
    max_pixels: int,
    is_too_large: Callable[[Result], bool],
) -> Iterator[Result]:
    """An image too large for every worker to hold one is refused first, and then runs alone.

    `shared_for` gives the shared value for a limit on the pixels.
    """
    share = max(_SMALL, _PIXEL_BUDGET // runner.workers)
    limit = max_pixels if runner.foreign else min(share, max_pixels)
    results = runner.map(function, shared_for(limit), items, label)
    for item, result in zip(items, results, strict=True):
        if limit < max_pixels and is_too_large(result):
            runner.start()  # Decoding it hears no Ctrl-C for seconds, but a worker can be killed.
            result = runner.call(function, shared_for(max_pixels), item)
        yield result
