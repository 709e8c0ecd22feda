"""Self-learning on a few frequent words and principal axes, where a whole run takes under a second.

That is cheap enough to try many seeds, and to check a result: a true alignment is found again from a handful
of its own pairs, and an accidental one is not. Mean cosine and mutual neighbours don't tell the two apart.
"""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from xljax.embeddings.induction import Induced, Mutual, Pairs, RandomParts
from xljax.embeddings.linear import principal_axes, product, rotated, unit
from xljax.embeddings.self_learning import Learning, fitted, self_learn
from xljax.runtime.hardware import device_count, on_each_core

SEED_PAIRS = 8192  # at most
_PARTS, _SMALLEST_PART = 8, 64
_WORDS_FOR_AN_AXIS = 6
_FEWEST_TO_CONFIRM = 16
_FEWEST_MATCHED = 2000  # in an iteration; with fewer, its noise drowns the alignment
_PATIENCE, _THRESHOLD, _MOST_ITERATIONS = 60, 1e-4, 600


@dataclasses.dataclass(frozen=True)
class Found:
    pairs: np.ndarray  # [pair, 2]
    objective: float


class CoarseSpaces:
    def __init__(self, x: Array, y: Array, words: int, axes: int) -> None:
        self.words = min(words, len(x), len(y))
        self.axes = min(axes, x.shape[1], max(2, self.words // _WORDS_FOR_AN_AXIS))
        self._sides = _reduced(x, y, self.words, self.axes)

    def learn(self, tries: Sequence[tuple[np.ndarray, float]], rng: np.random.Generator) -> list[Found]:
        """From each seed, with its rank weight."""

        def learnt(attempt: tuple[tuple[np.ndarray, float], int]) -> Found:
            (seed, rank_weight), number = attempt
            pairs, objective = _learn(*self._sides, Pairs.of(seed, SEED_PAIRS), number, rank_weight, self.words)
            return Found(pairs.rows(), float(objective))

        attempts = zip(tries, rng.integers(2**31, size=len(tries)), strict=True)
        return list(on_each_core(learnt, attempts, device_count()))

    def agreements(self, pairs: np.ndarray, draws: int, rng: np.random.Generator) -> list[float]:
        """For each draw, the share of `pairs` that is found again from just a few of the others."""
        pairs = pairs[(pairs < self.words).all(axis=1)]
        splits = [np.split(rng.permutation(pairs), [max(1, self.axes // 2)]) for _ in range(draws)]
        again = self.learn([(seed, 0.0) for seed, _ in splits], rng)
        return [
            shared(rest, found.pairs) / max(len(rest), _FEWEST_TO_CONFIRM)
            for (_, rest), found in zip(splits, again, strict=True)
        ]


def shared(pairs: np.ndarray, others: np.ndarray) -> int:
    return len({*map(tuple, pairs.tolist())} & {*map(tuple, others.tolist())})


@functools.partial(jax.jit, static_argnames=("words", "axes"))
def _reduced(x: Array, y: Array, words: int, axes: int) -> list[Array]:
    centred = [side - side[:words].mean(axis=0) for side in (x, y)]
    return [unit(product(side, principal_axes(side[:words])[1][:, :axes])) for side in centred]


@functools.partial(jax.jit, static_argnames="words")
def _learn(x: Array, y: Array, seed: Pairs, number: Array, rank_weight: float, words: int) -> Induced:
    state, key = Learning(fitted(x, y, seed, rotated)), jax.random.key(number)
    x, y, parts = x[:words], y[:words], int(np.clip(words // _SMALLEST_PART, 1, _PARTS))
    induce = RandomParts(parts, deals=max(1, _FEWEST_MATCHED // words) if parts > 1 else 1)
    stop = {"patience": _PATIENCE, "threshold": _THRESHOLD, "until": _MOST_ITERATIONS}
    state, _ = self_learn(x, y, state, key, functools.partial(induce, rank_weight=rank_weight), rotated, **stop)
    return Mutual()(jnp.asarray(product(x, state.maps.source)), y, key)
