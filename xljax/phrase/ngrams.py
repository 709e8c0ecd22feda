"""Numbers the distinct n-grams of a text, by sorting."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xljax.data.ragged import sorted_with_order
from xljax.phrase.sentences import Sentences, offsets_of
from xljax.runtime.kernels import kernel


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
        leads = np.where(room >= length, tokens, -1)
        bounds = offsets_of(np.bincount(leads + 1, minlength=vocabulary + 1)[1:])
        longer, fields = np.empty((2, bounds[-1]), np.int32), np.empty((4, bounds[-1]), np.int32)
        _prepend(leads, starts, numbers, bounds.copy(), longer)
        at, (starts, numbers) = np.full(len(tokens), -1, np.int32), longer
        size = _number(tokens[length - 1 :], level.at, bounds, starts, numbers, at, fields)
        level = Level(at, *fields[:, :size].copy())
        yield level


@kernel
def _prepend(leads: np.ndarray, starts: np.ndarray, numbers: np.ndarray, free: np.ndarray, longer: np.ndarray) -> None:
    """The shorter n-grams are in order, so a stable sort by the word before them orders the longer ones."""
    for place in range(len(starts)):
        word = leads[starts[place] - 1]
        if word >= 0:
            longer[0, free[word]], longer[1, free[word]] = starts[place] - 1, numbers[place]
            free[word] += 1


@kernel
def _number(
    last_words: np.ndarray,
    shorter: np.ndarray,
    bounds: np.ndarray,
    starts: np.ndarray,
    numbers: np.ndarray,
    at: np.ndarray,
    fields: np.ndarray,
) -> int:
    """Replaces the numbers of the occurrences' suffixes by their own. Returns how many there are."""
    counts, prefixes, suffixes, words = fields[0], fields[1], fields[2], fields[3]
    size = 0
    for word in range(len(bounds) - 1):
        for place in range(bounds[word], bounds[word + 1]):
            if place == bounds[word] or numbers[place] != suffixes[size - 1]:
                counts[size], prefixes[size], suffixes[size] = 0, starts[place], numbers[place]
                size += 1
            counts[size - 1] += 1
            numbers[place] = size - 1
    # These reach all over the text, and are quicker apart from the branches above.
    for place in range(len(starts)):
        at[starts[place]] = numbers[place]
    for number in range(size):
        prefixes[number], words[number] = shorter[prefixes[number]], last_words[prefixes[number]]
    return size
