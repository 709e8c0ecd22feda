"""What the hosts of one job do together. Each runs the same program, so each must make these calls in the same order.

With one host they cost nothing, and JAX is not imported.
"""

import itertools
import pickle
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from xljax.runtime.files import atomic

T = TypeVar("T")

_FOREVER_MS = 2**31 - 1  # 24 days
_PACKETS = (1 << 10, 1 << 17, 1 << 22)  # bytes; each size costs a compilation
_FILE_BLOCK = 1 << 26
_meetings = itertools.count()


def count() -> int:
    jax = sys.modules.get("jax")
    return jax.process_count() if jax and jax.distributed.is_initialized() else 1


def index() -> int:
    return sys.modules["jax"].process_index() if count() > 1 else 0


def is_first() -> bool:
    return index() == 0


def coordinator() -> Any:
    """JAX's coordination service, which has no public name."""
    from jax._src.distributed import global_state

    return global_state.client


def meet() -> None:
    """Waits for every host, however long that takes. A collective on the devices would time out."""
    if count() > 1:
        coordinator().wait_at_barrier(f"xljax/{next(_meetings)}", _FOREVER_MS)


def from_all(value: T) -> list[T]:
    """Every host's value, in the hosts' order."""
    if count() == 1:
        return [value]
    from jax.experimental.multihost_utils import process_allgather

    return _exchanged(value, process_allgather)


def from_first(value: T) -> T:
    if count() == 1:
        return value
    from jax.experimental.multihost_utils import broadcast_one_to_all

    return _exchanged(value if is_first() else None, lambda array: broadcast_one_to_all(array)[None])[0]


def once(work: Callable[[], T]) -> T:
    """The first host does the work while the others wait, and all get its result."""
    result: Any = work() if is_first() else None
    return from_first(result)


def share(items: T) -> T:
    """This host's stretch of a sequence."""
    sequence: Any = items
    return sequence[len(sequence) * index() // count() : len(sequence) * (index() + 1) // count()]


def divided(work: Callable[[Any], Iterable[T]], items: Any) -> list[T]:
    """`work(items)`, with each host doing its share on its own devices. `work` gives a result for each item."""
    return [result for results in from_all(list(work(share(items)))) for result in results]


def send(folder: Path, names: Iterable[str]) -> None:
    """Copies these files from the first host's `folder` into each other host's own."""
    if count() == 1:
        return
    sizes = once(lambda: {name: (folder / name).stat().st_size for name in names})
    for name, size in sizes.items():
        blocks = range(-(-size // _FILE_BLOCK))
        if is_first():
            with (folder / name).open("rb") as file:
                for _ in blocks:
                    from_first(file.read(_FILE_BLOCK))
        else:
            with atomic(folder / name) as scratch, scratch.open("wb") as copy:
                copy.writelines(from_first(b"") for _ in blocks)


def _exchanged(value: Any, collective: Callable[[np.ndarray], np.ndarray]) -> list[Any]:
    # Pickles pass only between the job's own processes, and are never stored.
    message = np.frombuffer(pickle.dumps(value), np.uint8)
    meet()
    # As bytes, since JAX would cut a large integer to 32 bits.
    longest = int(collective(np.array([len(message)], "<i8").view(np.uint8)).view("<i8").max())
    size = next((size for size in _PACKETS if 8 * size >= longest), _PACKETS[-1])
    packets = (message[at : at + size] for at in range(0, longest, size))
    received = np.hstack([collective(np.pad(packet, (0, size - len(packet)))) for packet in packets])
    return [pickle.loads(row.data) for row in received]
