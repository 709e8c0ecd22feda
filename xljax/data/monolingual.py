"""Batches of monolingual sentences, and their turns among parallel batches, as functions of the seed and the step.

Each is to be translated inside the step, so it has a row to itself, among sentences of like length.
"""

import dataclasses
import functools
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from xljax.data.batch import Tensor, lay_out
from xljax.data.sampler import Sampler, round_up
from xljax.data.store import TokenStore
from xljax.runtime.rows import Load, all_rows

_CYCLE = 64  # steps, in which each band of lengths has a whole number of turns
_CUTS = np.arange(4, _CYCLE, 4)
_WORTH_A_SHAPE = 0.93  # of the padded tokens; each shape costs a compilation
_RAMP = 0.2  # the share of training over which monolingual steps reach their full share


class Unpaired(NamedTuple):
    tokens: Tensor  # [rows, width]: a sentence and its EOS
    streams: Tensor  # [rows]: which stream of its group each is from


class Stream(NamedTuple):
    """One language's sentences."""

    store: TokenStore
    lines: np.ndarray

    def by_length(self) -> "Stream":
        return Stream(self.store, self.lines[np.argsort(self.store.lengths[self.lines], kind="stable")])


def unpaired(streams: Sequence[Stream], width: int) -> Unpaired:
    rows = [[stream.store[line]] for stream in streams for line in stream.lines]
    numbers = np.arange(len(streams), dtype=np.int32).repeat([len(stream.lines) for stream in streams])
    return Unpaired(lay_out(rows, width).tokens, numbers)


class MonoSampler:
    """A step has `draws` batches for each group of streams. A batch has as many rows from each stream of its group.

    Bands are quantiles of each stream's own lengths, so every sentence is drawn equally often.
    """

    def __init__(
        self,
        groups: Sequence[Sequence[Stream]],
        *,
        seed: int,
        draws: int,
        shapes: int,
        batch_tokens: int,
        batch_sentences: int | None = None,
    ) -> None:
        self._groups, self._seed, self._draws = [[s.by_length() for s in group] for group in groups], seed, draws
        streams = [stream for group in self._groups for stream in group]
        lengths = [stream.store.lengths[stream.lines] for stream in streams]
        self._edges = _band_edges(lengths, shapes)
        self.widths = [_width(lengths, edge) for edge in self._edges[1:]]
        self._rows = [max(1, (batch_sentences or batch_tokens // width) // len(groups[0])) for width in self.widths]
        turns = np.diff(self._edges) / np.array(self._rows)
        turns = np.maximum(1, np.round(_CYCLE * turns / turns.sum())).astype(int)
        # Each band's turns are spread evenly over the cycle.
        moments = np.concatenate([(np.arange(count) + 0.5) / count for count in turns])
        self._cycle = np.arange(len(turns)).repeat(turns)[np.argsort(moments, kind="stable")]
        self._order = functools.lru_cache(2 * len(streams) * len(turns))(self._shuffled)

    def __call__(self, step: int, load: Load = all_rows) -> list[list[Unpaired]]:
        cycles, at = divmod(step, len(self._cycle))
        band = int(self._cycle[at])
        is_turn = self._cycle == band
        return self._batches(band, cycles * int(is_turn.sum()) + int(is_turn[:at].sum()), load)

    def prototypes(self) -> list[list[list[Unpaired]]]:
        return [self._batches(band, 0, all_rows) for band in range(len(self.widths))]

    def _batches(self, band: int, turn: int, load: Load) -> list[list[Unpaired]]:
        rows = self._rows[band]

        def batch(group: int, draw: int) -> Unpaired:
            streams = range(len(self._groups[group]))

            def build(own: np.ndarray) -> Unpaired:
                drawn = [self._drawn(group, i, band, draw * rows + own[own // rows == i] % rows) for i in streams]
                return unpaired(drawn, self.widths[band])

            return load(rows * len(streams), build)

        draws = range(turn * self._draws, (turn + 1) * self._draws)
        return [[batch(group, draw) for draw in draws] for group in range(len(self._groups))]

    def _drawn(self, group: int, index: int, band: int, places: np.ndarray) -> Stream:
        """At these places of the band's endless shuffled order."""
        size = len(self._band(group, index, band))
        lines = [self._order(group, index, band, place // size)[place % size] for place in places.tolist()]
        return Stream(self._groups[group][index].store, np.array(lines))

    def _band(self, group: int, index: int, band: int) -> np.ndarray:
        lines = self._groups[group][index].lines
        return lines[len(lines) * self._edges[band] // _CYCLE : _count(len(lines), self._edges[band + 1])]

    def _shuffled(self, group: int, index: int, band: int, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, group, index, band, epoch])
        return rng.permutation(self._band(group, index, band))


def _count(lines: int, edge: int) -> int:
    return -(-lines * edge // _CYCLE)


def _width(lengths: Sequence[np.ndarray], edge: int) -> int:
    return round_up(max(int(ascending[_count(len(ascending), edge) - 1]) for ascending in lengths), 2)


def _band_edges(lengths: Sequence[np.ndarray], most: int) -> tuple[int, ...]:
    """The quantiles, out of `_CYCLE`, that leave the least padding."""
    widths = {edge: _width(lengths, edge) for edge in (*_CUTS.tolist(), _CYCLE)}

    def padded(edges: tuple[int, ...]) -> int:
        return int(np.diff(edges) @ [widths[edge] for edge in edges[1:]])

    best: tuple[int, ...] = (0, _CYCLE)
    for count in range(1, most):
        finer = min(((0, *cuts, _CYCLE) for cuts in combinations(_CUTS.tolist(), count)), key=padded)
        if padded(finer) > _WORTH_A_SHAPE * padded(best):
            break
        best = finer
    return best


@dataclasses.dataclass
class Curriculum:
    """Parallel batches alone until `start` of the training has passed, then more and more monolingual ones."""

    parallel: Sampler
    mono: MonoSampler
    start: float
    share: float  # of the steps, in the end
    total: int | None = None  # unknown while the first steps are timed

    def __call__(self, step: int, load: Load = all_rows) -> Any:
        if self.total is None:
            return self.parallel(step, load)
        before, after = (int(self.total * mono_share(self.start, self.share, n / self.total)) for n in (step, step + 1))
        return self.mono(before, load) if after > before else self.parallel(step - before, load)

    def prototypes(self) -> list[Any]:
        return [*self.parallel.prototypes(), *self.mono.prototypes()]


def mono_share(start: float, share: float, progress: float = 1) -> float:
    """The monolingual steps up to this point of training, as a share of all its steps."""
    since = max(0.0, progress - start)
    return share * (since**2 / (2 * _RAMP) if since < _RAMP else since - _RAMP / 2)
