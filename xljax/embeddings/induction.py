"""Ways to induce a dictionary from two mapped spaces whose rows are of unit length."""

import dataclasses
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from xljax.data.ragged import padded
from xljax.embeddings.linear import product
from xljax.embeddings.neighbours import NEIGHBOURHOOD, Neighbours, nearest
from xljax.runtime.noise import hashed

_LARGEST_PART = 4096


class Pairs(NamedTuple):
    """A dictionary of rows. A pair of weight 0 is absent, so that the shapes stay fixed."""

    source: Array
    target: Array
    weights: Array

    @classmethod
    def of(cls, rows: np.ndarray, size: int) -> "Pairs":
        """The first `size` of [pair, 2]."""
        rows = rows[:size].astype(np.int32)
        return cls(*(jnp.asarray(padded(column, size)) for column in (*rows.T, np.ones(len(rows), np.float32))))

    def rows(self) -> np.ndarray:
        return np.stack([np.asarray(self.source), np.asarray(self.target)], axis=1)[np.asarray(self.weights) > 0]


class Induced(NamedTuple):
    pairs: Pairs
    objective: Array  # the mean cosine of each word with its nearest


class Induction(Protocol):
    def __call__(self, x: Array, y: Array, key: Array) -> Induced: ...


def both_ways(rows: Array, forward: Array, columns: Array, backward: Array) -> Pairs:
    source, target = jnp.concatenate([rows, backward]), jnp.concatenate([forward, columns])
    return Pairs(source, target, jnp.ones(len(source)))


def rank_gaps(rows: Array, columns: Array) -> Array:
    """How unlike in frequency each row's word is to each column's. A translation is seldom very unlike."""
    return jnp.square(jnp.log(rows + 10.0)[:, None] - jnp.log(columns + 10.0))


@dataclasses.dataclass(frozen=True)
class Mutual:
    """The words that are each other's best by CSLS, which is sought among the neighbours that define it."""

    precision: str = "float32"

    def __call__(self, x: Array, y: Array, key: Array) -> Induced:
        x_near, y_near = (nearest(a, b, NEIGHBOURHOOD, precision=self.precision) for a, b in ((x, y), (y, x)))
        rows, forward, backward = jnp.arange(len(x)), self._best(x_near, y_near), self._best(y_near, x_near)
        pairs = Pairs(rows, forward, (backward[forward] == rows).astype(jnp.float32))
        return Induced(pairs, (x_near.scores[:, 0].mean() + y_near.scores[:, 0].mean()) / 2)

    def _best(self, near: Neighbours, theirs: Neighbours) -> Array:
        places = (2 * near.scores - theirs.scores.mean(axis=1)[near.indices]).argmax(axis=1, keepdims=True)
        return jnp.take_along_axis(near.indices, places, axis=1)[:, 0]


@dataclasses.dataclass(frozen=True)
class DroppedScores:
    """Artetxe et al. 2018: every word's best by CSLS, both ways, when each score survives with chance `keep`."""

    keep: float

    def __call__(self, x: Array, y: Array, key: Array) -> Induced:
        x_near, y_near = nearest(x, y, NEIGHBOURHOOD).scores, nearest(y, x, NEIGHBOURHOOD).scores
        seeds = jax.random.bits(key, (2,))
        forward, backward = self._best(x, y, y_near, seeds[0]), self._best(y, x, x_near, seeds[1])
        pairs = both_ways(jnp.arange(len(x)), forward, jnp.arange(len(y)), backward)
        return Induced(pairs, (x_near[:, 0].mean() + y_near[:, 0].mean()) / 2)

    def _best(self, queries: Array, keys: Array, near: Array, seed: Array) -> Array:
        def drop(scores: Array, rows: Array, columns: Array) -> Array:
            bits = hashed(columns.astype(jnp.uint32), hashed(rows.astype(jnp.uint32), seed)[:, None])
            return jnp.where((bits <= jnp.uint32(self.keep * (2**32 - 1))) | (columns >= len(keys)), scores, 0)

        return nearest(queries, keys, 1, near.mean(axis=1) / 2, adjust=drop).indices[:, 0]


@dataclasses.dataclass(frozen=True)
class RandomParts:
    """Deals both sides' words into `parts` and matches them within each, by CSLS with a neighbourhood of one.

    A score then survives with chance 1 / parts, as above, but the others are never computed, and one small
    product serves both directions and both CSLS terms.
    """

    parts: int
    deals: int = 1

    def __call__(self, x: Array, y: Array, key: Array, rank_weight: Array | float = 0.0) -> Induced:
        x_key, y_key = jax.random.split(key)
        rows, columns = self._dealt(len(x), x_key), self._dealt(len(y), y_key)

        def match(part: tuple[Array, Array]) -> Induced:
            rows, columns = part
            scores = jnp.maximum(product(x[rows], y[columns].T) - rank_weight * rank_gaps(rows, columns), -1)
            row_best, column_best = scores.max(axis=1), scores.max(axis=0)
            forward = columns[_argmax(scores - column_best / 2, axis=1)]
            backward = rows[_argmax(scores - row_best[:, None] / 2, axis=0)]
            return Induced(both_ways(rows, forward, columns, backward), (row_best.mean() + column_best.mean()) / 2)

        pairs, objectives = jax.lax.map(match, (rows, columns))
        return Induced(Pairs(*map(jnp.ravel, pairs)), objectives.mean())

    def _dealt(self, words: int, key: Array) -> Int[Array, "parts size"]:
        """Each run of `parts` words goes round the parts from a random start, which needs no sort."""
        size = words // self.parts
        turns = jax.random.randint(key, (self.deals, 1, size), 0, self.parts)
        dealt = jnp.arange(size) * self.parts + (jnp.arange(self.parts)[:, None] + turns) % self.parts
        return dealt.reshape(-1, size)


def _argmax(scores: Array, axis: int) -> Array:
    """For scores within ±2, to 5 decimals. A maximum that carries its place is many times faster than argmax."""
    assert scores.shape[axis] <= _LARGEST_PART
    places = jax.lax.broadcasted_iota(jnp.int32, scores.shape, axis)
    return ((scores * 2**17).astype(jnp.int32) * _LARGEST_PART + places).max(axis=axis) % _LARGEST_PART
