"""A phrase table in arrays, and finding a text's phrases in it."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from xljax.data.ragged import spans
from xljax.phrase.sentences import Sentences, offsets_of
from xljax.runtime.files import write_arrays
from xljax.runtime.kernels import kernel

# Moses' four, which are logarithms; how many words are spelt alike; and 1 over the pair's count.
FEATURES = ("inverse_phrase", "inverse_lexical", "phrase", "lexical", "spelling", "rarity")
NONE = -1  # pads a phrase, and stands for one that the table lacks


@dataclasses.dataclass(frozen=True, eq=False)
class PhraseTable:
    sources: np.ndarray  # [phrase, word] distinct, by length and then in the order of their words
    offsets: np.ndarray  # where each one's translations start, then their count
    targets: np.ndarray  # [translation, word]
    features: np.ndarray  # [translation, feature]

    @classmethod
    def of(cls, sources: np.ndarray, targets: np.ndarray, features: np.ndarray) -> "PhraseTable":
        """From a row for each translation, whose sources are in the table's order."""
        is_new = np.ones(len(sources), bool)
        is_new[1:] = (sources[1:] != sources[:-1]).any(axis=1)
        offsets = np.append(np.flatnonzero(is_new), len(sources))
        return cls(sources[is_new].astype(np.int32), offsets, targets.astype(np.int32), features.astype(np.float32))

    def __len__(self) -> int:
        return len(self.targets)

    def rows(self, phrases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The translations of these phrases, and how many each has."""
        counts = self.offsets[phrases + 1] - self.offsets[phrases]
        return spans(self.offsets[phrases], counts), counts

    def find(self, text: Sentences) -> np.ndarray:
        """[token, length - 1]: the phrase that starts there, or NONE."""
        found = np.full((len(text.tokens), self.sources.shape[1]), NONE, np.int32)
        _find(self.sources, self._starts, text.tokens, text.room(), found)
        return found

    def backed_by(self, words: "PhraseTable") -> "PhraseTable":
        """With the entries of a table of single words, for the words that this one has no translation of."""
        singles = self.sources[: self._starts[0, -1], 0]
        missing = np.flatnonzero(~np.isin(words.sources[:, 0], singles))
        rows, counts = words.rows(missing)
        places = np.searchsorted(singles, words.sources[missing, 0])
        row_places = self.offsets[places].repeat(counts)

        def widened(phrases: np.ndarray) -> np.ndarray:
            return np.pad(phrases, [(0, 0), (0, self.sources.shape[1] - 1)], constant_values=NONE)

        return PhraseTable(
            np.insert(self.sources, places, widened(words.sources[missing]), axis=0),
            offsets_of(np.insert(np.diff(self.offsets), places, counts)),
            np.insert(self.targets, row_places, widened(words.targets[rows]), axis=0),
            np.insert(self.features, row_places, words.features[rows], axis=0),
        )

    def save(self, path: Path) -> None:
        write_arrays(path, {field.name: getattr(self, field.name) for field in dataclasses.fields(self)})

    @classmethod
    def load(cls, path: Path) -> "PhraseTable":
        return cls(**load_file(path))

    @functools.cached_property
    def _starts(self) -> np.ndarray:
        """[length - 1, word]: where the phrases of that length and first word start."""
        longest, words = self.sources.shape[1], int(self.sources[:, 0].max(initial=0)) + 2
        keys = self.sources[:, 0].astype(np.int64)
        for column in self.sources.T[1:]:
            keys += words * (column != NONE)
        return np.searchsorted(keys, np.arange(longest * words)).reshape(longest, words)


@kernel
def _find(sources: np.ndarray, starts: np.ndarray, tokens: np.ndarray, room: np.ndarray, found: np.ndarray) -> None:
    for at in range(len(tokens)):
        word = tokens[at]
        for last in range(min(room[at], len(starts)) if word + 1 < starts.shape[1] else 0):
            low, high = starts[last, word], starts[last, word + 1]
            while low < high:
                middle, same = (low + high) >> 1, 1
                while same <= last and sources[middle, same] == tokens[at + same]:
                    same += 1
                if same > last:
                    found[at, last] = middle
                    break
                if sources[middle, same] < tokens[at + same]:
                    low = middle + 1
                else:
                    high = middle
