"""Reads word2vec text and binary files and GloVe text, and writes word2vec text."""

import gzip
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import orjson
import pyarrow
import pyarrow.csv

from xljax.data.text import MAX_LINE_BYTES, decode, opened, require_unpacked
from xljax.embeddings.vectors import Vectors
from xljax.errors import InputError
from xljax.runtime.files import PathLike, atomic
from xljax.runtime.progress import log

MAX_DIM, MAX_WORDS, MAX_NUMBERS = 4096, 10_000_000, 2**32
_BLOCK_BYTES = 1 << 24
_HEADER = re.compile(r"\s*([0-9]{1,12})[ \t]+([0-9]{1,12})\s*")
_NEVER_IN_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f\x7f-\xff]")
_FASTTEXT_MODEL = (793712314).to_bytes(4, "little")
_LARGEST = 1e15  # past this, a vector's squared length overflows

Block = tuple[list[str], np.ndarray]


def most_words(dim: int) -> int:
    return min(MAX_WORDS, MAX_NUMBERS // dim)


def read_vectors(path: PathLike, limit: int | None = None) -> Vectors:
    """The file's words, or its first `limit`. Of words that repeat, the first is kept."""
    if limit is not None and limit < 1:
        raise InputError(f"the count of words to read must be 1 or more, not {limit}")
    path = Path(path).expanduser()
    rows: dict[str, None] = {}
    numbers, seen = bytearray(), 0  # grows in place, where joining blocks would need the memory twice
    with opened(path) as file:
        promised, dim, blocks = _blocks(file, path)
        most = most_words(dim)
        expected = _count_lines(path, most) if promised is None and (limit is None or limit > most) else promised or 0
        _require_room(path, min(expected, limit or expected), dim)
        for words, matrix in blocks:
            new = []
            for row, word in enumerate(words):
                if word not in rows and len(rows) != limit:
                    rows[word] = None
                    new.append(row)
            numbers += matrix[new].data.cast("B") if new else b""
            seen += len(words)
            if len(rows) == limit:
                break
            if promised is not None and seen > promised:
                raise InputError(f"{path}, line 1: it says {promised:,} rows, but more follow; correct line 1")
            if len(rows) > most:  # a pipe could not be counted beforehand
                _require_room(path, len(rows), dim)
        else:
            if promised not in (None, seen):
                raise InputError(
                    f"{path}, line {seen + 1}: the file ends after {seen:,} rows, but line 1 says {promised:,}; "
                    "fetch it again, or correct line 1"
                )
            if seen > len(rows):
                log.info("%s: %d repeated words were skipped", path, seen - len(rows))
    if not rows:
        raise InputError(f"{path} has no vectors; give a word2vec or GloVe file")
    if len(rows) > 1 and all(word[:1] == word[-1:] == '"' for word in rows):
        raise InputError(f"{path}, line {1 if promised is None else 2}: every word is quoted; save it without quoting")
    return Vectors(list(rows), np.frombuffer(numbers, np.float32).reshape(-1, dim))


def write_vectors(path: PathLike, vectors: Vectors) -> None:
    """Each number has the fewest digits that read back as the same float32."""
    path = Path(path).expanduser()
    if (word := next((w for w in vectors.words if not w or " " in w or "\n" in w), None)) is not None:
        raise InputError(f"a vector file cannot hold the word {word!r}; join its parts with _")
    with (
        atomic(path) as scratch,
        scratch.open("wb") as plain,
        gzip.GzipFile("", "wb", 1, plain, mtime=0) if path.suffix == ".gz" else plain as file,
    ):
        file.write(f"{len(vectors)} {vectors.dim}\n".encode())
        for start in range(0, len(vectors), 1024):
            matrix = np.ascontiguousarray(vectors.matrix[start : start + 1024], np.float32)
            if not np.isfinite(matrix).all():
                raise InputError(f"{path} was not written, since some of its vectors are not finite")
            rows = orjson.dumps(matrix, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(b",", b" ").split(b"] [")
            words = vectors.words[start : start + 1024]
            file.write(b"".join(b"%s %s\n" % (word.encode(), row) for word, row in zip(words, rows, strict=True)))


def _count_lines(path: Path, most: int) -> int:
    """It stops once past `most`. Counting is far quicker than parsing, but would use up a pipe."""
    count = 0
    if path.is_file():
        with opened(path) as file:
            while count <= most and (block := file.read(_BLOCK_BYTES)):
                count += block.count(b"\n")
    return count


def _require_room(path: Path, words: int, dim: int) -> None:
    remedy = "read only the most frequent words, with --words"
    if words > most_words(dim):
        raise InputError(f"{path}: over {most_words(dim):,} rows, the limit at {dim:,} dimensions; {remedy}")
    try:
        np.empty((words, dim), np.float32)  # only reserved, so it fails now and not after minutes of reading
    except MemoryError:
        raise InputError(f"{path}: no memory for {words:,} rows of {dim:,} numbers; {remedy}") from None


def _too_long(path: Path, number: int) -> InputError:
    return InputError(f"{path}, line {number}: over {MAX_LINE_BYTES:,} bytes; is it a vector file?")


def _blocks(file: IO[bytes], path: Path) -> tuple[int | None, int, Iterator[Block]]:
    """The header's count of rows if there is one, the width, and the rows."""
    first = file.readline(MAX_LINE_BYTES + 1)
    if first.startswith(_FASTTEXT_MODEL):
        raise InputError(f"{path} is a fastText model; give the .vec file that goes with it")
    require_unpacked(first, str(path))
    if b"\r" in first.rstrip() and b"\0" not in first:
        raise InputError(f"{path}, line 1: lines end in CR alone; convert the file with `tr '\\r' '\\n'`")
    if len(first) > MAX_LINE_BYTES:
        raise _too_long(path, 1)
    line = decode(first, str(path), 1)
    header = _HEADER.fullmatch(line)
    promised, dim = (int(header[1]), int(header[2])) if header else (None, line.rstrip(" \t\r\n").count(" "))
    if not 0 < dim <= MAX_DIM:
        found = f"{dim:,} numbers in a row" if line else "no vectors"
        raise InputError(f"{path}, line 1: {found}; a row is a word and 1 to {MAX_DIM:,} numbers, with spaces between")
    if dim > 3 and line.split()[-dim:] in ([str(n + base) for n in range(dim)] for base in (0, 1)):
        raise InputError(f"{path}, line 1: it numbers the columns; remove it")
    start = file.read(_BLOCK_BYTES)
    if header and _is_binary(start, dim, ".bin" in path.suffixes):
        return promised, dim, _binary_blocks(start, file, path, dim)
    return promised, dim, _text_blocks(start if header else line.encode() + start, file, path, dim, 2 if header else 1)


def _is_binary(start: bytes, dim: int, named_so: bool) -> bool:
    """Whether what follows the first word is raw floats, since both kinds have one header."""
    after = start.partition(b" ")[2]
    fields = after.partition(b"\n")[0]
    if _NEVER_IN_TEXT.search(fields[: 4 * dim]):
        return True
    if named_so:
        return len(fields.split()) != dim or re.fullmatch(rb"[-+.,\deE\s]+", fields) is None
    # A raw float may hold the byte of a line feed.
    return len(fields.split()) != dim and re.fullmatch(rb"[-+.,\deE\s]{8,}", fields) is None and b"\0" in start


def _text_blocks(pending: bytes, file: IO[bytes], path: Path, dim: int, number: int) -> Iterator[Block]:
    for more in chain([b""], iter(lambda: file.read(_BLOCK_BYTES), b""), [b"\n"]):
        *lines, pending = (pending + more).split(b"\n")
        if max(map(len, [*lines, pending])) > MAX_LINE_BYTES:
            raise _too_long(path, number + [len(line) > MAX_LINE_BYTES for line in [*lines, pending]].index(True))
        rows = {at: row.partition(b" ") for at, line in enumerate(lines, number) if (row := line.rstrip(b" \t\r"))}
        number += len(lines)
        if rows:
            words = [decode(word, str(path), at) for at, (word, _, _) in rows.items()]
            if not all(words):
                raise InputError(f"{path}, line {list(rows)[words.index('')]}: the row has no word; remove it")
            yield words, _numbers({at: fields for at, (_, _, fields) in rows.items()}, path, dim)


def _numbers(rows: dict[int, bytes], path: Path, dim: int) -> np.ndarray:
    """Parses rows by line number, and halves them until a bad one stands alone."""
    matrix = _parsed(list(rows.values()), dim)
    if matrix is not None and (np.abs(matrix) < _LARGEST).all():
        return matrix
    if len(rows) > 1:
        items = iter(rows.items())
        return np.concatenate([_numbers(dict(half), path, dim) for half in (islice(items, len(rows) // 2), items)])
    ((number, fields),) = rows.items()
    count = len(fields.split(b" ")) if fields else 0
    cause = f"{count} fields follow the word, not {dim}" if count != dim else "a field is not a finite number"
    remedy = "correct or remove the row"
    if not count or b"," in fields:
        remedy = "write spaces between fields, and points in numbers"
    raise InputError(f"{path}, line {number}: {cause}; {remedy}")


def _parsed(rows: list[bytes], dim: int) -> np.ndarray | None:
    if any(row.count(b" ") != dim - 1 for row in rows):
        return None
    try:
        column = pyarrow.csv.read_csv(
            io.BytesIO(b"\n".join(rows).replace(b" ", b"\n") + b"\n"),
            pyarrow.csv.ReadOptions(column_names=["x"]),
            pyarrow.csv.ParseOptions(quote_char=False),
            pyarrow.csv.ConvertOptions(column_types={"x": pyarrow.float32()}, null_values=[]),
        )["x"]
    except pyarrow.ArrowInvalid:
        return None
    if len(column) != len(rows) * dim:
        return None
    return np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks]).reshape(-1, dim)


def _binary_blocks(pending: bytes, file: IO[bytes], path: Path, dim: int) -> Iterator[Block]:
    number = 2
    for more in chain([b""], iter(lambda: file.read(_BLOCK_BYTES), b"")):
        pending, at, words = pending + more, 0, []
        rows: list[bytes] = []
        while 0 <= (space := pending.find(b" ", at)) < len(pending) - 4 * dim:
            words.append(decode(pending[at:space].lstrip(b"\r\n"), str(path), number + len(rows)))
            at = space + 1 + 4 * dim
            rows.append(pending[space + 1 : at])
        matrix = np.frombuffer(b"".join(rows), "<f4").reshape(-1, dim)
        if len(bad := np.flatnonzero(~(np.abs(matrix) < _LARGEST).all(axis=1))):
            raise InputError(f"{path}, line {number + bad[0]}: a field is not a finite number; make the file again")
        yield words, matrix
        pending, number = pending[at:], number + len(rows)
        if len(pending) > MAX_LINE_BYTES:
            break
    if pending.strip():
        raise InputError(f"{path}, line {number}: the row is cut short; fetch the file again")
