"""Reading lines of text, and the one clean form in which models see them."""

import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

from xljax.errors import InputError

T = TypeVar("T")

MAX_LINE_BYTES = 1_000_000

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
    if line is None or "\0" in line:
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


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk
