"""Reasons to pause training that only one host may know of, such as a signal or its own clock."""

import contextlib
import signal
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from xljax.runtime import hosts
from xljax.runtime.sharding import replicated


class Alarm:
    """Tells every host, at the same step, the highest number that any of them has raised."""

    def __init__(self, mesh: Mesh) -> None:
        self._each, self._size = NamedSharding(mesh, PartitionSpec(mesh.axis_names)), mesh.size
        self._highest, self._votes = jax.jit(jnp.max, out_shardings=replicated(mesh)), deque[Any]()

    def __call__(self, number: int) -> int:
        """Over several hosts the answer is to the call before, so that no device waits for it."""
        if hosts.count() == 1:
            return number
        votes = jax.make_array_from_callback((self._size,), self._each, lambda _: np.array([number], np.int32))
        self._votes.append(self._highest(votes))
        answer = int(self._votes.popleft()) if len(self._votes) > 1 else 0
        if answer:
            self._votes.clear()
        return answer


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Notes the first SIGTERM or Ctrl-C, so that the step can end and be saved. A second acts at once."""
    received: list[int] = []
    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def note(number: int, _: Any) -> None:
        received.append(number)
        restore()

    handlers = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        restore()
