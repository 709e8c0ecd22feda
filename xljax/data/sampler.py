"""Training batches as a function of the seed and the step, so that resuming needs only the step.

Examples are planned a block at a time. A block takes each corpus's share from that corpus's own endless
shuffled stream, packs them into rows, and cuts the rows into batches of a few shapes. Each host plans
every n-th block for all, or planning would take longer the more hosts there are.
"""

import functools
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import jax
import numpy as np

from xljax.data.batch import Batch, Collator, Example
from xljax.data.bitext import Bitext
from xljax.data.packing import pack, pack_all
from xljax.runtime import hosts
from xljax.runtime.rows import Load, all_rows

_BLOCK_BATCHES, _BLOCK_TOKENS = (16, 256), 2**24  # a pod's batches come in smaller blocks, to bound memory
_NARROWEST = 48
_COMMON = 0.99  # the share of examples that the usual shape holds
_ENOUGH_ROWS = 64
_RUNG = 2  # the most by which a recurrent model's shapes differ in width
_ORDER, _PACKING, _CONTEXT = range(3)


class Shape(NamedTuple):
    rows: int
    widths: tuple[int, ...]


class _Plan(NamedTuple):
    picks: np.ndarray  # [example, (bitext, line, segmentation, reach)], row after row
    rows: np.ndarray  # the pick at which each starts, then their count
    batches: list[tuple[Shape, np.ndarray]]  # with the numbers of their rows


def round_up(value: float, multiple: int) -> int:
    return -int(-value // multiple) * multiple


def sampling_shares(sizes: Sequence[int], temperature: float) -> np.ndarray:
    """Temperature 1 samples corpora by their size, and higher ones more and more evenly."""
    weights = np.asarray(sizes, float) ** (1 / temperature)
    return weights / weights.sum()


def choose_shapes(lengths: np.ndarray, shares: np.ndarray, batch_tokens: int, *, narrow: bool = False) -> list[Shape]:
    """A shape for the common lengths and, if some examples are far longer, one for those.

    Widths follow `shares`, each stream's mean length, so that the streams fill their rows together.
    A recurrent model works on one column at a time, so `narrow` gives it more rows where it can.
    """
    proportions = shares / shares[1]
    needed = (lengths / proportions).max(axis=1)
    common = max(0 if narrow else _NARROWEST, np.quantile(needed, _COMMON))
    usual = proportions * (common if needed.max() > 1.3 * common else max(common, needed.max()))
    ladder = [usual] if (lengths <= usual + 1e-6).all() else [usual, np.maximum(usual, lengths.max(axis=0))]
    while narrow and batch_tokens / ladder[0][1] < _ENOUGH_ROWS and np.mean(needed <= ladder[0][1] / _RUNG) > 0.5:
        ladder.insert(0, ladder[0] / _RUNG)
    widths = [tuple(round_up(width - 1e-6, 8) for width in rung) for rung in ladder]
    return [
        Shape(max(1, round(batch_tokens / max(rung[1], rung[0] / proportions[0]))), rung)
        for rung in dict.fromkeys(widths)
    ]


class Sampler:
    def __init__(
        self,
        bitexts: Sequence[Bitext],
        collate: Collator,
        *,
        seed: int,
        batch_tokens: int,
        temperature: float = 1.0,
        context_dropout: float = 0.0,
        narrow: bool = False,
    ) -> None:
        """`batch_tokens` leaves out the translations of earlier sentences, so context changes no batch's size."""
        self._bitexts, self._collate, self._seed, self._context_dropout = bitexts, collate, seed, context_dropout
        shares = sampling_shares([len(bitext) for bitext in bitexts], temperature)
        own_target = shares @ np.array([bitext.lengths(bitext.lines)[:, 1].mean() for bitext in bitexts])
        block_batches = np.clip(_BLOCK_TOKENS // batch_tokens, *_BLOCK_BATCHES)
        self._quotas = np.ceil(shares * block_batches * batch_tokens / own_target).astype(int).tolist()
        typical = [
            b.lengths(b.lines, 0, self._reach(index, 0, b.lines)).mean(axis=0) for index, b in enumerate(bitexts)
        ]
        means = np.maximum(shares @ np.stack(typical), 1)
        # Sampled segmentations are longer than the likeliest one.
        means[0] *= np.mean([len(store.tokens) / len(b.sources[0].tokens) for b in bitexts for store in b.sources])
        lengths = np.concatenate([bitext.lengths(bitext.lines, 0, bitext.reach(bitext.lines)) for bitext in bitexts])
        self.shapes = choose_shapes(lengths, means, round(batch_tokens * means[1] / own_target), narrow=narrow)
        self._plans = functools.lru_cache(2)(self._plan_blocks)
        self._order = functools.lru_cache(2 * len(bitexts))(self._shuffled)
        self._block_steps = len(self._plans(0)[0].batches)
        self.epoch_steps = max(1, round(self._block_steps * len(lengths) / sum(self._quotas)))

    def __call__(self, step: int, load: Load = all_rows) -> Batch:
        shape = self._planned(step)[1]
        return load(shape.rows, lambda own: self._collate(self.rows(step, own)[1], shape.widths))

    def rows(self, step: int, chosen: np.ndarray | None = None) -> tuple[Shape, list[list[Example]]]:
        plan, shape, rows = self._planned(step)
        picks = (plan.picks[plan.rows[row] : plan.rows[row + 1]] for row in (rows if chosen is None else rows[chosen]))
        return shape, [[self._bitexts[b].example(*pick) for b, *pick in row.tolist()] for row in picks]

    def prototypes(self) -> list[Batch]:
        """An empty batch of each shape, to compile for."""

        def repeated(shape: Shape) -> Batch:
            row = self._collate([[]], shape.widths)
            return jax.tree.map(lambda array: np.broadcast_to(array, (shape.rows, *array.shape[1:])), row)

        return [*map(repeated, self.shapes)]

    def _planned(self, step: int) -> tuple[_Plan, Shape, np.ndarray]:
        block, index = divmod(step, self._block_steps)
        plan = self._plans(block // hosts.count())[block % hosts.count()]
        # Blocks pack a batch or two better or worse than the first. Giving all the same number of
        # steps, at the cost of repeating or skipping those, is what makes any step reachable at once.
        return plan, *plan.batches[index % len(plan.batches)]

    def _shuffled(self, index: int, epoch: int) -> np.ndarray:
        return np.random.default_rng([self._seed, _ORDER, index, epoch]).permutation(self._bitexts[index].lines)

    def _reach(self, index: int, draw: int, lines: np.ndarray) -> np.ndarray:
        """Context dropout: some lines lose their oldest sentences, up to all of them."""
        reach, rng = self._bitexts[index].reach(lines), np.random.default_rng([self._seed, _CONTEXT, index, draw])
        return np.where(rng.random(len(lines)) < self._context_dropout, rng.integers(np.maximum(reach, 1)), reach)

    def _draw(self, block: int) -> tuple[np.ndarray, np.ndarray]:
        picks, lengths = [], []
        for index, (bitext, quota) in enumerate(zip(self._bitexts, self._quotas, strict=True)):
            start, stop, size = block * quota, (block + 1) * quota, len(bitext)
            for epoch in range(start // size, (stop - 1) // size + 1):
                lines = self._order(index, epoch)[max(start - epoch * size, 0) : stop - epoch * size]
                reach = self._reach(index, max(start, epoch * size), lines)
                options = np.stack([bitext.lengths(lines, cut, reach) for cut in range(len(bitext.sources))])
                cuts, each = (lines + epoch) % len(bitext.sources), np.arange(len(lines))
                cuts[options[cuts, each, 0] > self.shapes[0].widths[0]] = 0
                picks.append(np.stack([np.full_like(lines, index), lines, cuts, reach], axis=1))
                lengths.append(options[cuts, each])
        return np.concatenate(picks), np.concatenate(lengths)

    def _plan_blocks(self, turn: int) -> list[_Plan]:
        return hosts.from_all(self._plan_block(turn * hosts.count() + hosts.index()))

    def _plan_block(self, block: int) -> _Plan:
        rng = np.random.default_rng([self._seed, _PACKING, block])
        picks, lengths = self._draw(block)
        # For each example, the narrowest shape that holds it.
        rungs = np.argmax([(lengths <= shape.widths).all(axis=1) for shape in self.shapes], axis=0)
        pool, packed = rng.permutation(np.flatnonzero(rungs == 0)), []
        for rung, shape in list(enumerate(self.shapes))[:0:-1]:
            # Each long example opens a wide row, and short ones fill those rows and their last batch.
            long = np.flatnonzero(rungs == rung)
            spare = -len(long) % shape.rows
            rows, pool = pack(lengths, np.array(shape.widths), rng, np.r_[long, pool[:spare]], pool[spare:])
            packed.append((shape, rows))
        packed.append((self.shapes[0], pack_all(lengths, np.array(self.shapes[0].widths), rng, pool)))
        batches, every_row = [], list[list[int]]()
        for shape, rows in packed:
            order = np.resize(len(every_row) + rng.permutation(len(rows)), round_up(len(rows), shape.rows))
            batches += [(shape, batch) for batch in order.reshape(-1, shape.rows)]
            every_row += rows
        return _Plan(
            picks[np.fromiter(chain.from_iterable(every_row), int)],
            np.cumsum([0, *map(len, every_row)]),
            [batches[index] for index in rng.permutation(len(batches))],
        )
