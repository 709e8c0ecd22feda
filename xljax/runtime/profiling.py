"""A profiler trace of a few steps of each training stage."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

import jax

from xljax.runtime import hosts
from xljax.runtime.progress import log
from xljax.runtime.workspace import stored

_SKIPPED, _TRACED = 2, 5  # steps; the first ones warm caches
_wanted = ContextVar("wanted", default=False)


@contextlib.contextmanager
def profiled(wanted: bool = True) -> Iterator[None]:
    token = _wanted.set(wanted)
    try:
        yield
    finally:
        _wanted.reset(token)


@contextlib.contextmanager
def tracing(folder: Path) -> Iterator[Callable[[int], None]]:
    """Yields a function to call before each step, with the count of those since the start."""
    with contextlib.ExitStack() as trace:

        def before(steps: int) -> None:
            if steps == _SKIPPED and _wanted.get() and hosts.is_first():
                trace.callback(log.info, "A profile is in %s", stored(folder / "plugins" / "profile"))
                trace.enter_context(jax.profiler.trace(folder, create_perfetto_trace=True))
            elif steps == _SKIPPED + _TRACED:
                trace.close()

        yield before
