"""A bilingual lexicon from the links of an aligned text (after Artetxe et al. 2019)."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy import sparse

from xljax.phrase.links import AlignedText
from xljax.phrase.sentences import SYMBOLS
from xljax.phrase.spelling import Spelling
from xljax.runtime.files import write_arrays

_SPELLING = 3.0  # the logarithm of what the same spelling multiplies a pair's strength by


@dataclasses.dataclass(frozen=True, eq=False)
class Lexicon:
    words: tuple[Sequence[str], Sequence[str]]
    pairs: np.ndarray  # [pair, 2] of word numbers
    counts: np.ndarray  # of links

    @classmethod
    def of(cls, words: tuple[Sequence[str], Sequence[str]], texts: Iterable[AlignedText]) -> "Lexicon":
        links = sparse.csr_array((len(words[0]), len(words[1])), dtype=np.int64)
        for text in texts:
            pairs, _, counts = text.word_pairs()
            known = pairs.min(axis=1) >= len(SYMBOLS)
            links += sparse.csr_array((counts[known], pairs[known].T), shape=links.shape)
        found = links.tocoo()
        return cls(words, np.stack(found.coords, axis=1), found.data)

    def reversed(self) -> "Lexicon":
        return Lexicon((self.words[1], self.words[0]), self.pairs[:, ::-1], self.counts)

    def shares(self) -> np.ndarray:
        """Each pair's share of its first word: by the square of Dice's coefficient, raised by like spelling."""
        sources, targets = self.pairs.T
        totals = np.bincount(sources, self.counts)[sources] + np.bincount(targets, self.counts)[targets]
        strengths = np.square(self.counts / totals * np.exp(_SPELLING * Spelling(*self.words)(sources, targets)))
        return strengths / np.bincount(sources, strengths)[sources]

    def best(self) -> Iterator[tuple[str, str, float]]:
        """Each word, the most frequent first, with its best translation and that one's share."""
        shares = self.shares()
        order = np.lexsort((-shares, self.pairs[:, 0]))
        for at in order[np.flatnonzero(np.diff(self.pairs[order, 0], prepend=-1))]:
            yield self.words[0][self.pairs[at, 0]], self.words[1][self.pairs[at, 1]], float(shares[at])

    def save(self, path: Path) -> None:
        write_arrays(path, {"pairs": self.pairs, "counts": self.counts})

    @classmethod
    def load(cls, path: Path, words: tuple[Sequence[str], Sequence[str]]) -> "Lexicon":
        return cls(words, **load_file(path))
