"""Corpora in other forms become plain folders in the user's cache, so that there is one data path."""

import contextlib
import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from filelock import FileLock

from xljax.runtime.files import atomic, cache_dir, write_bytes
from xljax.runtime.progress import log

Row = tuple[object, Sequence[str]]  # a document's id, and a line for each language


def exported(cache: str, name: str, identity: object, export: Callable[[Path], None]) -> Path:
    """The folder that `export` has filled. Changed data gets a new one, since a run may still be reading the old."""
    folder = cache_dir(cache) / f"{name}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}"
    marker = folder / ".complete"
    with FileLock(f"{folder}.lock"):
        if not marker.exists():
            log.info("Exporting %s to %s", name, folder)
            shutil.rmtree(folder, ignore_errors=True)  # what a killed export left
            folder.mkdir()
            export(folder)
            write_bytes(marker, b"")
    return folder


def write_split(folder: Path, split: str, languages: Sequence[str], rows: Iterable[Row]) -> bool:
    """Whether there was any row."""
    with contextlib.ExitStack() as stack:
        docids, *sides = (stack.enter_context(writing(folder / f"{split}.{name}")) for name in ("docids", *languages))
        for document, lines in rows:
            for file, line in zip((docids, *sides), (document, *lines), strict=True):
                file.write(str(line).replace("\n", " ").replace("\0", "") + "\n")
        return docids.tell() > 0


@contextlib.contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        yield file
