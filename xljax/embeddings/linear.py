"""The linear algebra of mapping (Artetxe et al. 2018), as pure functions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

_SMALLEST_VARIANCE = 1e-5  # of the largest; a few pairs span few directions, and the rest must not divide by zero


class Maps(NamedTuple):
    """`x @ source` and `y @ target` are in one space."""

    source: Float[Array, "dim dim"]
    target: Float[Array, "dim dim"]


class Moments(NamedTuple):
    """XᵀX, XᵀY and YᵀY over a dictionary's pairs: all that a linear fit needs of them."""

    xx: Array
    xy: Array
    yy: Array


def product(left: Array, right: Array) -> Array:
    """A float32 product that stays one on GPUs and TPUs, whose default rounds the operands."""
    return jnp.matmul(left, right, precision="highest", preferred_element_type=jnp.float32)


def unit(x: Float[Array, "*batch dim"]) -> Float[Array, "*batch dim"]:
    """Rows of length 1. A row of zeros stays one."""
    squares = jnp.square(x).sum(axis=-1, keepdims=True)
    return x * jax.lax.rsqrt(jnp.where(squares > 0, squares, 1))


@jax.jit
def normalise(x: Float[Array, "n dim"], mean: Float[Array, " dim"] | None = None) -> Float[Array, "n dim"]:
    """Unit length, centre, unit length. `mean` is that of the unit rows, unless it is given."""
    x = unit(x)
    return unit(x - (x.mean(axis=0) if mean is None else mean))


@jax.jit
def procrustes(x: Float[Array, "n dim"], y: Float[Array, "n dim"]) -> Float[Array, "dim dim"]:
    """The orthogonal W that brings `x @ W` closest to `y`."""
    return polar(product(x.T, y))


def polar(matrix: Array) -> Array:
    u, _, vt = jnp.linalg.svd(matrix, full_matrices=False)
    return product(u, vt)


@jax.jit
def reweight(x: Float[Array, "n dim"], y: Float[Array, "n dim"]) -> Maps:
    """A matrix for each side of these pairs: whiten, rotate, scale by the correlations' roots, and de-whiten."""
    return reweighted(Moments(product(x.T, x), product(x.T, y), product(y.T, y)))


def rotated(moments: Moments) -> Maps:
    return Maps(polar(moments.xy), jnp.eye(len(moments.xy)))


def reweighted(moments: Moments) -> Maps:
    (whiten_x, colour_x), (whiten_y, colour_y) = _whitening(moments.xx), _whitening(moments.yy)
    u, correlations, vt = jnp.linalg.svd(product(whiten_x, product(moments.xy, whiten_y)))

    def side(whiten: Array, rotation: Array, colour: Array) -> Array:
        return product(product(whiten, rotation) * correlations**0.5, product(rotation.T, product(colour, rotation)))

    return Maps(side(whiten_x, u, colour_x), side(whiten_y, vt.T, colour_y))


def _whitening(squares: Array) -> tuple[Array, Array]:
    variances, axes = jnp.linalg.eigh(squares)
    deviations = jnp.sqrt(jnp.maximum(variances, _SMALLEST_VARIANCE * variances[-1] + 1e-30))
    return product(axes / deviations, axes.T), product(axes * deviations, axes.T)


def principal_axes(x: Float[Array, "n dim"]) -> tuple[Float[Array, " dim"], Float[Array, "dim dim"]]:
    """The singular values of `x`, largest first, and their directions as columns."""
    variances, axes = jnp.linalg.eigh(product(x.T, x))
    return jnp.sqrt(jnp.maximum(variances[::-1], 0)), axes[:, ::-1]
