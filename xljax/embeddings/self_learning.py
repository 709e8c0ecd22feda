"""Self-learning: induce a dictionary, fit the maps to it, and again until that stops helping."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from xljax.embeddings.induction import Induction, Pairs
from xljax.embeddings.linear import Maps, Moments, product, unit

Fit = Callable[[Moments], Maps]


class Learning(NamedTuple):
    maps: Maps
    best: Array | float = -jnp.inf  # objective
    stalled: Array | int = 0  # iterations since the best
    iterations: Array | int = 0


@functools.partial(jax.jit, static_argnames=("induce", "fit"))
def self_learn(
    x: Float[Array, "n dim"],
    y: Float[Array, "m dim"],
    state: Learning,
    key: Array,
    induce: Induction,
    fit: Fit,
    *,
    patience: int,
    threshold: float,
    until: int,
    anchors: Moments | None = None,
) -> tuple[Learning, Pairs]:
    """Iterates until `patience` iterations in a row gain under `threshold`, or `until` have been made in all.

    `anchors` are of pairs that belong in every dictionary. The last dictionary is returned too.
    """

    def goes_on(carried: tuple[Learning, Pairs]) -> Array:
        return jnp.logical_and(carried[0].stalled < patience, carried[0].iterations < until)

    def iterate(carried: tuple[Learning, Pairs]) -> tuple[Learning, Pairs]:
        maps, best, stalled, iterations = carried[0]
        mapped = unit(product(x, maps.source)), unit(product(y, maps.target))
        pairs, objective = induce(*mapped, jax.random.fold_in(key, iterations))
        found, better = moments(x, y, pairs), objective - best >= threshold
        maps = fit(found if anchors is None else jax.tree.map(jnp.add, found, anchors))
        return Learning(
            maps, jnp.where(better, objective, best), jnp.where(better, 0, stalled + 1), iterations + 1
        ), pairs

    no_pairs = jax.tree.map(jnp.zeros_like, jax.eval_shape(induce, x, y, key).pairs)
    return jax.lax.while_loop(goes_on, iterate, (state, no_pairs))


@jax.jit
def moments(x: Array, y: Array, pairs: Pairs) -> Moments:
    left, right = (side[rows] * pairs.weights[:, None] for side, rows in ((x, pairs.source), (y, pairs.target)))
    return Moments(product(left.T, left), product(left.T, right), product(right.T, right))


@functools.partial(jax.jit, static_argnames="fit")
def fitted(x: Array, y: Array, pairs: Pairs, fit: Fit) -> Maps:
    return fit(moments(x, y, pairs))
