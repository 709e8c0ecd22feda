"""Whole words as ids, for a model that has a vocabulary for each of two languages."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from xljax.data.languages import Direction
from xljax.data.symbols import EOS, FIRST_TAG, FIRST_WORD, RARE_WORD
from xljax.phrase.sentences import Sentences
from xljax.phrase.typography import Typography
from xljax.phrase.vocabulary import Vocabulary
from xljax.runtime.files import read_json, write_json

FOLDER = "words"
_SYMBOLS = ("<pad>", "<s>", "</s>", "<unk>", "<s>", "<s>", "<rare>")
_LIST = "model-words.json"


@dataclasses.dataclass(frozen=True, eq=False)
class Words:
    """One language's. Text is read in lower case, and written as its corpus writes it."""

    typography: Typography
    words: list[str]

    @functools.cached_property
    def pieces(self) -> list[str]:
        return [*_SYMBOLS, *self.words]

    def encode(self, lines: Sequence[str]) -> list[np.ndarray]:
        """Each line's ids, then EOS."""
        cutter, ids = self.typography.vocabulary.tokenizer, self._ids

        @functools.cache
        def of_chunk(chunk: str) -> list[int]:
            return ids[self.typography.vocabulary.numbers(cutter.forms_of(chunk))].tolist()

        rows = ([found for chunk in cutter.chunks(line) for found in of_chunk(chunk)] for line in lines)
        return [np.array([*row, EOS], np.int32) for row in rows]

    def decode(self, ids: Iterable[int]) -> str:
        numbers = [self._numbers[found - FIRST_WORD] for found in ids if found >= FIRST_WORD]
        return self.typography.write(Sentences.of([numbers]), {})[0] if numbers else ""

    @functools.cached_property
    def _numbers(self) -> np.ndarray:
        """Each word's place among all of the corpus's."""
        return self.typography.vocabulary.numbers(self.words)

    @functools.cached_property
    def _ids(self) -> np.ndarray:
        ids = np.full(len(self.typography.vocabulary), RARE_WORD, np.int32)
        ids[self._numbers] = FIRST_WORD + np.arange(len(self.words))
        return ids


@dataclasses.dataclass(frozen=True, eq=False)
class WordPair:
    """Stands where a `Tokenizer` does."""

    languages: dict[str, Words]

    def __len__(self) -> int:
        return max(len(words.pieces) for words in self.languages.values())

    @property
    def sizes(self) -> np.ndarray:
        return np.zeros(len(self), np.int32)

    def lead(self, direction: Direction) -> int:
        return FIRST_TAG + list(self.languages).index(direction.source)

    def of(self, language: str) -> Words:
        return self.languages[language]

    def save(self, run: Path) -> None:
        for name, words in self.languages.items():
            words.typography.vocabulary.save(run / FOLDER / name)
            words.typography.save(run / FOLDER / name)
        write_json(run / FOLDER / _LIST, {name: words.words for name, words in self.languages.items()})

    @staticmethod
    def is_saved(run: Path) -> bool:
        return (run / FOLDER / _LIST).exists()

    @classmethod
    def load(cls, run: Path) -> "WordPair":
        def typography(name: str) -> Typography:
            return Typography.load(run / FOLDER / name, Vocabulary.load(run / FOLDER / name))

        return cls({name: Words(typography(name), words) for name, words in read_json(run / FOLDER / _LIST).items()})
