"""Which files hold which split, going by their names."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from xljax.data.exports import Row
from xljax.data.formats import pairs, records, tables
from xljax.errors import InputError

Read = Callable[[Sequence[Path], str], tuple[Sequence[str], Iterable[Row]]]  # files, directions -> languages, rows

_READERS: dict[str, Read] = {
    **dict.fromkeys((".tsv", ".tab", ".csv", ".txt"), tables.read),
    **dict.fromkeys((".jsonl", ".json", ".ndjson", ".parquet"), records.read),
}
_REMEDIES = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), 'save the sheet as "CSV UTF-8"'),
    **dict.fromkeys((".tar", ".tgz", ".bz2", ".xz", ".7z", ".zst"), "unpack it first"),
    ".tmx": "fetch it in Moses' format instead",
}
_SPLIT_WORDS = {
    "train": r"train(ing)?",
    "dev": r"(news)?dev(elopment)?|val(id(ation)?)?",
    "test": r"(news|dev)?test(ing)?|tst",
}
_SHARD = re.compile(r"-\d+-of-\d+.*")


class Source(NamedTuple):
    files: list[Path]
    read: Read


def named(path: Path) -> Source | None:
    """A table, or the files whose names are `path` and a language."""
    if path.is_file():
        kind = _kind(path)
        if kind in _READERS and not (kind == ".txt" and pairs.stem_of(path) in _pairs(path.parent)):
            return Source([path], _READERS[kind])
        remedy = _REMEDIES.get(kind, "give its folder, or a .tsv, .csv, .jsonl, .parquet or .zip file")
        raise InputError(f"{path} is not a corpus that can be read; {remedy}")
    return _pairs(path.parent).get(path.name) if path.parent.is_dir() else None


def in_folder(folder: Path, taken: Collection[str], unnamed: str) -> dict[str, Source]:
    """By split, but for those that are `taken` by `SPLIT.LANG` files. Beside such, a name must be just a split's."""
    strict = not {"train", "mono"}.isdisjoint(taken)
    paired = _pairs(folder)
    found, sides = list(paired.items()), {file for source in paired.values() for file in source.files}
    shards: dict[tuple[str, str], list[Path]] = {}
    for path in _files(folder):
        stem, kind = _SHARD.sub("", Path(path.name.removesuffix(".gz")).stem), _kind(path)
        # Most .txt and .json files are notes on a corpus.
        if kind in _READERS and path not in sides and (kind not in (".txt", ".json") or (_split(stem) and not strict)):
            shards.setdefault((stem, kind), []).append(path)
    found += [(stem, Source(files, _READERS[kind])) for (stem, kind), files in shards.items()]

    by_split: dict[str | None, list[Source]] = {}
    for stem, source in found:
        by_split.setdefault(_split(stem, whole=strict), []).append(source)
    if (rest := by_split.pop(None, None)) and not strict:
        by_split.setdefault(unnamed, rest)
    chosen = {split: sources for split, sources in by_split.items() if split and split not in taken}
    for split, (first, *others) in chosen.items():
        if others:
            raise InputError(f"{first.files[0]} and {others[0].files[0]} could each be the {split} set; move one away")
    if not (chosen or taken) and (unread := [path for path in _files(folder) if _kind(path) in _REMEDIES]):
        named(unread[0])
    return {split: source for split, (source,) in sorted(chosen.items())}


def _split(stem: str, *, whole: bool = False) -> str | None:
    words = [stem.lower()] if whole else re.findall("[a-z]+", stem.lower())
    splits = (split for word in words[::-1] for split, pattern in _SPLIT_WORDS.items() if re.fullmatch(pattern, word))
    return next(splits, None)


def _pairs(folder: Path) -> dict[str, Source]:
    return {stem: Source(files, pairs.read) for stem, files in pairs.grouped(_files(folder)).items()}


def _files(folder: Path) -> list[Path]:
    # Office and macOS leave hidden twins beside a file.
    return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith((".", "~$")))


def _kind(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).suffix.lower()
