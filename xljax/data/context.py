"""How earlier sentences join an example: one rule for training, translating and scoring."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from xljax.data.batch import Example
from xljax.data.symbols import EOS, SEPARATOR


@dataclasses.dataclass(frozen=True)
class ContextForm:
    sentences: int = 0  # the most earlier ones; 0 is sentence-level
    room: int = 0  # the most tokens that they may have on a side
    joined: bool = False  # they go before the source, and not to an encoder of their own
    translated: bool = False  # their translations go before the target: 2-to-2

    @property
    def has_stream(self) -> bool:
        return self.sentences > 0 and not self.joined

    def reach(self, *sides: Sequence[np.ndarray]) -> int:
        """How many of the latest sentences there is room for, on every side."""
        return min(
            self.sentences, *(int(np.sum(np.cumsum([len(ids) for ids in side[::-1]]) <= self.room)) for side in sides)
        )

    def added(self, example: Example, sources: Sequence[np.ndarray], targets: Sequence[np.ndarray] = ()) -> Example:
        """`example` after these earlier sentences, oldest first."""
        if not self.sentences:
            return example
        if self.translated:
            example = example._replace(target=np.concatenate([_separated(targets), example.target]))
        if self.joined:
            return example._replace(
                source=np.concatenate([example.source[:1], _separated(sources), example.source[1:]])
            )
        return example._replace(context=_separated(sources))

    def lengths(self, alone: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """[line, stream]: what `added` makes of lengths, given the earlier sentences' tokens on each side."""
        lengths = alone.copy()
        lengths[:, 0] += sources * self.joined
        lengths[:, 1] += targets * self.translated
        return np.column_stack([lengths, sources]) if self.has_stream else lengths


def _separated(sentences: Sequence[np.ndarray]) -> np.ndarray:
    tokens = np.concatenate([np.zeros(0, np.int32), *sentences])
    return np.where(tokens == EOS, SEPARATOR, tokens)


def last_sentence(tokens: np.ndarray) -> np.ndarray:
    return tokens[np.flatnonzero(tokens == SEPARATOR).max(initial=-1) + 1 :]


def unbroken_before(usable: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """For each line, how many lines just before it are usable and in its document. `documents` are offsets."""
    lines = np.arange(len(usable))
    starts = np.r_[False, ~usable[:-1]] | np.isin(lines, documents)
    return lines - np.maximum.accumulate(np.where(starts, lines, 0))
