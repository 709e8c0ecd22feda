"""One direction of one corpus, as a view on token stores."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from xljax.data.batch import BertPieces, Example
from xljax.data.store import TokenStore


@dataclasses.dataclass(frozen=True, eq=False)
class Bitext:
    tag: int
    sources: Sequence[TokenStore]  # the likeliest segmentation, then sampled ones
    target: TokenStore
    lines: np.ndarray  # the lines of the stores that are in use
    bert: tuple[TokenStore, TokenStore] | None = None  # ids and sizes

    def __len__(self) -> int:
        return len(self.lines)

    def lengths(self, lines: np.ndarray, segmentation: int = 0) -> np.ndarray:
        """[line, stream]: `Example.lengths` for many lines at once."""
        stores = [self.sources[segmentation], self.target, *(self.bert or ())[:1]]
        lengths = np.stack([store.offsets[lines + 1] - store.offsets[lines] for store in stores], axis=1)
        lengths[:, 0] += 1
        return lengths

    def example(self, line: int, segmentation: int = 0) -> Example:
        source = np.concatenate([[self.tag], self.sources[segmentation][line]])
        return Example(source, self.target[line], self.bert and BertPieces(self.bert[0][line], self.bert[1][line]))
