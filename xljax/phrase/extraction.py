"""The phrase pairs that are consistent with a word alignment (Koehn et al. 2003)."""

import numpy as np

from xljax.phrase.links import AlignedText
from xljax.phrase.sentences import UNKNOWN
from xljax.runtime.kernels import kernel

_FAR = np.iinfo(np.int32).max


def extract(text: AlignedText, longest: int) -> np.ndarray:
    """[pair, 4]: the first token and the length in the source, then in the target. None holds an unknown word."""
    sides = [
        (side.offsets, *_reach(side.tokens, own, other))
        for side, own, other in zip((text.source, text.target), text.links.T, text.links.T[::-1], strict=True)
    ]
    # The first pass only counts.
    pairs = np.empty((_extract(*sides[0], *sides[1], longest, np.empty((0, 4), np.int32)), 4), np.int32)
    _extract(*sides[0], *sides[1], longest, pairs)
    return pairs


def _reach(tokens: np.ndarray, own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last token that each is linked to. An unknown word reaches too far for any phrase."""
    first, last = np.full(len(tokens), _FAR, np.int32), np.full(len(tokens), -1, np.int32)
    np.minimum.at(first, own, other)
    np.maximum.at(last, own, other)
    first[tokens == UNKNOWN], last[tokens == UNKNOWN] = -1, _FAR
    return first, last


@kernel
def _extract(
    source_offsets: np.ndarray,
    source_first: np.ndarray,
    source_last: np.ndarray,
    target_offsets: np.ndarray,
    target_first: np.ndarray,
    target_last: np.ndarray,
    longest: int,
    pairs: np.ndarray,
) -> int:
    size = 0
    for sentence in range(len(source_offsets) - 1):
        for start in range(source_offsets[sentence], source_offsets[sentence + 1]):
            low, high = _FAR, -1
            for end in range(start, min(start + longest, source_offsets[sentence + 1])):
                low, high = min(low, source_first[end]), max(high, source_last[end])
                if high - low >= longest:
                    break
                consistent = high >= 0
                for at in range(low, high + 1):
                    consistent &= target_first[at] >= start and target_last[at] <= end
                if not consistent:
                    continue
                # The target may also take in the unlinked words on either side.
                for left in range(low, max(high - longest, target_offsets[sentence] - 1), -1):
                    if left < low and target_last[left] >= 0:
                        break
                    for right in range(high, min(left + longest, target_offsets[sentence + 1])):
                        if right > high and target_last[right] >= 0:
                            break
                        if len(pairs):
                            pairs[size, 0], pairs[size, 1] = start, end + 1 - start
                            pairs[size, 2], pairs[size, 3] = left, right + 1 - left
                        size += 1
    return size
