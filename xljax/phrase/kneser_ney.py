"""Interpolated modified Kneser-Ney smoothing (Chen and Goodman 1998), with the conventions of KenLM's `lmplz`."""

import numpy as np

from xljax.phrase.language_model import LanguageModel, Ngrams
from xljax.phrase.ngrams import levels
from xljax.phrase.sentences import START, Sentences

_FIXED_DISCOUNTS = np.array([0, 0.5, 1, 1.5])
_SHORTEST_PRUNED = 3


def estimate(text: Sentences, vocabulary: int, order: int = 5, min_count: int = 1) -> LanguageModel:
    """N-grams of three words or more that occur under `min_count` times are left to the shorter ones."""
    counted = [level._replace(at=level.at[:0]) for level in levels(text.framed(), vocabulary, order)]
    opens = np.arange(vocabulary) == START
    shorter, places = np.array([1 / (vocabulary - 1)]), np.zeros(1, np.int32)
    kept = np.ones(1, bool)
    built: list[Ngrams] = []
    for length, level in enumerate(counted, 1):
        counts = level.counts
        if length > 1:
            opens = opens[level.prefixes]
        if length < order:
            # A shorter n-gram counts the words that it follows, unless nothing can come before it.
            counts = np.where(opens, counts, np.bincount(counted[length].suffixes, minlength=len(counts)))
        if length == 1:
            counts = np.where(opens, 0, counts)
        contexts, kept = kept, level.counts >= (min_count if length >= _SHORTEST_PRUNED else 0)
        own = (counts - _discounts(counts)[np.minimum(counts, 3)]) * kept
        totals = np.maximum(np.bincount(level.prefixes, counts, len(shorter)), 1)
        left_over = 1 - np.bincount(level.prefixes, own, len(shorter)) / totals
        shorter = own / totals[level.prefixes] + left_over[level.prefixes] * shorter[level.suffixes]
        if built:
            built[-1].backoffs[:] = np.log(left_over[contexts])
        scores = np.log(shorter[kept].astype(np.float32))
        built.append(Ngrams(places[level.prefixes[kept]], level.words[kept], scores, np.zeros_like(scores)))
        places = kept.cumsum(dtype=np.int32) - 1
    built[0].scores[START] = 0
    return LanguageModel.of(built)


def _discounts(counts: np.ndarray) -> np.ndarray:
    """For counts of 0, 1, 2 and more. A text too small or too regular to estimate them from gets fixed ones."""
    kinds, k = np.bincount(np.minimum(counts, 5), minlength=6), np.arange(1, 4)
    if not kinds[k].all():
        return _FIXED_DISCOUNTS
    found = k - (k + 1) * kinds[1] / (kinds[1] + 2 * kinds[2]) * kinds[k + 1] / kinds[k]
    return np.append(0, found) if (found > 0).all() else _FIXED_DISCOUNTS
