"""Writes tables of words and numbers as lines of text, a block of rows on each core."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute

from xljax.runtime.workers import in_threads

_ROWS = 200_000

Column = Any  # of Arrow


def strings(values: Sequence[str] | np.ndarray) -> Column:
    """A number takes the fewest digits that give it back."""
    return pyarrow.array(values).cast(pyarrow.string())


def phrases(words: Column, rows: np.ndarray) -> Column:
    """Rows of word numbers, which end at the first negative one."""
    return joined([words.take(pyarrow.array(column, mask=column < 0)) for column in rows.T], " ")


def joined(columns: Sequence[Column | str], separator: str) -> Column:
    return pyarrow.compute.binary_join_element_wise(*columns, separator, null_handling="skip")


def blocks(rows: int, lines: Callable[[slice], Column]) -> Iterator[bytes]:
    def block(start: int) -> bytes:
        column = joined([lines(slice(start, start + _ROWS)), "\n"], "")
        _, offsets, text = column.buffers()
        return text[: np.frombuffer(offsets, np.int32)[len(column)]].to_pybytes()

    return in_threads(block, range(0, rows, _ROWS))
