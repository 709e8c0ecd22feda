"""One direction of one corpus, as a view on token stores."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from xljax.data.batch import BertPieces, Example
from xljax.data.context import ContextForm, unbroken_before
from xljax.data.store import TokenStore


@dataclasses.dataclass(frozen=True, eq=False)
class Bitext:
    tag: int
    sources: Sequence[TokenStore]  # the likeliest segmentation, then sampled ones
    target: TokenStore
    lines: np.ndarray  # the lines of the stores that are in use
    bert: tuple[TokenStore, TokenStore] | None = None  # ids and sizes
    context: ContextForm = dataclasses.field(default_factory=ContextForm)
    reaches: np.ndarray | None = None  # for each line of the stores, how many earlier ones are its context

    def __len__(self) -> int:
        return len(self.lines)

    def in_documents(self, context: ContextForm, documents: np.ndarray, usable: np.ndarray) -> "Bitext":
        """With context, which stops at the start of a document and at a line that is not `usable`."""
        reaches = np.minimum(unbroken_before(usable, documents), context.sentences)
        for store in (self.sources[0], self.target)[: 1 + context.translated]:
            starts = store.offsets[:-1]
            reaches = np.minimum(reaches, np.arange(len(starts)) - np.searchsorted(starts, starts - context.room))
        return dataclasses.replace(self, context=context, reaches=reaches)

    def reach(self, lines: np.ndarray) -> np.ndarray:
        return np.zeros_like(lines) if self.reaches is None else self.reaches[lines]

    def lengths(self, lines: np.ndarray, segmentation: int = 0, reach: np.ndarray | int = 0) -> np.ndarray:
        """[line, stream]: `Example.lengths` for many lines at once."""
        stores = [self.sources[segmentation], self.target, *(self.bert or ())[:1]]
        lengths = np.stack([store.offsets[lines + 1] - store.offsets[lines] for store in stores], axis=1)
        lengths[:, 0] += 1
        earlier = (store.offsets[lines] - store.offsets[lines - reach] for store in (self.sources[0], self.target))
        return self.context.lengths(lengths, *earlier)

    def example(self, line: int, segmentation: int = 0, reach: int = 0, limits: Sequence[int] = ()) -> Example:
        """`limits` clip the line itself, and not its context."""
        source = np.concatenate([[self.tag], self.sources[segmentation][line]])
        alone = Example(source, self.target[line], self.bert and BertPieces(self.bert[0][line], self.bert[1][line]))
        earlier = ([store[at] for at in range(line - reach, line)] for store in (self.sources[0], self.target))
        return self.context.added(alone.clipped(limits) if limits else alone, *earlier)
