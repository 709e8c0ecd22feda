"""Lists and tables that are read whole, as people and spreadsheets save them."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from xljax.data.cells import cut, unquoted, usual_separator, without_hint
from xljax.data.text import decode_line, opened
from xljax.errors import InputError

MAX_BYTES, MAX_LINES = 500_000_000, 5_000_000


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at the end
    separator: str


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
    if raw.count(b"\r") > 2 * raw.count(b"\n"):  # Excel's Macintosh formats end lines with CR alone
        raw = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = raw.removesuffix(b"\n").split(b"\n") if raw else []
    return [decode_line(line.rstrip(b"\r"), name, number) for number, line in enumerate(lines, 1)]


def read_rows(path: Path, *, sentences: bool = False) -> Iterator[Row]:
    """Each row that has text, cut at tabs, ASCII spaces, semicolons or commas.

    `sentences` hold all of those, so a table of them is cut as its header is, and never at spaces.
    """
    lines = list(without_hint(read_whole(path)))
    sample = islice(filter(str.strip, lines), 1 if sentences else None)
    usual = usual_separator(sample, spaces=not sentences and ".csv" not in map(str.lower, path.suffixes))
    for first, cells in cut(lambda: lines, "\t" if usual == " " else usual, str(path)):
        separator = "\t" if usual == " " else usual
        # One file may have both tabs and spaces between its cells.
        if not sentences and separator == "\t" and len(cells if usual == "\t" else [*filter(str.strip, cells)]) == 1:
            separator, cells = " ", [unquoted(word) for cell in cells for word in cell.split(" ")]
        cells = [cell.replace("\n", " ").strip(" \t\r") for cell in cells]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield Row(first, cells, separator)


def filled(row: Row) -> list[str]:
    """The cells, without the empty ones that only indent or line up the others."""
    if row.separator in " \t":
        return list(filter(None, row.cells))
    return row.cells[next(at for at, cell in enumerate(row.cells) if cell) :]


def number(cell: str) -> float | None:
    """With a decimal point or a decimal comma."""
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
