"""Packs examples into rows of fixed width, so that a batch has one shape and little padding."""

import numpy as np

_CANDIDATES = 24
_IDLE_ROUNDS = 3


def pack(
    sizes: np.ndarray, widths: np.ndarray, rng: np.random.Generator, first: np.ndarray, pool: np.ndarray
) -> tuple[list[list[int]], np.ndarray]:
    """Opens a row for each example in `first`, and fills the rows from `pool`.

    `sizes[i]` is the length of example i in each stream (source, target, ...) and `widths` the room in
    each. All rows grow at once: each draws a few candidates and takes the one that suits it best.
    Returns the rows and what is left of the pool.
    """
    rows = [[example] for example in first.tolist()]
    room = widths - sizes[first]
    idle = np.zeros(len(rows), int)
    while len(pool) and len(growing := np.flatnonzero(idle < _IDLE_ROUNDS)):
        drawn = rng.integers(len(pool), size=(len(growing), _CANDIDATES))
        after = [(room[growing, s, None] - sizes[:, s][pool[drawn]]) / width for s, width in enumerate(widths)]
        tightest, loosest = np.minimum.reduce(after), np.maximum.reduce(after)
        # Large examples go first, and the streams should run out together.
        cost = np.where(tightest >= 0, 2 * loosest - tightest, np.inf)
        best = cost.argmin(axis=1)
        fits = np.isfinite(cost.min(axis=1))
        idle[growing[~fits]] += 1
        taken, winner = np.unique(drawn[np.arange(len(growing)), best][fits], return_index=True)
        winners = growing[fits][winner]
        room[winners] -= sizes[pool[taken]]
        for row, example in zip(winners.tolist(), pool[taken].tolist(), strict=True):
            rows[row].append(example)
        pool = np.delete(pool, taken)
    return rows, pool


def pack_all(sizes: np.ndarray, widths: np.ndarray, rng: np.random.Generator, pool: np.ndarray) -> list[list[int]]:
    """Rows that hold each example in `pool` exactly once."""
    rows: list[list[int]] = []
    while len(pool):
        shares = sizes[pool] / widths
        count = min(len(pool), max(1, int(shares.sum(axis=0).max())))
        pool = pool[np.argsort(-shares.max(axis=1), kind="stable")]
        packed, pool = pack(sizes, widths, rng, pool[:count], pool[count:])
        rows += packed
    return rows
