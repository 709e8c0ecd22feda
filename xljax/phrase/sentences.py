"""Sentences of word numbers, stored end to end."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from xljax.data.ragged import spans

SYMBOLS = ("<unk>", "<s>", "</s>")  # the first words of every vocabulary; no text is cut into these
UNKNOWN, START, END = range(3)


def offsets_of(lengths: np.ndarray | Sequence[int]) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


@dataclasses.dataclass(frozen=True, eq=False)
class Sentences:
    tokens: np.ndarray  # int32
    offsets: np.ndarray  # where each starts, then the count of tokens

    @classmethod
    def of(cls, rows: Sequence[Sequence[int] | np.ndarray]) -> "Sentences":
        return cls(np.fromiter(chain.from_iterable(rows), np.int32), offsets_of(list(map(len, rows))))

    @classmethod
    def joined(cls, parts: Iterable["Sentences"]) -> "Sentences":
        parts = [cls.of([]), *parts]
        return cls(np.concatenate([p.tokens for p in parts]), offsets_of(np.concatenate([p.lengths for p in parts])))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[list[int]]:
        return (self.tokens[start:end].tolist() for start, end in pairwise(self.offsets))

    def __getitem__(self, chosen: np.ndarray | slice) -> "Sentences":
        lengths = self.lengths[chosen]
        return Sentences(self.tokens[spans(self.offsets[:-1][chosen], lengths)], offsets_of(lengths))

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def places(self) -> np.ndarray:
        """Each token's place in its sentence."""
        return np.arange(len(self.tokens)) - self.offsets[:-1].repeat(self.lengths)

    def room(self) -> np.ndarray:
        """For each token, how many there are from it to the end of its sentence."""
        return (self.offsets[1:].repeat(self.lengths) - np.arange(len(self.tokens))).astype(np.int32)

    def framed(self) -> "Sentences":
        """With START before each and END after it."""
        marks = np.resize(np.array([START, END], np.int32), 2 * len(self))
        return Sentences(np.insert(self.tokens, self.offsets.repeat(2)[1:-1], marks), offsets_of(self.lengths + 2))

    def sample(self, most: int, seed: int | Sequence[int]) -> "Sentences":
        """Up to `most`, in their order."""
        if len(self) <= most:
            return self
        return self[np.sort(np.random.default_rng(seed).choice(len(self), most, replace=False))]

    def cut(self, longest: int, stops: Sequence[int]) -> "Sentences":
        """Without the empty ones, and with long ones cut after `stops`, and then wherever they must be."""
        in_long = spans(self.offsets[:-1][self.lengths > longest], self.lengths[self.lengths > longest])
        offsets = np.union1d(self.offsets, in_long[np.isin(self.tokens[in_long], stops)] + 1)
        parts = -(-np.diff(offsets) // longest)
        starts = offsets[:-1].repeat(parts) + longest * spans(np.zeros_like(parts), parts)
        return Sentences(self.tokens, np.append(starts, len(self.tokens)))

    def hashes(self) -> np.ndarray:
        """One for each sentence that has words."""
        mixed = (self.tokens + (self.places() << 32)).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> 29
        return np.add.reduceat(mixed * np.uint64(0xBF58476D1CE4E5B9), self.offsets[:-1][self.lengths > 0])

    def padded(self, length: int) -> np.ndarray:
        """[sentence, place], clipped to `length`, with -1 after the words."""
        rows, kept = np.full((len(self), length), -1, np.int32), np.minimum(self.lengths, length)
        rows[np.arange(length) < kept[:, None]] = self.tokens[spans(self.offsets[:-1], kept)]
        return rows
