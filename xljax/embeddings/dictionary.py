"""Bilingual dictionaries: reading them, and finding their words among vectors."""

import csv
import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from xljax.data.text import read_lines
from xljax.embeddings.vectors import Vectors
from xljax.errors import InputError
from xljax.runtime.files import PathLike
from xljax.runtime.progress import log

Pair = tuple[str, str]


@dataclasses.dataclass(frozen=True)
class Dictionary:
    pairs: list[Pair]
    skipped: int = 0  # entries that are not one word a side
    name: str = "the dictionary"

    @classmethod
    def read(cls, path: PathLike) -> "Dictionary":
        """A pair on each line. A third field, if it is a number, is a score and is ignored."""
        path = Path(path).expanduser()
        rows = list(read_fields(path))
        pairs = [
            (row[0], row[1])
            for row in rows
            if (len(row) == 2 or (len(row) == 3 and _is_score(row[2]))) and " " not in row[0] + row[1]
        ]
        if not pairs:
            raise InputError(f"{path} has no pairs; write a word, a tab or space, and its translation on each line")
        if skipped := len(rows) - len(pairs):
            log.info("%s: %d entries that are not one word a side were skipped", path, skipped)
        return cls(pairs, skipped, str(path))

    @classmethod
    def of(cls, given: "DictionaryLike") -> "Dictionary":
        if isinstance(given, Dictionary):
            return given
        return cls(list(given)) if isinstance(given, Iterable) and not isinstance(given, str) else cls.read(given)

    def reversed(self) -> "Dictionary":
        return dataclasses.replace(self, pairs=[(target, source) for source, target in self.pairs])

    def rows(self, source: Vectors, target: Vectors) -> np.ndarray:
        """[pair, 2]: the rows of each distinct pair that both sides know. There is at least one."""
        known, backwards = self.known(source, target), self.known(target, source)
        if len(backwards) > 2 * len(known):
            raise InputError(
                f"{self.name} has {len(known)} known pairs as it stands and {len(backwards)} the other way round; "
                "put the source language first"
            )
        if not known:
            raise InputError(f"no pair of {self.name} is among both sides' words; check its languages")
        return np.unique(np.array(known, np.int32), axis=0)

    def known(self, source: Vectors, target: Vectors) -> list[tuple[int | None, int | None]]:
        found = ((source.find(word), target.find(translation)) for word, translation in self.pairs)
        return [pair for pair in found if None not in pair]


DictionaryLike = Dictionary | PathLike | Iterable[Pair]


def read_fields(path: Path) -> Iterator[list[str]]:
    """Each line that has text, cut at tabs, or else at ASCII spaces; in a `.csv` file, at commas or semicolons."""
    sheet, separator = ".csv" in map(str.lower, path.suffixes), ""
    for line in filter(str.strip, read_lines(path)):
        separator = separator or (";" if line.count(";") > line.count(",") or '";"' in line else ",")
        if sheet and "\t" not in line:
            fields = next(csv.reader([line[: csv.field_size_limit()].replace("\r", " ")], delimiter=separator), [])
        else:
            fields = [_unquoted(field) for field in line.split("\t" if "\t" in line.strip(" \t") else " ")]
        if fields := [text for field in fields if (text := field.strip(" \t\r"))]:
            yield fields


def _unquoted(field: str) -> str:
    return field[1:-1].replace('""', '"') if len(field) > 2 and field[0] == field[-1] == '"' else field


def _is_score(text: str) -> bool:
    # A whole number is more likely the last word of a phrase.
    return "." in text and text.lstrip("-").replace(".", "", 1).isdecimal()
