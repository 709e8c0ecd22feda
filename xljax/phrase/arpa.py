"""Language models as ARPA text, whose logarithms are to base 10."""

import functools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.compute

from xljax.data.text import read_blocks
from xljax.errors import InputError
from xljax.phrase import text_columns
from xljax.phrase.language_model import LanguageModel, Ngrams
from xljax.phrase.sentences import END, START, UNKNOWN
from xljax.phrase.text_columns import Column, joined, strings
from xljax.runtime.files import atomic

_TO_NATURAL = np.float32(math.log(10))
_NO_UNKNOWN = -100  # the score of an unknown word in a model that has none, as in KenLM
_BLOCK_BYTES = 1 << 23
_HEADING = re.compile(r"^[ \t]*\\(data\\|end\\|\d+-grams:)[ \t\r]*$", re.MULTILINE)

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # [n-gram, word] numbers or -1; scores; back-offs


def write_arpa(path: Path, model: LanguageModel, words: Sequence[str]) -> None:
    spellings, levels = strings(words), list(model.levels())

    def lines(length: int, rows: slice) -> Column:
        level, columns, places = levels[length - 1], [], rows
        for shorter in reversed(levels[:length]):
            columns.append(shorter.words[places])
            places = shorter.prefixes[places]
        ngrams = text_columns.phrases(spellings, np.stack(columns[::-1]).T)
        backoffs = [strings(level.backoffs[rows] / _TO_NATURAL)] if length < len(levels) else []
        return joined([strings(level.scores[rows] / _TO_NATURAL), ngrams, *backoffs], "\t")

    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write("".join(["\\data\\\n", *(f"ngram {n}={size}\n" for n, size in enumerate(model.sizes, 1))]).encode())
        for length, size in enumerate(model.sizes, 1):
            file.write(f"\n\\{length}-grams:\n".encode())
            file.writelines(text_columns.blocks(size, functools.partial(lines, length)))
        file.write(b"\n\\end\\\n")


def read_arpa(path: Path, words: Sequence[str]) -> LanguageModel:
    """For a vocabulary that starts with SYMBOLS. A word that the file lacks scores as its `<unk>` does."""
    spellings, heading = strings(words), ""
    stated: dict[int, int] = {}
    found: dict[int, list[Rows]] = {}
    for heading, text, line in _sections(path):
        if heading == "data\\":
            stated |= {int(n): int(size) for n, size in re.findall(r"ngram\s+(\d+)\s*=\s*(\d+)", text)}
        elif heading.endswith("grams:"):
            length = int(heading.partition("-")[0])
            if length not in stated:
                raise InputError(f"{path}, line {line}: the header gives no count of {length}-grams; make it again")
            found.setdefault(length, []).append(_parse(text, length, spellings, path, line))
    if not stated or sorted(stated) != list(range(1, len(stated) + 1)):
        raise InputError(f"{path} is not an ARPA file: it has no \\data\\ header with a count for each length")
    sizes = {length: sum(len(rows[0]) for rows in parts) for length, parts in found.items()}
    if sizes != stated or heading != "end\\":
        raise InputError(f"{path} does not have the n-grams that its header counts, and then \\end\\; make it again")
    levels: list[Ngrams] = []
    for length in sorted(found):
        rows, scores, backoffs = map(np.concatenate, zip(*found.pop(length), strict=True))
        known = (rows >= 0).all(axis=1)
        parts = rows[known], scores[known] * _TO_NATURAL, backoffs[known] * _TO_NATURAL * (length < len(stated))
        levels.append(_longer(path, levels, *parts) if levels else _unigrams(path, len(words), *parts))
    return LanguageModel.of(levels)


def _sections(path: Path) -> Iterator[tuple[str, str, int]]:
    """The text in pieces, each with the heading that it is under and the number of its first line."""
    heading, line = "", 1
    for block in read_blocks(path, _BLOCK_BYTES):
        parts = _HEADING.split(block) if "\\" in block else [block]
        for heading, text in zip([heading, *parts[1::2]], parts[::2], strict=True):  # noqa: B020 (it carries over)
            yield heading, text, line
            line += text.count("\n")


def _parse(text: str, length: int, spellings: Column, path: Path, first_line: int) -> Rows:
    lines = pyarrow.compute.ascii_trim_whitespace(pyarrow.compute.split_pattern(strings([text]), "\n").flatten())
    filled = np.flatnonzero(pyarrow.compute.binary_length(lines).to_numpy())
    split = pyarrow.compute.ascii_split_whitespace(lines.take(filled))
    fields, starts, counts = split.flatten(), split.offsets.to_numpy()[:-1], np.diff(split.offsets.to_numpy())
    numbers, has_backoff = np.full((2, len(starts)), np.nan, np.float32), counts == length + 2
    whole = has_backoff | (counts == length + 1)
    numbers[0, whole], numbers[1] = _floats(fields.take(starts[whole])), 0
    numbers[1, has_backoff] = _floats(fields.take(starts[has_backoff] + length + 1))
    numbers = np.maximum(numbers, _NO_UNKNOWN)  # some tools write -inf
    if len(wrong := np.flatnonzero(~(numbers[0] <= 0) | ~np.isfinite(numbers[1]))):
        raise InputError(
            f"{path}, line {first_line + filled[wrong[0]]}: not a logarithm of a probability, {length} words "
            "and perhaps a back-off; make the file again"
        )
    spelt = fields.take((starts[:, None] + np.arange(1, length + 1)).ravel())
    return pyarrow.compute.index_in(spelt, spellings).fill_null(-1).to_numpy().reshape(-1, length), *numbers


def _floats(column: Column) -> np.ndarray:
    """NaN for what is not a number."""
    is_number = pyarrow.compute.match_substring_regex(column, r"^(-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|-inf)$")
    return pyarrow.compute.if_else(is_number, column, "nan").cast(pyarrow.float32()).to_numpy()


def _unigrams(path: Path, size: int, rows: np.ndarray, scores: np.ndarray, backoffs: np.ndarray) -> Ngrams:
    words = rows[:, 0]
    if not np.isin([START, END], words).all():
        raise InputError(f"{path} lacks <s> or </s>; give a model of sentences")
    unknown = scores[words == UNKNOWN][0] if UNKNOWN in words else _NO_UNKNOWN * _TO_NATURAL
    level = Ngrams(np.zeros(size, np.int32), np.arange(size), np.full(size, unknown), np.zeros(size))
    level.scores[words], level.backoffs[words] = scores, backoffs
    return level


def _longer(path: Path, levels: list[Ngrams], rows: np.ndarray, scores: np.ndarray, backoffs: np.ndarray) -> Ngrams:
    prefixes = rows[:, 0].astype(np.int64)
    for level, words in zip(levels[1:], rows.T[1:], strict=False):
        keys, wanted = np.append(level.prefixes << 32 | level.words, np.iinfo(np.int64).max), prefixes << 32 | words
        prefixes = np.searchsorted(keys, wanted)
        if (keys[prefixes] != wanted).any():
            raise InputError(
                f"{path} has {rows.shape[1]}-grams whose first words are no n-gram; make it without pruning"
            )
    _, order = np.unique(prefixes << 32 | rows[:, -1], return_index=True)
    return Ngrams(prefixes[order], rows[order, -1], scores[order], backoffs[order])
