"""Numba kernels, for work that is too branchy and sequential for JAX."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from xljax.runtime.files import cache_dir

# Without reference counts, threads that share arrays don't contend for them. A kernel can then allocate nothing.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_PART: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}


def inlined(function: Callable[..., Any]) -> Any:
    """A part of other kernels."""
    return numba.njit(**_OPTIONS, **_PART)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled at its first use, and kept in the user's cache. It runs without the interpreter's lock."""
    # Numba would notice a change to the kernel's own file, but not to the file of a part that it imports.
    parts = [value.py_func for value in function.__globals__.values() if hasattr(value, "py_func")]
    sources = b"".join(Path(name).read_bytes() for name in sorted(set(map(inspect.getfile, [function, *parts]))))
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(cache_dir("numba") / hashlib.sha256(sources).hexdigest()[:16])
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = theirs
