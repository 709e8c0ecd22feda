"""TSV and CSV, with a column for each language."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from xljax.data import languages
from xljax.data.cells import cut, usual_separator, without_hint
from xljax.data.exports import Row
from xljax.data.formats import columns
from xljax.data.text import clean, read_lines
from xljax.errors import InputError

_SAMPLE = 200
_CODE, _REGION = "[a-z]{2,3}", "(?:_[a-z0-9]{2,4})?"


def read(files: Sequence[Path], directions: str) -> tuple[list[str], Iterator[Row]]:
    tables = [_table(path, directions) for path in files]
    if any(codes != tables[0][0] for codes, _ in tables):
        raise InputError(f"{files[0]} and the other parts of it have different columns; make them alike")
    return tables[0][0], chain.from_iterable(rows for _, rows in tables)


def _table(path: Path, directions: str) -> tuple[list[str], Iterator[Row]]:
    def lines() -> Iterator[str]:
        return without_hint(read_lines(path))

    separator = _separator(lines, directions) if ".csv" in map(str.lower, path.suffixes) else "\t"
    cells = ((number, _trimmed(row)) for number, row in cut(lines, separator, str(path)))
    start = list(islice(cells, _SAMPLE))
    while start and not start[0][1]:
        del start[0]
    if not start:
        raise InputError(f"{path} has no text; remove it or fill it")
    first, document = start[0][1], None
    places, named = columns.language_columns(first, directions), _pair_in_name(path, directions)
    # A pair of sentences such as "No, Non" reads as codes too.
    if named and places and not _count_asked(places, f"{directions} {' '.join(named)}"):
        if _count_asked(named, directions) < 2:
            raise InputError(f"{path}: its name and its first row give different languages; set data.directions")
        places = {}
    if places:
        document, width, start = columns.document_column(first), len(first), start[1:]
    else:
        start = start[columns.names_sides(first) :]
        named = named[::-1] if clean(first[0]).lower() in ("target", "tgt", "trg") else named
        codes = _unlabelled(path, [row for _, row in start], named, directions)
        places, width = {code: at for at, code in enumerate(codes)}, len(codes)

    def rows() -> Iterator[Row]:
        blanks, name = 0, ""
        for number, row in chain(start, cells):
            if len(row) > width:
                raise InputError(
                    f"{path}, line {number}: {len(row)} columns, not {width}; "
                    "quote a sentence that holds the separator, or name the languages' columns in a first row"
                )
            if not row:
                blanks += 1  # kept only if text follows, since spreadsheets end in empty rows
                continue
            yield from [(name, [""] * len(places))] * blanks
            row += [""] * (width - len(row))
            # A sheet often names a document only on its first row.
            blanks, name = 0, "" if document is None else row[document] or name
            yield name, [row[at] for at in places.values()]

    return list(places), rows()


def _separator(lines: Callable[[], Iterator[str]], directions: str) -> str:
    """Where the comma is the decimal mark, spreadsheets use semicolons. A header settles which it is."""
    header = next(filter(str.strip, lines()), "").replace('"', "")
    marks = (mark for mark in ",;\t" if columns.language_columns(header.split(mark), directions))
    return next(marks, None) or usual_separator(lines())


def _trimmed(row: list[str]) -> list[str]:
    while row and not clean(row[-1]):
        row.pop()
    return row


def _count_asked(codes: Iterable[str], directions: str) -> int:
    asked = {languages.base(code) for code in re.findall(r"[a-z]\w*", directions.lower())}
    return sum(languages.base(code) in asked for code in codes)


def _pair_in_name(path: Path, directions: str) -> list[str]:
    """An underscore may join two languages, or a language and its region. Only `directions` can show a region."""

    def pairs(code: str, joint: str) -> list[list[str]]:
        found = re.findall(rf"(?<![a-z])(?=({code}){joint}({code})(?![a-z]))", path.name.lower())
        return [[a, b] for a, b in found if a != b and all(columns.language(code, directions) for code in (a, b))]

    asked = [pair for pair in pairs(_CODE + _REGION, "-") if _count_asked(pair, directions) == 2]
    return next(iter(asked or pairs(_CODE, "-")[::-1] or pairs(_CODE, "_")[::-1]), [])


def _unlabelled(path: Path, sample: Sequence[Sequence[str]], named: list[str], directions: str) -> list[str]:
    """The two languages, in order, from the file's name or else from the columns' scripts."""
    if max(map(len, sample), default=2) < 2:
        raise InputError(f"{path} has one column; put a tab between the languages or, in a .csv file, a comma")
    if named:
        return named
    # The order of `directions` says nothing of the file's: the same file serves both ways.
    asked = list(dict.fromkeys(re.findall(r"[a-z]+", directions.lower())))
    unspaced = [languages.is_mostly_unspaced("".join(row[at] for row in sample if len(row) > at)) for at in (0, 1)]
    for codes in (asked, asked[::-1]):
        if sum(unspaced) == 1 and unspaced == [languages.base(code) in languages.UNSPACED for code in codes]:
            return codes
    example = asked if len(asked) == 2 else ["en", "vi"]
    raise InputError(
        f"{path} does not say which language is in which column; add a first row such as {' and '.join(example)}, "
        f"or name it like {path.name.partition('.')[0]}.{'-'.join(example)}{''.join(path.suffixes[-1:])}"
    )
