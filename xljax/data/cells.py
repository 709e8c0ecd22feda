"""The cells of TSV and CSV text, as programs and spreadsheets write them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from xljax.errors import InputError

_SAMPLED_LINES = 100
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_CELL = r'"(?:[^"]|"")*+"|[^"\t]*+'
_ROW, _CELLS = re.compile(rf"(?:{_CELL})(?:\t(?:{_CELL}))*+"), re.compile(rf"(?:^|\t)({_CELL})")
_NEEDLESS, _TEXT = re.compile(r'"[^"\t\n,;]*"'), re.compile(r"[^\d\s.,-]")


def without_hint(lines: Iterable[str]) -> Iterator[str]:
    """Blanks a first line such as `sep=;`, which is a hint to Excel."""
    rest = iter(lines)
    yield from ("" if re.fullmatch("sep=.", line) else line for line in islice(rest, 1))
    yield from rest


def usual_separator(lines: Iterable[str], *, spaces: bool = False) -> str:
    """The one that most lines have outside quotation marks. Of equals, the least likely to be part of a cell."""
    sample = list(islice(filter(str.strip, lines), _SAMPLED_LINES))
    bare = [_QUOTED.sub("x", line) for line in sample]
    counts = {"\t": sum("\t" in line.strip(" \t") for line in bare)}
    if spaces:
        counts[" "] = sum(" " in line.strip(" \t") or "\t" in line.strip(" \t") for line in sample)
    counts |= {mark: sum(mark in line for line in bare) for mark in ";,"}
    best = max(counts, key=counts.__getitem__)
    return "\t" if best == " " and 2 * counts["\t"] > counts[" "] else best


def cut(lines: Callable[[], Iterable[str]], separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells. `lines` may be called twice."""
    if separator == "\t" and not _has_quoted_cells(lines()):
        yield from enumerate((line.split("\t") for line in lines()), 1)
        return
    ended = (line.replace("\r", " ") + "\n" for line in lines())
    reader, number = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {number}: a quotation mark is never closed, or not where its cell ends ({error}); "
            "put the whole cell in them, and double those inside it"
        ) from None


def unquoted(cell: str) -> str:
    match = cell.startswith('"') and _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def _has_quoted_cells(lines: Iterable[str]) -> bool:
    """Whether every quotation mark in TSV text is as a spreadsheet would write it. If not, all are text."""
    row, widths, quoted, spanning, needless, bare = "", set(), False, False, False, False
    for line in lines:
        row += line
        if row.count('"') % 2 and len(row) < csv.field_size_limit():
            row += "\n"
            continue
        if not _ROW.fullmatch(row):
            return False
        cells, quoted = _CELLS.findall(row), quoted or '"' in row
        # It quotes either the cells that need it, or all that hold text.
        needless = needless or any(map(_NEEDLESS.fullmatch, cells))
        bare = bare or any(cell[:1] != '"' and _TEXT.search(cell) for cell in cells)
        spanning = spanning or "\n" in row or row.count("\t") >= len(cells)
        widths |= {len(cells)} if row else set()
        row = ""
    return quoted and not row and not (spanning and len(widths) > 1) and not (needless and bare)
