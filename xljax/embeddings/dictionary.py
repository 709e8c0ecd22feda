"""Bilingual dictionaries: reading them, and finding their words among vectors."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from xljax.data.sheets import Row, filled, number, read_rows
from xljax.data.text import clean
from xljax.embeddings.vectors import Vectors
from xljax.errors import InputError
from xljax.runtime.files import PathLike
from xljax.runtime.progress import log

Pair = tuple[str, str]

_COLUMN_NAME = re.compile(
    r"(source|target|src|tgt|trg|word|term|translation|lang|language|column)([ _]?(word|term|language|\d))?"
    r"|en|de|es|fr|ja|ko|pt|ru|vi|zh"
    r"|english|arabic|chinese|french|german|italian|japanese|korean|portuguese|russian|spanish|thai|vietnamese"
    r"|英語|日本語|中文|français|deutsch|tiếng (anh|việt)"
)


@dataclasses.dataclass(frozen=True)
class Dictionary:
    pairs: list[Pair]
    skipped: int = 0  # entries that are not one word a side
    name: str = "the dictionary"

    @classmethod
    def read(cls, path: PathLike) -> "Dictionary":
        """A pair on each line, after an optional header. A number in a third field is a score, and is ignored."""
        path = Path(path).expanduser()
        entries = []
        for at, row in enumerate(read_rows(path)):
            if at == 0 and _is_header(row):
                log.info("%s: line %d is taken for a header", path, row.line)
            else:
                entries.append(_pair(row))
        pairs = list(filter(None, entries))
        if not pairs:
            raise InputError(
                f"{path}, line 1: no pairs from here on; write a word, a tab or space, and its translation on each line"
            )
        if skipped := len(entries) - len(pairs):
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


def _pair(row: Row) -> Pair | None:
    cells = filled(row)
    # Between spaces, a whole number is more likely the last word of a phrase.
    if len(cells) == 3 and number(cells[2]) is not None and (row.separator != " " or not cells[2].isdecimal()):
        cells = cells[:2]
    return (cells[0], cells[1]) if len(cells) == 2 and all(cells) and " " not in cells[0] + cells[1] else None


def _is_header(row: Row) -> bool:
    names = [clean(cell).lower() for cell in filled(row)[:2]]
    return len(set(names)) == 2 and all(map(_COLUMN_NAME.fullmatch, names))
