"""Lists and tables that are read whole, as people and spreadsheets save them."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from xljax.data.text import decode_line, opened
from xljax.errors import InputError

MAX_BYTES, MAX_LINES = 500_000_000, 5_000_000
_SAMPLED_LINES, _MOST_LINES_IN_ROW = 100, 100
_PACKED = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV UTF-8",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV UTF-8",
    b"\x1f\x8b": "gzip data; unpack it, or give it as a file whose name ends in .gz",
}
_INSIDE = r'(?:[^"]|"")*+'
_QUOTED = re.compile(f'"({_INSIDE})"')
_UNCLOSED = re.compile(f'"{_INSIDE}')


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at the end
    separator: str


def require_unpacked(start: bytes, name: str) -> None:
    """Given a file's first bytes. These are not UTF-8 either, but converting them would not help."""
    for signature, kind in _PACKED.items():
        if start.startswith(signature):
            raise InputError(f"{name}, line 1: not text but {kind}")


def read_whole(path: Path) -> list[str]:
    """The lines of a plain or `.gz` file that must fit in memory."""
    blocks, size, ends = [], 0, 0
    with opened(path) as file:
        while block := file.read(1 << 20):
            blocks.append(block)
            size, ends = size + len(block), ends + (block.count(b"\n") or block.count(b"\r"))
            if size > MAX_BYTES or ends > MAX_LINES:
                raise InputError(f"{path}: over {MAX_LINES:,} lines or {MAX_BYTES:,} bytes; give a part of it")
    raw, name = b"".join(blocks), str(path)
    del blocks
    require_unpacked(raw, name)
    if raw.count(b"\r") > 2 * raw.count(b"\n"):  # Excel's Macintosh formats end lines with CR alone
        raw = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = raw.removesuffix(b"\n").split(b"\n") if raw else []
    return [decode_line(line.rstrip(b"\r"), name, number) for number, line in enumerate(lines, 1)]


def read_rows(path: Path, *, sentences: bool = False) -> Iterator[Row]:
    """Each row that has text, cut at tabs, ASCII spaces, semicolons or commas.

    `sentences` hold all of those, so a table of them is cut as its header is, and never at spaces.
    """
    lines = read_whole(path)
    at = 1 if lines and re.fullmatch("sep=.", lines[0]) else 0  # a hint to Excel
    sample = list(islice(filter(str.strip, islice(lines, at, None)), 1 if sentences else _SAMPLED_LINES))
    usual = _separator(sample, spaces=not sentences and ".csv" not in map(str.lower, path.suffixes))
    while at < len(lines):
        first, line, separator = at + 1, lines[at], usual
        if not sentences and usual in " \t":  # one file may have both
            separator = "\t" if "\t" in (line if usual == "\t" else line.strip(" \t")) else " "
        cells, at = _row(lines, at, separator)
        if separator in ",;" and any(map(_UNCLOSED.fullmatch, cells)):
            raise InputError(f"{path}, line {first}: a quotation mark is never closed; close or remove it")
        cells = [unquoted(cell.strip(" \t\r")).strip(" ") for cell in cells]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield Row(first, cells, separator)


def filled(row: Row) -> list[str]:
    """The cells, without the empty ones that only indent or line up the others."""
    if row.separator in " \t":
        return list(filter(None, row.cells))
    return row.cells[next(at for at, cell in enumerate(row.cells) if cell) :]


def unquoted(cell: str) -> str:
    match = cell.startswith('"') and _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def number(cell: str) -> float | None:
    """With a decimal point or a decimal comma."""
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _separator(sample: Sequence[str], spaces: bool) -> str:
    """The one that most lines have outside quotation marks. Of equals, the least likely to be part of a cell."""
    bare = [_QUOTED.sub("x", line) for line in sample]
    counts = {"\t": sum("\t" in line.strip(" \t") for line in sample)}
    if spaces:
        counts[" "] = sum(" " in line.strip(" \t") or "\t" in line.strip(" \t") for line in sample)
    counts |= {mark: sum(mark in line for line in bare) for mark in ";,"}
    best = max(counts, key=counts.__getitem__)
    return "\t" if best == " " and 2 * counts["\t"] > counts[" "] else best


def _cells(line: str, separator: str) -> list[str]:
    """With their quotation marks."""
    if '"' not in line or separator == " ":
        return line.split(separator)
    # Between tabs, a quotation mark is often a word, so `"<tab>"` is two cells.
    opening = '"(?!\t)' if separator == "\t" else ' *"'
    cell = f'{opening}{_INSIDE}"[ \r]*(?={separator}|$)|[^{separator}]*'
    return re.findall(f"{separator}({cell})", separator + line)


def _row(lines: Sequence[str], at: int, separator: str) -> tuple[list[str], int]:
    """The cells of the row that starts at this place, and the next row's place. A quoted cell may hold line breaks."""
    text, end = lines[at], at + 1
    cells = _cells(text, separator)
    if '"' not in text or separator == " ":
        return cells, end
    # A stray mark in plain tab-separated text must not swallow the next rows, so there the cell may hold no tab.
    candidates = cells[-1:] if separator == "\t" else cells
    if not any(_UNCLOSED.fullmatch(cell) for cell in candidates if separator != "\t" or cell != '"'):
        return cells, end
    for later in range(end, min(at + _MOST_LINES_IN_ROW, len(lines))):
        if separator == "\t" and "\t" in lines[later].partition('"')[0]:
            break
        text += f" {lines[later]}"
        if text.count('"') % 2 == 0:
            joined = _cells(text, separator)
            if all(_QUOTED.fullmatch(cell.strip()) for cell in joined if '"' in cell):
                return joined, later + 1
            break
    return cells, end
