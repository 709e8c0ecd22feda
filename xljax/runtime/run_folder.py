"""A run folder's format version, the subfolders that several layers know, and its lock."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

import filelock

from xljax.errors import InputError
from xljax.runtime.files import read_json, write_json

FORMAT = 1
CHECKPOINTS, EVENTS = "checkpoints", "tensorboard"
PHRASES = "phrases"  # holds a phrase-based run's translator
_MARKER = "run.json"


def is_run(folder: Path) -> bool:
    return (folder / _MARKER).is_file()


def check_format(folder: Path) -> None:
    if not is_run(folder):
        raise InputError(f"{folder} is not a run folder; give the --workdir of an `xljax train`")
    if (found := read_json(folder / _MARKER)["format"]) > FORMAT:
        raise InputError(f"{folder} has format {found}, and this xljax reads up to {FORMAT}; upgrade xljax")


def require_run_or_empty(folder: Path | str, names: Collection[str]) -> None:
    """Given the names of what the folder holds."""
    has_run = any(name.rpartition("/")[2] == _MARKER for name in names)
    if not has_run and any(name[0] != "." and not name.endswith(".log") for name in names):
        raise InputError(f"{folder} holds files but no run; give a new or empty --workdir")


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Makes `folder` this process's run folder. The lock goes with the process, however that ends."""
    existed = is_run(folder)
    if folder.exists():
        require_run_or_empty(folder, [folder.stem] if folder.is_file() else [path.name for path in folder.iterdir()])
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is training in {folder}; wait for it, or write elsewhere") from None
    try:
        if existed:
            check_format(folder)
        else:
            write_json(folder / _MARKER, {"format": FORMAT})
        yield
    finally:
        lock.release()
