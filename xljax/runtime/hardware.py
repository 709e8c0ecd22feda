"""What the hardware is good at, read from its description and never from a timing."""

import functools
from pathlib import Path

import jax

from xljax.runtime.workers import cpu_count


@functools.cache
def _cpu_flags() -> frozenset[str]:
    description = Path("/proc/cpuinfo")
    return frozenset(description.read_text().split()) if description.exists() else frozenset()


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def fastest_precision() -> str:
    """The type for the operands of matrix products: bfloat16 where there are instructions for it."""
    if on_cpu():
        native = bool(_cpu_flags() & {"avx512_bf16", "amx_bf16"})
    else:
        native = float(getattr(jax.devices()[0], "compute_capability", 8)) >= 8
    return "bfloat16" if native else "float32"


def nominal_flops() -> float:
    """A rough FLOP/s for a small model's training step: enough to choose a size, the same every time."""
    if not on_cpu():
        return 1e13 * jax.device_count()
    per_core = 1.3e11 if fastest_precision() == "bfloat16" else 6e10 if "avx512f" in _cpu_flags() else 4e10
    return per_core * cpu_count() ** 0.85
