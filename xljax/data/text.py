"""Reading lines of text, and the one clean form in which models see them."""

import gzip
import os
import queue
import re
import threading
import time
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

from xljax.errors import InputError

T = TypeVar("T")

MAX_LINE_BYTES = 1_000_000
_BLOCK_BYTES, _BLOCKS_AHEAD, _GATHER_SECONDS = 65536, 16, 0.01

# Control characters other than white space, the soft hyphen, and zero-width spaces. The zero-width
# joiner and non-joiner stay: Persian and Indic scripts spell with them.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff]")


def clean(line: str) -> str:
    """NFC, without invisible characters, and with single ASCII spaces between words."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", line)).split())


def decode_line(raw: bytes, name: str, number: int) -> str:
    """Line `number` of the file `name` as it was written, less its line ending and byte order mark."""
    if len(raw) > MAX_LINE_BYTES:
        raise InputError(f"{name}, line {number}: over {MAX_LINE_BYTES:,} bytes; put one sentence on each line")
    try:
        line = raw.decode("utf-8-sig" if number == 1 else "utf-8")
    except UnicodeDecodeError:
        line = None
    # UTF-16 without a byte order mark can pass as UTF-8, but for its NULs.
    if line is None or (number == 1 and "\0" in line):
        raise InputError(
            f"{name}, line {number}: not UTF-8 text; convert the file, for example with "
            "`iconv -f SHIFT_JIS -t UTF-8` or `iconv -f UTF-16 -t UTF-8`"
        )
    return line.removesuffix("\n").removesuffix("\r")


def read_lines(path: Path) -> Iterator[str]:
    """Streams the lines of a plain or `.gz` file. Only LF ends a line."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            for number, raw in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
                yield decode_line(raw, str(path), number)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a whole gzip file ({error}); fetch or compress it again") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None


def arriving_lines(descriptor: int, name: str) -> Iterator[list[str]]:
    """Streams lines in groups of whatever has arrived: large ones from a file, single ones from a prompt."""
    # A thread keeps reading while the caller works, since a pipe holds too little for a good batch.
    blocks: queue.Queue[bytes | OSError] = queue.Queue(_BLOCKS_AHEAD)

    def read() -> None:
        try:
            while block := os.read(descriptor, _BLOCK_BYTES):
                blocks.put(block)
            blocks.put(b"")
        except OSError as error:
            blocks.put(error)

    def take() -> bytes:
        if isinstance(block := blocks.get(), OSError):
            raise InputError(f"{name}: {block.strerror}")
        return block

    threading.Thread(target=read, daemon=True).start()
    pending, count, ended = b"", 0, False
    while not ended:
        arrived = [take()]
        time.sleep(_GATHER_SECONDS)
        arrived += [take() for _ in range(blocks.qsize())]
        ended = not arrived[-1]
        *lines, pending = (pending + b"".join(arrived)).split(b"\n")
        if pending and (ended or len(pending) > MAX_LINE_BYTES):
            lines.append(pending)
        if lines:
            yield [decode_line(raw, name, number) for number, raw in enumerate(lines, count + 1)]
            count += len(lines)


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk
