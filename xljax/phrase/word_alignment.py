"""fast_align's word alignment (Dyer et al. 2013), as with its `-d -o -v`.

A token's posterior involves only its own word's column of the translation table. So the work goes a target
word at a time, with that column spread out densely: no hashing, and nothing that two threads both write.
"""

import dataclasses
import functools
import math
from itertools import pairwise

import numpy as np

from xljax.data.ragged import sorted_with_order
from xljax.phrase.sentences import START, Sentences, offsets_of
from xljax.runtime.kernels import inlined, kernel
from xljax.runtime.workers import in_threads

UNALIGNED = -1
_NULL = START  # the empty source word borrows a number that no text has
_NULL_CHANCE, _DIRICHLET = 0.08, 0.01
_FIRST_TENSION, _TENSIONS, _TENSION_STEPS, _TENSION_RATE = 4.0, (0.1, 14.0), 8, 20.0
_LEAST_COUNT, _LEAST_WEIGHT = 0.004, 1e-30  # the first gives the second
_BANDS = 32  # however many cores there are, so that sums keep their order
_OCCURRENCE = np.dtype([("start", "i4"), ("source_length", "i2"), ("target_length", "i2"), ("place", "i2")])


@dataclasses.dataclass(frozen=True, eq=False)
class _Band:
    """The columns of some target words."""

    bounds: np.ndarray  # where each word's occurrences start
    offsets: np.ndarray  # where each word's column starts
    rows: np.ndarray  # the source words that it is seen with
    counts: np.ndarray


def align(source: Sentences, target: Sentences, iterations: int = 5) -> np.ndarray:
    """For each target token, the place in its source sentence of the word that it comes from, or UNALIGNED."""
    if not len(target.tokens):
        return np.zeros(0, np.int16)
    words, order = sorted_with_order(target.tokens)
    occurrences = np.empty(len(order), _OCCURRENCE)
    for field, values in zip(
        _OCCURRENCE.names or (), (source.offsets[:-1], source.lengths, target.lengths), strict=False
    ):
        occurrences[field] = values.repeat(target.lengths)
    occurrences["place"] = target.places()
    occurrences = occurrences[order]
    vocabulary = int(source.tokens.max(initial=_NULL)) + 1
    bounds = np.append(np.flatnonzero(np.diff(words, prepend=-1)), len(words))
    cuts = np.unique(np.searchsorted(bounds, np.linspace(0, len(words), _BANDS + 1)))
    columns = functools.partial(_band, source.tokens, occurrences, vocabulary)
    bands = list(in_threads(columns, (bounds[start : end + 1] for start, end in pairwise(cuts))))
    sizes, size_counts = np.unique(source.lengths << 16 | target.lengths, return_counts=True)
    longest = max(source.lengths.max(), target.lengths.max())
    shares = np.arange(1, longest + 1) / np.maximum(np.arange(longest + 1), 1)[:, None]
    links, scales, tension = np.empty(len(order), np.int16), np.zeros(0), _FIRST_TENSION

    def expect(band: _Band) -> tuple[float, np.ndarray]:
        table, scratch = (band.bounds, band.offsets, band.rows, band.counts), np.empty((3, max(vocabulary, longest)))
        totals = np.zeros(vocabulary)
        return _expect(source.tokens, occurrences, *table, scales, rising, falling, scratch, totals, links), totals

    for iteration in range(iterations):
        rising, falling = _slopes(shares, tension)
        distances, totals = map(sum, zip(*in_threads(expect, bands), strict=True))
        scales = np.empty(vocabulary)
        _inverse_weights(totals, scales)
        if 0 < iteration < iterations - 1:
            for _ in range(_TENSION_STEPS):
                expected = _prior_distance(sizes, size_counts, tension, *_slopes(shares, tension))
                tension = float(np.clip(tension + _TENSION_RATE * (expected - distances) / len(words), *_TENSIONS))
    in_text_order = np.empty_like(links)
    in_text_order[order] = links
    return in_text_order


def _slopes(shares: np.ndarray, tension: float) -> tuple[np.ndarray, np.ndarray]:
    """[length, place]: the prior exp(-tension |x - y|) is the lesser of two products of these."""
    exponents = tension * np.minimum(shares, 1)
    return np.exp(exponents), np.exp(-exponents)


def _band(tokens: np.ndarray, occurrences: np.ndarray, vocabulary: int, bounds: np.ndarray) -> _Band:
    lengths = offsets_of(occurrences["source_length"][bounds[0] : bounds[-1]])[bounds - bounds[0]]
    rows = np.empty(np.minimum(np.diff(lengths) + 1, vocabulary).sum() + 1, np.int32)
    offsets = np.zeros(len(bounds), np.int64)
    _find_rows(tokens, occurrences, bounds, np.full(vocabulary, -1, np.int32), offsets, rows)
    return _Band(bounds, offsets, rows[: offsets[-1]].copy(), np.zeros(offsets[-1], np.float32))


@kernel
def _find_rows(
    tokens: np.ndarray,
    occurrences: np.ndarray,
    bounds: np.ndarray,
    seen: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
) -> None:
    size = 0
    for column in range(len(bounds) - 1):
        rows[size] = _NULL
        size += 1
        for occurrence in occurrences[bounds[column] : bounds[column + 1]]:
            for word in tokens[occurrence.start : occurrence.start + occurrence.source_length]:
                rows[size] = word
                size += seen[word] != column
                seen[word] = column
        offsets[column + 1] = size


@inlined
def _weight(count: float) -> float:
    """exp(digamma(count)), by the recurrence and then the asymptotic series."""
    shift = 0.0
    while count < 4:
        shift -= 1 / count
        count += 1
    x = count - 0.5
    return (x + 1 / (24 * x) - 37 / (5760 * x**3)) * math.exp(shift)


@kernel
def _inverse_weights(totals: np.ndarray, out: np.ndarray) -> None:
    for word in range(len(totals)):
        out[word] = 1 / _weight(max(totals[word], _DIRICHLET))


@kernel
def _expect(
    tokens: np.ndarray,
    occurrences: np.ndarray,
    bounds: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    scales: np.ndarray,
    rising: np.ndarray,
    falling: np.ndarray,
    scratch: np.ndarray,
    totals: np.ndarray,
    links: np.ndarray,
) -> float:
    """Replaces the counts by the next, and finds the best links. Returns the links' distance from the diagonal."""
    chances, sums, joint = scratch[0], scratch[1], scratch[2]
    distance = 0.0
    for column in range(len(bounds) - 1):
        for cell in range(offsets[column], offsets[column + 1]):
            weight = _weight(counts[cell] + _DIRICHLET) if counts[cell] > _LEAST_COUNT else _LEAST_WEIGHT
            chances[rows[cell]] = weight * scales[rows[cell]] if len(scales) else 1.0
            sums[rows[cell]] = 0
        for at in range(bounds[column], bounds[column + 1]):
            start, n, m, j = _fields(occurrences[at])
            sentence, up, down = tokens[start : start + n], rising[n], falling[n]
            before, after = falling[m, j], rising[m, j]
            priors = total = best = 0.0
            for i in range(n):
                prior = min(up[i] * before, down[i] * after)
                joint[i] = prior * chances[np.uint32(sentence[i])]
                priors += prior
                total += joint[i]
                best = max(best, joint[i])
            empty = chances[_NULL] * _NULL_CHANCE / (1 - _NULL_CHANCE) * (priors if n else 1.0)
            scale = 1 / (total + empty)
            sums[_NULL] += empty * scale
            # fast_align counts the target's place from 0 here, and from 1 in the prior. The tension follows from that.
            gap, step, link = j / m, 1 / n, UNALIGNED
            for i in range(n):
                posterior = joint[i] * scale
                sums[np.uint32(sentence[i])] += posterior
                gap -= step
                distance += posterior * abs(gap)
                link = i if joint[i] == best else link
            links[at] = link if best > empty else UNALIGNED
        for cell in range(offsets[column], offsets[column + 1]):
            counts[cell] = sums[rows[cell]] if sums[rows[cell]] > _LEAST_WEIGHT else 0
            totals[rows[cell]] += sums[rows[cell]] + _DIRICHLET
    return distance


@inlined
def _fields(occurrence: np.record) -> tuple[int, int, int, int]:
    return occurrence.start, occurrence.source_length, occurrence.target_length, occurrence.place


@kernel
def _prior_distance(
    sizes: np.ndarray, counts: np.ndarray, tension: float, rising: np.ndarray, falling: np.ndarray
) -> float:
    """The distance from the diagonal that the prior alone expects, over all target tokens."""
    total = 0.0
    for at in range(len(sizes)):
        n, m = sizes[at] >> 16, sizes[at] & 0xFFFF
        for j in range(m if n else 0):
            distance = 0.0
            gap, step = (j + 1) / m, 1 / n
            for i in range(n):
                prior = min(rising[n, i] * falling[m, j], falling[n, i] * rising[m, j])
                gap -= step
                distance += prior * abs(gap)
            total += counts[at] * distance / _swapped_total(j + 1, n, m, tension)
    return total


@inlined
def _swapped_total(place: int, n: int, m: int, tension: float) -> float:
    """The prior's sum with the two lengths exchanged, which is what fast_align divides by here."""
    centre, ratio = place * m / n, math.exp(-tension / m)
    before = int(centre)
    after = 1 - ratio ** (m - before) if before <= m else 1.0
    return (ratio ** (centre - before) * (1 - ratio**before) + ratio ** (before + 1 - centre) * after) / (1 - ratio)
