"""How alike the words of two languages are spelt, which finds names, numbers and cognates (Artetxe et al. 2019)."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import regex
from rapidfuzz import distance, process

from xljax.runtime.workers import cpu_count

_CHANCE = 0.3  # unrelated words are often this alike
_SIMILARITY = distance.Levenshtein.normalized_similarity
_ACCENT = regex.compile(r"[\u0300-\u036f]")


class Spelling:
    def __init__(self, source_words: Sequence[str], target_words: Sequence[str]) -> None:
        self._sides = [
            np.array([_ACCENT.sub("", unicodedata.normalize("NFD", word)) for word in words], object)
            for words in (source_words, target_words)
        ]

    def __call__(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """For each pair of word numbers, from 0 for no likeness to 1 for the same letters, by edit distance."""
        pairs = self._sides[0][sources].tolist(), self._sides[1][targets].tolist()
        return _above_chance(process.cpdist(*pairs, scorer=_SIMILARITY, workers=cpu_count()))

    def table(self) -> np.ndarray:
        """The same for every source word with every target word."""
        return _above_chance(process.cdist(*self._sides, scorer=_SIMILARITY, workers=cpu_count()))


def _above_chance(alike: np.ndarray) -> np.ndarray:
    return np.maximum(alike - _CHANCE, 0) / (1 - _CHANCE)
