"""What a model is fed, and how rows of examples become it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

# NumPy on the host, JAX inside a step.
Tensor = Any


class Packed(NamedTuple):
    """Rows that hold one or more sentences end to end. Each field is [rows, width]."""

    tokens: Tensor
    segments: Tensor  # which sentence of its row a token is in, from 1; 0 is padding
    positions: Tensor  # where a token is in its sentence


class BertStates(NamedTuple):
    """BERT's reading of the source rows. The sizes line its pieces up with the source's own."""

    states: Tensor  # [rows, pieces, width]
    segments: Tensor  # [rows, pieces]
    sizes: Tensor  # [rows, pieces]: the bytes of text, spaces aside, that each piece covers
    source_sizes: Tensor  # the same for each source token


class Batch(NamedTuple):
    source: Packed
    target: Packed
    bert: BertStates | None
    context: Packed | None = None  # for an encoder of its own; its segments are those of the source


class BertPieces(NamedTuple):
    ids: np.ndarray
    sizes: np.ndarray


class Example(NamedTuple):
    source: np.ndarray  # the tag, the pieces, EOS
    target: np.ndarray  # the pieces, EOS; empty when there is no reference
    bert: BertPieces | None = None
    context: np.ndarray | None = None  # earlier sentences; empty where there are none

    @property
    def lengths(self) -> tuple[int, ...]:
        """Of each stream that it has."""
        streams = (self.source, self.target, self.bert and self.bert.ids, self.context)
        return tuple(len(stream) for stream in streams if stream is not None)

    def clipped(self, widths: Sequence[int]) -> "Example":
        bert = self.bert and BertPieces(self.bert.ids[: widths[2]], self.bert.sizes[: widths[2]])
        context = None if self.context is None else self.context[: widths[-1]]
        return Example(self.source[: widths[0]], self.target[: widths[1]], bert, context)


def lay_out(rows: Sequence[Sequence[np.ndarray]], width: int) -> Packed:
    packed = Packed(*np.zeros((3, len(rows), width), np.int32))
    counting = np.arange(width)
    for index, row in enumerate(rows):
        end = 0
        for segment, sentence in enumerate(row, 1):
            start, end = end, end + len(sentence)
            packed.tokens[index, start:end] = sentence
            packed.segments[index, start:end] = segment
            packed.positions[index, start:end] = counting[: end - start]
    return packed


class BertReader(NamedTuple):
    width: int
    states: Callable[[Sequence[np.ndarray]], Sequence[np.ndarray]]  # of some sentences' ids


# (rows of examples, the width of each stream) -> their batch
Collate = Callable[[Sequence[Sequence[Example]], Sequence[int]], Batch]


@dataclasses.dataclass(frozen=True, eq=False)
class Collator:
    """A batch's form never depends on its rows, since a host's own may all be empty."""

    piece_sizes: np.ndarray  # for lining up with BERT
    bert: BertReader | None = None
    has_context: bool = False

    def __call__(self, rows: Sequence[Sequence[Example]], widths: Sequence[int]) -> Batch:
        source = lay_out([[example.source for example in row] for row in rows], widths[0])
        target = lay_out([[example.target for example in row] for row in rows], widths[1])
        context = None
        if self.has_context:
            context = lay_out([[e.context for e in row if e.context is not None] for row in rows], widths[-1])
        if self.bert is None:
            return Batch(source, target, None, context)
        pieces = [[example.bert for example in row if example.bert is not None] for row in rows]
        sizes = lay_out([[sentence.sizes for sentence in row] for row in pieces], widths[2])
        states = np.zeros((*sizes.tokens.shape, self.bert.width), np.float16)
        if read := [sentence.ids for row in pieces for sentence in row if len(sentence.ids)]:
            states[sizes.segments > 0] = np.concatenate(self.bert.states(read))
        bert = BertStates(states, sizes.segments, sizes.tokens, self.piece_sizes[source.tokens])
        return Batch(source, target, bert, context)
