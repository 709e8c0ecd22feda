"""A corpus: a folder of line-aligned `SPLIT.LANG` files."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from xljax.data import languages
from xljax.data.languages import Direction
from xljax.data.text import clean, read_lines
from xljax.errors import InputError

SPLITS = ("train", "dev", "test")
NOT_LANGUAGES = {
    "bak",
    "csv",
    "idx",
    "ids",
    "log",
    "md",
    "old",
    "tab",
    "tar",
    "tmp",
    "tmx",
    "tsv",
    "txt",
    "xls",
    "xml",
    "zip",
}


def line_hashes(lines: Iterable[str]) -> np.ndarray:
    digests = (hashlib.blake2b(line.encode(), digest_size=8).digest() for line in lines)
    return np.fromiter((int.from_bytes(digest) for digest in digests), np.uint64)


@dataclasses.dataclass(frozen=True, eq=False)
class Text:
    """One language's side of a split. Iterating streams its clean lines from disk."""

    path: Path
    language: str
    respace: Callable[[str], str] = str

    def __iter__(self) -> Iterator[str]:
        return (self.respace(clean(line)) for line in read_lines(self.path))

    @functools.cached_property
    def hashes(self) -> np.ndarray:
        """One for each clean line, to count lines and find repeats without holding the text."""
        return line_hashes(map(clean, read_lines(self.path)))

    @property
    def filled(self) -> np.ndarray:
        return self.hashes != line_hashes([""])[0]

    def __len__(self) -> int:
        return len(self.hashes)


@dataclasses.dataclass(frozen=True, eq=False)
class Joined(Text):
    """Several files of one language, end to end."""

    parts: Sequence[Text] = ()

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.parts)

    @functools.cached_property
    def hashes(self) -> np.ndarray:
        return np.concatenate([part.hashes for part in self.parts])


def corpus_files(folder: Path, splits: Collection[str]) -> dict[tuple[str, str], Path]:
    """The files of these splits, by split and by language code or "docids"."""
    if not folder.is_dir():
        example = "train" if "train" in splits else "mono"
        raise InputError(f"{folder}: no such folder; a corpus is a folder of files like {example}.ja and {example}.vi")
    files: dict[tuple[str, str], Path] = {}
    for path in sorted(folder.iterdir()):
        split, _, code = path.name.removesuffix(".gz").partition(".")
        key = split.lower(), languages.normalise(code)
        if key[0] in splits and (key[1] == "docids" or (languages.is_code(code) and key[1] not in NOT_LANGUAGES)):
            if key in files:
                raise InputError(f"{files[key]} and {path} are the same side of {split}; remove one")
            files[key] = path
    return files


class Corpus:
    def __init__(self, folder: Path, splits: Collection[str] = SPLITS) -> None:
        self.folder, self._files = folder, corpus_files(folder, splits)
        codes = self._codes("train") or sorted({code for split in splits for code in self._codes(split)})
        if "train" in splits and len(self._codes("train")) < 2:
            raise InputError(f"{folder}: needs train.LANG files for two languages, such as train.ja and train.vi")
        self.languages = languages.shortest_names(codes)
        self._texts: dict[Path, Text] = {}

    def _codes(self, split: str) -> list[str]:
        return [code for part, code in self._files if part == split and code != "docids"]

    def directions(self, names: str) -> list[Direction]:
        return languages.parse_directions(names, self.languages, str(self.folder))

    def text(self, split: str, language: str) -> Text | None:
        code = languages.find(language, self._codes(split))
        # One variety never stands in for another that the corpus also has.
        if code is None or (code != language and code in self.languages):
            return None
        path = self._files[split, code]
        return self._texts.setdefault(path, Text(path, language))

    def sides(self, split: str, direction: Direction) -> tuple[Text, Text] | None:
        """The source and target of a split, checked against each other; None if there is no such split."""
        source, target = self.text(split, direction.source), self.text(split, direction.target)
        if source is None or target is None:
            if (lone := target if source is None else source) is not None and len(self.languages) == 2:
                missing = direction.source if source is None else direction.target
                raise InputError(f"{lone.path} has no other side; add {split}.{missing} or remove it")
            return None
        require_aligned(source.path, len(source), target.path, len(target))
        return (source, target) if len(source) or split == "train" else None

    def document_offsets(self, split: str, text: Text) -> np.ndarray:
        """The line at which each document starts, then the line count. Without docids there is one document."""
        path = self._files.get((split, "docids"))
        if path is None:
            return np.array([0, len(text)])
        ids = read_docids(path)
        require_aligned(path, len(ids), text.path, len(text))
        return np.r_[0, np.flatnonzero(ids[1:] != ids[:-1]) + 1, len(ids)]


def read_docids(path: Path) -> np.ndarray:
    return line_hashes(map(clean, read_lines(path)))


def require_aligned(first: Path | str, first_count: int, second: Path | str, second_count: int) -> None:
    if first_count != second_count:
        raise InputError(
            f"{first} has {first_count} lines but {second} has {second_count}; "
            "line N of one must belong with line N of the other"
        )
