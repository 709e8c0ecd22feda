"""Training batches as a function of the seed and the step, so that resuming needs only the step.

Examples are planned a block at a time. A block takes each corpus's share from that corpus's own endless
shuffled stream, packs them into rows, and cuts the rows into batches of one or two shapes.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xljax.data.batch import Batch, Collator, Example
from xljax.data.bitext import Bitext
from xljax.data.packing import pack, pack_all

_BLOCK_BATCHES = 256
_NARROWEST = 48
_COMMON = 0.99  # the share of examples that the usual shape holds
_ORDER, _PACKING = range(2)


class Shape(NamedTuple):
    rows: int
    widths: tuple[int, ...]


class _Plan(NamedTuple):
    picks: np.ndarray  # [example, (bitext, line, segmentation)]
    batches: list[tuple[Shape, list[list[int]]]]


def round_up(value: float, multiple: int) -> int:
    return -int(-value // multiple) * multiple


def sampling_shares(sizes: Sequence[int], temperature: float) -> np.ndarray:
    """Temperature 1 samples corpora by their size, and higher ones more and more evenly."""
    weights = np.asarray(sizes, float) ** (1 / temperature)
    return weights / weights.sum()


def choose_shapes(lengths: np.ndarray, shares: np.ndarray, batch_tokens: int) -> list[Shape]:
    """A shape for the common lengths and, if some examples are far longer, one for those.

    Widths follow `shares`, each stream's mean length, so that the streams fill their rows together.
    """
    proportions = shares / shares[1]
    needed = (lengths / proportions).max(axis=1)
    common = max(_NARROWEST, np.quantile(needed, _COMMON))
    usual = proportions * (common if needed.max() > 1.3 * common else max(common, needed.max()))
    ladder = [usual] if (lengths <= usual + 1e-6).all() else [usual, np.maximum(usual, lengths.max(axis=0))]
    widths = [tuple(round_up(width - 1e-6, 8) for width in rung) for rung in ladder]
    return [
        Shape(max(1, round(batch_tokens / max(rung[1], rung[0] / proportions[0]))), rung)
        for rung in dict.fromkeys(widths)
    ]


class Sampler:
    def __init__(
        self, bitexts: Sequence[Bitext], collate: Collator, *, seed: int, batch_tokens: int, temperature: float = 1.0
    ) -> None:
        self._bitexts, self._collate, self._seed = bitexts, collate, seed
        shares = sampling_shares([len(bitext) for bitext in bitexts], temperature)
        lengths = [bitext.lengths(bitext.lines) for bitext in bitexts]
        means = shares @ np.stack([rows.mean(axis=0) for rows in lengths])
        self._quotas = np.ceil(shares * _BLOCK_BATCHES * batch_tokens / means[1]).astype(int).tolist()
        # Sampled segmentations are longer than the likeliest one.
        means[0] *= np.mean([len(store.tokens) / len(b.sources[0].tokens) for b in bitexts for store in b.sources])
        self.shapes = choose_shapes(np.concatenate(lengths), means, batch_tokens)
        self._plan = functools.lru_cache(2)(self._plan_block)
        self._order = functools.lru_cache(2 * len(bitexts))(self._shuffled)
        self._block_steps = len(self._plan(0).batches)

    def __call__(self, step: int) -> Batch:
        shape, rows = self.rows(step)
        return self._collate(rows, shape.widths)

    def rows(self, step: int) -> tuple[Shape, list[list[Example]]]:
        block, index = divmod(step, self._block_steps)
        picks, batches = self._plan(block)
        # Blocks pack a batch or two better or worse than the first. Giving all the same number of
        # steps, at the cost of repeating or skipping those, is what makes any step reachable at once.
        shape, rows = batches[index % len(batches)]
        return shape, [[self._bitexts[b].example(line, cut) for b, line, cut in picks[row].tolist()] for row in rows]

    def prototypes(self) -> list[Batch]:
        """A batch of each shape, to compile for."""
        example = self.rows(0)[1][0][0].clipped(self.shapes[0].widths)
        return [self._collate([[example]] * shape.rows, shape.widths) for shape in self.shapes]

    def _shuffled(self, index: int, epoch: int) -> np.ndarray:
        return np.random.default_rng([self._seed, _ORDER, index, epoch]).permutation(self._bitexts[index].lines)

    def _draw(self, block: int) -> tuple[np.ndarray, np.ndarray]:
        picks, lengths = [], []
        for index, (bitext, quota) in enumerate(zip(self._bitexts, self._quotas, strict=True)):
            start, stop, size = block * quota, (block + 1) * quota, len(bitext)
            for epoch in range(start // size, (stop - 1) // size + 1):
                lines = self._order(index, epoch)[max(start - epoch * size, 0) : stop - epoch * size]
                options = np.stack([bitext.lengths(lines, cut) for cut in range(len(bitext.sources))])
                cuts, each = (lines + epoch) % len(bitext.sources), np.arange(len(lines))
                cuts[options[cuts, each, 0] > self.shapes[0].widths[0]] = 0
                picks.append(np.stack([np.full_like(lines, index), lines, cuts], axis=1))
                lengths.append(options[cuts, each])
        return np.concatenate(picks), np.concatenate(lengths)

    def _plan_block(self, block: int) -> _Plan:
        rng = np.random.default_rng([self._seed, _PACKING, block])
        picks, lengths = self._draw(block)
        usual, widest = self.shapes[0], self.shapes[-1]
        common = (lengths <= usual.widths).all(axis=1)
        pool, long = rng.permutation(np.flatnonzero(common)), np.flatnonzero(~common)
        # Each long example opens a wide row, and common ones fill those rows and their last batch.
        spare = -len(long) % widest.rows
        wide_rows, pool = pack(lengths, np.array(widest.widths), rng, np.r_[long, pool[:spare]], pool[spare:])
        batches = []
        for shape, rows in ((widest, wide_rows), (usual, pack_all(lengths, np.array(usual.widths), rng, pool))):
            order = np.resize(rng.permutation(len(rows)), round_up(len(rows), shape.rows))
            batches += [(shape, [rows[row] for row in batch]) for batch in order.reshape(-1, shape.rows)]
        return _Plan(picks, [batches[index] for index in rng.permutation(len(batches))])
