"""Moses' and OPUS's format: line-aligned files named `STEM.LANG`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from pathlib import Path

from xljax.data import languages
from xljax.data.corpus import NOT_LANGUAGES, require_aligned
from xljax.data.exports import Row
from xljax.data.formats.columns import language
from xljax.data.text import read_lines
from xljax.errors import InputError

_IDS = ("docids", "ids")  # OPUS's .ids has each line's document in its first column


def _parts(path: Path) -> tuple[str, str]:
    name = path.name.removesuffix(".gz")
    if not name.lower().endswith(".txt"):
        stem, _, code = name.rpartition(".")
        return stem, languages.normalise(code)
    if (pair := re.search(r"\.([a-z]{2})-[a-z]{2}\.txt$", name)) and language(pair[1]):
        return name, ""  # a table of both languages
    found = re.fullmatch(r"(?:(.*?)[._-])??([a-zA-Z]{2,3}(?:[_-][A-Z]{2})?)", name[: -len(".txt")])
    return (found[1] or "", languages.normalise(found[2])) if found and language(found[2]) else (name, "")


def stem_of(path: Path) -> str:
    return _parts(path)[0]


def grouped(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """By stem, the files of those that have two languages or more."""
    groups: dict[str, list[Path]] = {}
    for path in paths:
        stem, code = _parts(path)
        if code in _IDS or (languages.is_code(code) and code not in NOT_LANGUAGES):
            groups.setdefault(stem, []).append(path)
    return {stem: files for stem, files in groups.items() if sum(bool(language(_parts(f)[1], stem)) for f in files) > 1}


def read(files: Sequence[Path], directions: str) -> tuple[list[str], Iterator[Row]]:
    sides: dict[str, Path] = {}
    for path in files:
        stem, code = _parts(path)
        if (code in _IDS or language(code, f"{stem} {directions}")) and sides.setdefault(code, path) != path:
            raise InputError(f"{sides[code]} and {path} are the same side of {stem}; remove one")
    (first, count), *others = ((path, sum(1 for _ in read_lines(path))) for path in sides.values())
    for other in others:
        require_aligned(first, count, *other)
    ids = next(iter([sides.pop(name) for name in _IDS if name in sides]), None)
    documents = (line.partition("\t")[0] for line in read_lines(ids)) if ids else repeat("", count)
    return list(sides), zip(documents, zip(*map(read_lines, sides.values()), strict=True), strict=True)
