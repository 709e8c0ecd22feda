"""Numbers the distinct n-grams of a text, by sorting."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xljax.data.ragged import sorted_with_order
from xljax.phrase.sentences import Sentences


class Level(NamedTuple):
    """The n-grams of one length, in the order of their words. Single words are the whole vocabulary."""

    at: np.ndarray  # [token] the n-gram that starts there, or -1
    counts: np.ndarray
    prefixes: np.ndarray  # in the level before, all but the last word
    suffixes: np.ndarray  # all but the first
    words: np.ndarray  # the last


def levels(text: Sentences, vocabulary: int, order: int) -> Iterator[Level]:
    tokens, room, none = text.tokens, text.room(), np.zeros(vocabulary, np.int32)
    level = Level(tokens, np.bincount(tokens, minlength=vocabulary), none, none, np.arange(vocabulary, dtype=np.int32))
    numbers, starts = sorted_with_order(tokens)
    yield level
    for length in range(2, order + 1):
        # The shorter n-grams are in order, so a stable sort by the word before them orders the longer ones.
        fits = room[starts - 1] >= length
        starts, suffixes = starts[fits] - 1, numbers[fits]
        firsts, moves = sorted_with_order(tokens[starts])
        starts, suffixes = starts[moves], suffixes[moves]
        is_new = np.ones(len(starts), bool)
        is_new[1:] = (firsts[1:] != firsts[:-1]) | (suffixes[1:] != suffixes[:-1])
        numbers, new = is_new.cumsum(dtype=np.int32) - 1, np.flatnonzero(is_new)
        at = np.full(len(tokens), -1, np.int32)
        at[starts] = numbers
        counts, examples = np.diff(new, append=len(starts)), starts[new]
        level = Level(at, counts, level.at[examples], suffixes[new], tokens[examples + length - 1])
        yield level
