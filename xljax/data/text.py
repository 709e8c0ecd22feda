"""Reading lines of text, and the one clean form in which models see them."""

import contextlib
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
from typing import IO, TypeVar, cast

from xljax.errors import InputError

T = TypeVar("T")

MAX_LINE_BYTES = 1_000_000
_BLOCK_BYTES, _BLOCKS_AHEAD, _GATHER_SECONDS = 65536, 16, 0.01

# Control characters other than white space, the soft hyphen, and zero-width spaces. The zero-width
# joiner and non-joiner stay: Persian and Indic scripts spell with them.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff]")
_PACKED = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV UTF-8",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV UTF-8",
    b"\x1f\x8b": "gzip data; unpack it, or give it as a file whose name ends in .gz",
}


def clean(line: str) -> str:
    """NFC, without invisible characters, and with single ASCII spaces between words."""
    # Nothing invisible is printable, and no space but ASCII's, so most lines can skip the slow steps.
    if line.isprintable() and "  " not in line:
        return unicodedata.normalize("NFC", line.strip())
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", line)).split())


def decode_line(raw: bytes, name: str, number: int) -> str:
    """Line `number` of the file `name` as it was written, less its line ending and byte order mark."""
    _refuse_carriage_returns(raw, name, number)
    if len(raw) > MAX_LINE_BYTES:
        raise InputError(f"{name}, line {number}: over {MAX_LINE_BYTES:,} bytes; put one sentence on each line")
    return decode(raw, name, number).removesuffix("\n").removesuffix("\r")


def require_unpacked(start: bytes, name: str) -> None:
    """Given a file's first bytes. These are not UTF-8 either, but converting them would not help."""
    for signature, kind in _PACKED.items():
        if start.startswith(signature):
            raise InputError(f"{name}, line 1: not text but {kind}")


def _refuse_carriage_returns(raw: bytes, name: str, number: int) -> None:
    """A file that is all one line with CRs in it was meant as many, as some spreadsheets on a Mac save them."""
    if number == 1 and b"\n" not in raw and raw.count(b"\r") > 1 and b"\0" not in raw:
        raise InputError(f"{name}, line 1: lines end in CR alone; save it with LF or CRLF, or use `tr '\\r' '\\n'`")


def decode(raw: bytes, name: str, number: int) -> str:
    """Text that starts on line `number` of the file `name`."""
    if number == 1:
        require_unpacked(raw, name)
    try:
        text = raw.decode("utf-8-sig" if number == 1 else "utf-8")
        # UTF-16 without a byte order mark can pass as UTF-8, but for its NULs.
        if number > 1 or "\0" not in text.partition("\n")[0]:
            return text
    except UnicodeDecodeError as error:
        number += error.object.count(b"\n", 0, error.start)
    raise InputError(
        f"{name}, line {number}: not UTF-8 text; convert the file, for example with "
        "`iconv -f SHIFT_JIS -t UTF-8` or `iconv -f UTF-16 -t UTF-8`"
    )


@contextlib.contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A plain or `.gz` file. Failing to read it is the user's to mend."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a whole gzip file ({error}); fetch or compress it again") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None


def read_lines(path: Path) -> Iterator[str]:
    """Streams the lines of a plain or `.gz` file. Only LF ends a line."""
    with opened(path) as file:
        for number, raw in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
            yield decode_line(raw, str(path), number)


def read_blocks(path: Path, size: int) -> Iterator[str]:
    """Streams text in blocks of about `size` bytes that end between words, so a line may be of any length."""
    number, pending, ended = 1, b"", True
    with opened(path) as file:
        while block := file.read(size):
            block = pending + block
            _refuse_carriage_returns(block, str(path), number)
            cut = block.rfind(b"\n") + 1 or block.rfind(b" ") + 1
            block, pending = block[:cut], block[cut:]
            if block:
                yield decode(block, str(path), number)
                number, ended = number + block.count(b"\n"), block.endswith(b"\n")
            elif len(pending) > MAX_LINE_BYTES:
                raise InputError(
                    f"{path}, line {number}: over {MAX_LINE_BYTES:,} bytes without a space; put a sentence on each line"
                )
    if pending or not ended:
        yield decode(pending + b"\n", str(path), number)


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
        *whole, pending = (pending + b"".join(arrived)).split(b"\n")
        lines = [line + b"\n" for line in whole]
        if pending and (ended or len(pending) > MAX_LINE_BYTES):
            lines.append(pending)
        if lines:
            yield [decode_line(raw, name, number) for number, raw in enumerate(lines, count + 1)]
            count += len(lines)


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk
