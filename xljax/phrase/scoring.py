"""Counts the phrase pairs of an aligned text, and scores them (Koehn et al. 2003)."""

from typing import NamedTuple

import numpy as np

from xljax.data.ragged import sorted_with_order
from xljax.phrase.extraction import extract
from xljax.phrase.links import AlignedText
from xljax.phrase.ngrams import levels
from xljax.phrase.sentences import Sentences
from xljax.phrase.spelling import Spelling
from xljax.phrase.table import NONE, PhraseTable
from xljax.runtime.workers import in_threads


class _Side(NamedTuple):
    """Of each pair that is kept."""

    numbers: np.ndarray  # in a table's order
    words: np.ndarray
    chance: np.ndarray  # logarithms, given the other side's phrase
    lexical: np.ndarray
    spelling: np.ndarray


def phrase_tables(
    text: AlignedText, spelling: Spelling, longest: int, min_count: int = 1, trust: np.ndarray | None = None
) -> tuple[PhraseTable, PhraseTable]:
    """For both directions. A pair that is seen under `min_count` times is left out, unless it is of single words.

    `trust` is [side, sentence]: how much a sentence counts in the chance of that side given the other.
    """
    found, sides = extract(text, longest), (text.source, text.target)
    starts, lengths = found.T[::2], found.T[1::2]
    numbers = list(in_threads(lambda at: _numbers(sides[at], starts[at], lengths[at], longest), range(2)))
    keys = numbers[0].astype(np.int64) << 32 | numbers[1]
    order = np.argsort(keys)
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    counts, examples = np.diff(firsts, append=len(keys)), order[firsts]
    kept = (counts >= min_count) | (lengths[0][examples] + lengths[1][examples] == 2)
    # Only the occurrences of the pairs that are kept are looked at again.
    occurrences, examples, counts = order[kept.repeat(counts)], examples[kept], counts[kept]
    firsts = counts.cumsum() - counts
    word_pairs, link_pairs, link_counts = text.word_pairs()
    likeness = spelling(*word_pairs.T).astype(float)[link_pairs]

    def scored(at: int) -> _Side:
        side, linked, given = sides[at], text.links[:, at], numbers[1 - at]
        start, end = starts[at][occurrences], starts[at][occurrences] + lengths[at][occurrences]

        def best_sum(values: np.ndarray) -> np.ndarray:
            """Over a phrase's tokens, in the occurrence whose links make it highest."""
            running = np.append(0, values.cumsum())
            return np.maximum.reduceat(running[end] - running[start], firsts)

        weights = np.ones(len(found)) if trust is None else trust[at].repeat(side.lengths)[starts[at]]
        chance = np.add.reduceat(weights[occurrences], firsts) / np.bincount(given, weights)[given[examples]]
        word_chances = link_counts / np.bincount(word_pairs[:, 1 - at], link_counts)[word_pairs[:, 1 - at]]
        lexical = best_sum(np.log(_lexical_chances(side.tokens, linked, word_chances[link_pairs])))
        alike = np.zeros(len(side.tokens))
        np.maximum.at(alike, linked, likeness)
        words = side.tokens.take(starts[at][examples, None] + np.arange(longest, dtype=np.int32), mode="clip")
        words[np.arange(longest) >= lengths[at][examples, None]] = NONE
        return _Side(numbers[at][examples], words, np.log(chance), lexical, best_sum(alike))

    def table(ends: tuple[_Side, _Side]) -> PhraseTable:
        source, target = ends
        columns = source.chance, source.lexical, target.chance, target.lexical, (source.spelling + target.spelling) / 2
        features = np.stack([*columns, 1 / counts], axis=1, dtype=np.float32)
        _, rows = sorted_with_order(source.numbers)
        return PhraseTable.of(source.words[rows], target.words[rows], features[rows])

    source, target = in_threads(scored, range(2))
    forward, backward = in_threads(table, [(source, target), (target, source)])
    return forward, backward


def _numbers(text: Sentences, starts: np.ndarray, lengths: np.ndarray, longest: int) -> np.ndarray:
    """The same for the same words; by length, and then in the order of the words."""
    numbers, shorter = np.empty(len(starts), np.int32), 0
    for length, level in enumerate(levels(text, int(text.tokens.max(initial=0)) + 1, longest), 1):
        chosen = np.flatnonzero(lengths == length)
        numbers[chosen] = shorter + level.at[starts[chosen]]
        shorter += len(level.words)
    return numbers


def _lexical_chances(tokens: np.ndarray, linked: np.ndarray, link_chances: np.ndarray) -> np.ndarray:
    """Each token's mean chance given the words that it is linked to, or else its share of the unlinked tokens."""
    links = np.bincount(linked, minlength=len(tokens))
    chances, unlinked = np.bincount(linked, link_chances, len(tokens)) / np.maximum(links, 1), tokens[links == 0]
    chances[links == 0] = np.bincount(unlinked)[unlinked] / max(len(unlinked), 1)
    return chances
