"""Process-wide settings. Only entry points apply them, before JAX starts a backend."""

import ctypes
import os
import platform

from xljax.runtime.files import cache_dir

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def tune_process() -> None:
    """Applies the settings that make XLA fast on a CPU, and turns on the compile cache."""
    if platform.libc_ver()[0] == "glibc":
        # XLA frees its buffers after every step; handing them back costs a page fault for each page.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_ARENA_MAX, 1)
    # The user's own flags come last, and so win.
    os.environ["XLA_FLAGS"] = f"--xla_cpu_prefer_vector_width=512 {os.environ.get('XLA_FLAGS', '')}"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_dir("xla")))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2 * 10**9))
