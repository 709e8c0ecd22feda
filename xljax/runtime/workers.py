"""Python work on every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
_MOST_PROCESSES = 16  # past this, the one reader is the limit


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_processes(function: Callable[[Any, Any], T], shared: Any, items: Iterable[Any]) -> Iterator[T]:
    """`function(shared, item)` for each item, in order, reading only a few items ahead."""
    # Unlike multiprocessing, loky neither forks a process that has JAX's threads nor runs the caller's script again.
    from loky import ProcessPoolExecutor

    workers = min(cpu_count(), _MOST_PROCESSES)
    return _in_pool(ProcessPoolExecutor, workers, partial(function, shared), items)


def in_threads(function: Callable[[Any], T], items: Iterable[Any], workers: int = 0) -> Iterator[T]:
    """The same for a function that spends its time in NumPy or a kernel."""
    return _in_pool(ThreadPoolExecutor, workers or cpu_count(), function, items)


def one_lapack_thread() -> AbstractContextManager[object]:
    """JAX factorises matrices by SciPy's LAPACK, whose idle threads spin on the cores that XLA needs."""
    import scipy.linalg  # noqa: F401 (only a library that is loaded can be limited)
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def _in_pool(
    kind: Callable[[int], Executor], workers: int, function: Callable[[Any], T], items: Iterable[Any]
) -> Iterator[T]:
    with kind(workers) as pool:
        running: deque[Any] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        for future in running:
            yield future.result()
