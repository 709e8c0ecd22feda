"""Index arithmetic for rows of unequal length that are stored end to end."""

import numpy as np


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, joined."""
    ends = lengths.cumsum()
    return np.arange(ends[-1] if len(ends) else 0) + (starts - ends + lengths).repeat(lengths)


def padded(array: np.ndarray, length: int) -> np.ndarray:
    """With rows of zeros after it, up to `length`."""
    result = np.zeros((length, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    return result


def sorted_with_order(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted values and their stable argsort, by one plain sort, which is several times faster."""
    packed = values.astype(np.int64) << 32
    packed |= np.arange(len(values))
    packed.sort()
    return (packed >> 32).astype(np.int32), packed.astype(np.int32)
