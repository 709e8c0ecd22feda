"""Words with their vectors."""

import dataclasses
import functools

import numpy as np

from xljax.data.words import lower, normalise
from xljax.errors import InputError

SEARCHED_WORDS = 200_000  # CSLS takes time as the square of this


@dataclasses.dataclass(frozen=True, eq=False)
class Vectors:
    words: list[str]  # distinct, the most frequent first
    matrix: np.ndarray  # [word, dim] of float32

    def __post_init__(self) -> None:
        if self.matrix.ndim != 2 or len(self.matrix) != len(self.words):
            raise ValueError(f"{len(self.words)} words need as many rows, not a matrix of {self.matrix.shape}")

    @classmethod
    def bare(cls, words: list[str]) -> "Vectors":
        """Of no dimensions, for finding words before they have vectors."""
        return cls(words, np.empty((len(words), 0), np.float32))

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return self.find(word) is not None

    def __getitem__(self, word: str) -> np.ndarray:
        if (row := self.find(word)) is None:
            raise KeyError(word)
        return self.matrix[row]

    @property
    def dim(self) -> int:
        return self.matrix.shape[1]

    @functools.cached_property
    def rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    @functools.cached_property
    def _rows_by_normal_form(self) -> dict[str, int]:
        return {normalise(word, "ja"): row for word, row in reversed(self.rows.items()) if not word.isascii()}

    def find(self, word: str) -> int | None:
        """The row of a word as it is written, or else in lower case, or else in another Unicode form."""
        for form in (word, lower(word)):
            if form in self.rows:
                return self.rows[form]
        if word.isascii():
            return None
        # Japanese has the widest normalisation.
        for form in (normalise(word, "ja"), lower(normalise(word, "ja"))):
            if (row := self.rows.get(form, self._rows_by_normal_form.get(form))) is not None:
                return row
        return None

    def first(self, words: int) -> "Vectors":
        return self if len(self) <= words else Vectors(self.words[:words], self.matrix[:words])


def require_same_width(source: Vectors, target: Vectors) -> None:
    if source.dim != target.dim:
        raise InputError(
            f"the source vectors have {source.dim} dimensions and the target's have {target.dim}; "
            "make both with the same --dim"
        )
