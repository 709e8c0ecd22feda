"""What takes one language's vectors into a shared space."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from xljax.data.ragged import padded
from xljax.embeddings.linear import normalise, polar, principal_axes, product, unit

_BLOCK = 4096


class Transform(NamedTuple):
    """`normalise(x, mean) @ matrix`."""

    mean: np.ndarray
    matrix: np.ndarray

    def __call__(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """A block at a time, so that with `out=rows` it takes no more memory."""
        out = np.empty(rows.shape, np.float32) if out is None else out
        for start in range(0, len(rows), _BLOCK):
            block = rows[start : start + _BLOCK]
            mapped = _mapped(padded(block, _BLOCK), self.mean, self.matrix)
            out[start : start + _BLOCK] = np.asarray(mapped)[: len(block)]
        return out


def mean_direction(rows: np.ndarray) -> np.ndarray:
    """The mean of the rows at unit length."""
    sums = [_unit_sum(padded(rows[start : start + _BLOCK], _BLOCK)) for start in range(0, len(rows), _BLOCK)]
    return np.asarray(np.sum(sums, axis=0) / len(rows), np.float32)


@jax.jit
def _unit_sum(rows: Array) -> Array:
    return unit(rows).sum(axis=0)


@jax.jit
def _mapped(rows: Array, mean: Array, matrix: Array) -> Array:
    # A row of zeros means nothing, and stays one.
    return product(normalise(rows, mean), matrix) * rows.any(axis=1, keepdims=True)


@jax.jit
def through_pivot(pairs: Sequence[tuple[Array, Array]]) -> tuple[list[Array], Array]:
    """Joins spaces that each hold one language and the pivot: a matrix for each language, and one for the pivot.

    The pivot is stretched as it is on average in the pairs, and each pair's space is turned to match.
    """
    if len(pairs) == 1:
        return [pairs[0][0]], pairs[0][1]
    values, axes = principal_axes(jnp.concatenate([pivot.T for _, pivot in pairs]) / len(pairs) ** 0.5)
    common = product(axes * values, axes.T)
    return [product(own, polar(product(pivot.T, common))) for own, pivot in pairs], common
