"""Progress, on stderr: a bar in a terminal, and an occasional line in a log."""

import contextlib
import datetime
import logging
import sys
import time
from collections.abc import Iterator
from typing import Protocol

from rich import progress as rich

log = logging.getLogger("xljax")

_SECONDS_BETWEEN_LINES = 30


class Report(Protocol):
    def __call__(self, done: int, note: str = "") -> None: ...


@contextlib.contextmanager
def progress(title: str, total: int, start: int = 0) -> Iterator[Report]:
    """Yields a function that takes the amount done so far. Silent unless xljax logs at INFO."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        columns = (
            rich.TextColumn(title, markup=False),
            rich.BarColumn(),
            rich.MofNCompleteColumn(),
            rich.TimeRemainingColumn(),
            rich.TextColumn("left  {task.fields[note]}", markup=False),
        )
        console = rich.Console(file=sys.stderr)
        with rich.Progress(
            *columns, console=console, transient=True, refresh_per_second=2, redirect_stdout=False
        ) as bar:
            task = bar.add_task(title, total=total, completed=start, note="")
            yield lambda done, note="": bar.update(task, completed=done, note=note)
        return

    began = last_line = time.monotonic()

    def report(done: int, note: str = "") -> None:
        nonlocal last_line
        now = time.monotonic()
        if now - last_line >= _SECONDS_BETWEEN_LINES and done > start:
            left = datetime.timedelta(seconds=round((now - began) / (done - start) * (total - done)))
            log.info("%s %d/%d, %s left  %s", title, done, total, left, note)
            last_line = now

    yield report
