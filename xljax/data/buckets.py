"""Batches that hold every example once, in a few shapes: for decoding, and for scoring."""

from collections.abc import Iterator, Sequence

import numpy as np

from xljax.data.batch import Batch, Collate, Example
from xljax.data.context import last_sentence
from xljax.data.packing import pack_all
from xljax.data.sampler import round_up
from xljax.data.text import chunked

_NARROWEST = 32
_FEW_ROWS = 4
_BATCHES_A_SHAPE = 5  # of padding, which takes about as long as compiling for another width
_BERT_ALLOWANCE = 1.5  # BERT's pieces for each source token


def _doubled_width(tokens: float) -> int:
    return _NARROWEST * 2 ** int(np.ceil(np.log2(max(1, tokens / _NARROWEST))))


def decoding_batches(
    examples: Sequence[Example], collate: Collate, batch_tokens: int, target_width: int = 0
) -> Iterator[tuple[list[int], Batch]]:
    """One example a row, sorted by length, with their indices. Rows past the indices are empty.

    Every shape costs a compilation, so widths double, and there are three row counts for each.
    """
    needed = np.array([max(len(e.source), len(e.bert.ids) / _BERT_ALLOWANCE if e.bert else 0) for e in examples])
    order = np.argsort(-needed, kind="stable").tolist()
    context_width = _doubled_width(max((len(e.context) for e in examples if e.context is not None), default=0))
    firsts: list[tuple[list[int], int, int]] = []
    others = firsts.copy()
    while order:
        width = _doubled_width(needed[order[0]])
        count = int(np.sum(needed[order] > width / 2))
        if sum(width - _doubled_width(length) for length in needed[order[count:]]) < _BATCHES_A_SHAPE * batch_tokens:
            count = len(order)
        most = batch_tokens // max(width, 2 * _NARROWEST)
        rows = max(_FEW_ROWS, 0 if count <= 2 * _FEW_ROWS else most // 4 if count <= most else most)
        count += -count % rows
        # Rows should end together, and what they write follows the last sentence, not its context.
        alike = sorted(order[:count], key=lambda index: -len(last_sentence(examples[index].source)))
        first, *rest = ((indices, rows, width) for indices in chunked(alike, rows))
        firsts, others, order = [*firsts, first], others + rest, order[count:]
    # One of each shape comes first, so that they can compile side by side.
    for indices, rows, width in firsts + others:
        filled = [[examples[index]] for index in indices] + [[]] * (rows - len(indices))
        yield indices, collate(filled, (width, target_width, int(width * _BERT_ALLOWANCE), context_width))


def scoring_batches(
    examples: Sequence[Example], collate: Collate, batch_tokens: int
) -> Iterator[tuple[list[int], Batch]]:
    """Packed rows of one shape, with the indices of their examples in reading order."""
    lengths = np.array([example.lengths for example in examples])
    widths = [round_up(max(1, longest), _NARROWEST) for longest in lengths.max(axis=0)]
    packed = pack_all(lengths, np.array(widths), np.random.default_rng(0), np.arange(len(lengths)))
    height = max(1, batch_tokens // widths[1])
    for group in chunked(packed, height):
        rows = [[examples[index] for index in row] for row in group] + [[]] * (height - len(group))
        yield [index for row in group for index in row], collate(rows, widths)
