"""Batches for decoding: one sentence a row, sorted by length, in a few shapes."""

from collections.abc import Iterator, Sequence

import numpy as np

from xljax.data.batch import Batch, Collator, Example
from xljax.data.text import chunked

_NARROWEST = 32
_FEW_ROWS = 4
_BERT_ALLOWANCE = 1.5  # BERT's pieces for each source token


def decoding_batches(
    examples: Sequence[Example], collate: Collator, batch_tokens: int, target_width: int = 0
) -> Iterator[tuple[list[int], Batch]]:
    """Yields every example once, with its index. Rows past the indices are empty.

    Every shape costs a compilation, so widths double, and there are two row counts for each.
    """
    needed = np.array([max(len(e.source), len(e.bert.ids) / _BERT_ALLOWANCE if e.bert else 0) for e in examples])
    order = np.argsort(-needed, kind="stable").tolist()
    while order:
        width = _NARROWEST * 2 ** max(0, int(np.ceil(np.log2(needed[order[0]] / _NARROWEST))))
        rows = (
            _FEW_ROWS if len(examples) <= 2 * _FEW_ROWS else max(_FEW_ROWS, batch_tokens // max(width, 2 * _NARROWEST))
        )
        count = int(np.sum(needed[order] > width / 2))
        if width == _NARROWEST or len(order) - count < 8 * rows:
            count = len(order)  # too few are left to repay another shape
        count += -count % rows
        for indices in chunked(order[:count], rows):
            filled = [[examples[index]] for index in indices] + [[]] * (rows - len(indices))
            yield indices, collate(filled, (width, target_width, int(width * _BERT_ALLOWANCE)))
        order = order[count:]
