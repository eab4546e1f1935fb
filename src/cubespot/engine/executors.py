"""Executors run one function over many tasks: on this machine's threads, or on a Dask cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

from cubespot.core.errors import OptionError
from cubespot.core.extras import require_extra

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_CONNECT_SECONDS = 10


class Executor(Protocol):
    def run(self, work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        """Yield each outcome in task order, with few in flight, so that memory stays bounded."""


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Threads:
    """One thread per core. NumPy releases the interpreter lock for all heavy steps."""

    # Memory bandwidth runs out before more threads would help, and each holds a window.
    workers: int = field(default_factory=lambda: min(usable_cores(), 16))

    def run(self, work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        with one_blas_thread():
            if self.workers == 1:
                yield from map(work, tasks)
                return
            pool = ThreadPoolExecutor(self.workers)
            try:
                yield from _in_order((pool.submit(work, t) for t in tasks), 2 * self.workers)
            finally:
                pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Cluster:
    """A dask.distributed client. Its scheduler reruns the tasks of a worker that dies."""

    client: Any

    def run(self, work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        slots = sum(self.client.nthreads().values())
        futures = (self.client.submit(_on_worker, work, task, pure=False) for task in tasks)
        yield from _in_order(futures, 4 * max(slots, 1))


@contextmanager
def executor_for(scheduler: Any) -> Iterator[Executor]:
    """Threads for None; otherwise a Dask cluster, its address, or its client."""
    if scheduler is None:
        yield Threads()
    elif isinstance(scheduler, Threads | Cluster):
        yield scheduler
    elif not hasattr(scheduler, "submit"):
        require_extra("cluster", "A scheduler")
        from distributed import Client

        scheduler = getattr(scheduler, "scheduler_address", scheduler)
        try:
            client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise OptionError(
                f"No Dask scheduler answers at '{scheduler}' ({error}). Start one with "
                "`dask scheduler`, or leave out --scheduler to run on this machine."
            ) from None
        with client:
            yield _staffed(client)
    else:
        yield _staffed(scheduler)


def _staffed(client: Any) -> Cluster:
    try:
        client.wait_for_workers(1, timeout=3 * _CONNECT_SECONDS)
    except TimeoutError:
        raise OptionError(
            "The Dask cluster has no workers. Start some with `dask worker ADDRESS`."
        ) from None
    return Cluster(client)


def _on_worker(work: Callable[[Task], Outcome], task: Task) -> Outcome:
    with one_blas_thread():
        return work(task)


def _in_order(futures: Iterable[Future], ahead: int) -> Iterator[Any]:
    pending: deque[Future] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS from starting a pool inside ours.

    The limit is process-wide, so overlapping users share it and the last to leave restores it.
    """
    with _blas_lock:
        first = not _blas_limits
        _blas_limits.append(_controller().limit(limits=1, user_api="blas") if first else None)
    try:
        yield
    finally:
        with _blas_lock:
            if (limit := _blas_limits.pop()) is not None:
                limit.restore_original_limits()
