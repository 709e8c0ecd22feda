"""What the hardware is good at, read from its description and never from a timing."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import jax

from xljax.runtime import hosts
from xljax.runtime.chips import CHIPS, Chip
from xljax.runtime.workers import cpu_count, in_threads

_CPU_HERTZ = 3e9
_imagined: ContextVar[tuple[Chip, int] | None] = ContextVar("imagined", default=None)


@contextlib.contextmanager
def imagined(chip: Chip, devices: int) -> Iterator[None]:
    """Answers for these chips instead, so that a dry run chooses what the real one would."""
    token = _imagined.set((chip, devices))
    try:
        yield
    finally:
        _imagined.reset(token)


@functools.cache
def _cpu_flags() -> frozenset[str]:
    description = Path("/proc/cpuinfo")
    return frozenset(description.read_text().split()) if description.exists() else frozenset()


def on_cpu() -> bool:
    return not _imagined.get() and jax.default_backend() == "cpu"


def device_count() -> int:
    return found[1] if (found := _imagined.get()) else jax.device_count()


def on_each_core(work: Callable[[Any], Any], items: Iterable[Any], devices: int, most: int = 0) -> Iterator[Any]:
    """JAX `work` on each, in order. A CPU takes one for each core, since XLA barely divides small operations."""
    # On several devices the collectives of two items could wait for each other.
    if not on_cpu() or devices > 1:
        return map(work, items)
    return in_threads(work, items, min(cpu_count(), most or cpu_count()))


def device_memory() -> float:
    """In bytes. A CPU's devices share theirs, so dividing weights among them would gain nothing."""
    if found := _imagined.get():
        return found[0].memory
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", math.inf)


def fastest_precision() -> str:
    """The type for the operands of matrix products: bfloat16 where there are instructions for it."""
    if on_cpu():
        native = bool(_cpu_flags() & {"avx512_bf16", "amx_bf16"})
    else:
        native = bool(_imagined.get()) or float(getattr(jax.devices()[0], "compute_capability", 8)) >= 8
    return "bfloat16" if native else "float32"


def nominal_flops() -> float:
    """A rough FLOP/s for a small model's training step: enough to choose a size, the same every time."""
    if not on_cpu():
        return 1e13 * device_count()
    per_core = 1.3e11 if fastest_precision() == "bfloat16" else 6e10 if "avx512f" in _cpu_flags() else 4e10
    return per_core * cpu_count() ** 0.85


def peak_flops() -> float | None:
    """Of all the devices together; None for an accelerator that is not in `CHIPS`."""
    if on_cpu():
        a_cycle = 128 if fastest_precision() == "bfloat16" else 64 if "avx512f" in _cpu_flags() else 32
        return a_cycle * _CPU_HERTZ * cpu_count() * hosts.count()
    kind = jax.devices()[0].device_kind
    return next((chip.flops * device_count() for chip in CHIPS.values() if kind.startswith(chip.kinds)), None)
